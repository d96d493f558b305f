/* The input events of the files that a run reads or runs. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Call these after the open or exec event has been emitted. They overwrite the buffers of tracker_resolve().
 */
void note_opened_input(struct tracker *tracker, const struct call *call, const struct open_fields *open);
void note_program_inputs(struct tracker *tracker, const struct call *call, const struct exec_fields *exec);
