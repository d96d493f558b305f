/* Notices when one thread replaces a descriptor while a call of another is using it. */
#pragma once

#include "collect/record/ptrace/state.h"

/* Call it on entry to every call. Returns whether the call is a dup2 or dup3 whose return must be seen. */
bool replacements_note_entry(const struct tracer *tracer, struct traced_task *task);
/* Call it when an awaited call has returned. It reports a blind spot if the call has lost such a race. */
void replacements_note_return(struct tracer *tracer, struct traced_task *task, int64_t result);
