/* The edits of a project, and when each file had its final contents. */
#pragma once

#include "judge/work/work.h"

/* These are the steps of project_work_new() before and after it has classified the commands. */
void edits_list(struct project_work *work);
void edits_trace(struct project_work *work);

/* Whether the file's twin was in its place from the start of the command to its end. */
bool edit_had_twin_during(const struct project_edit *edit, const struct event *exec,
                          const struct process *process);
/* Returns an edit that git had taken away at this time, and has put back since; or NULL. */
const struct project_edit *edit_shelved_at(const struct project_work *work, int64_t time);
