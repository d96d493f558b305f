/* The long listings for which a summary has no room. Their lines are escaped for terminals. */
#pragma once

#include "report/summary/report_data.h"

/* Every thread of the snapshot of a hang, with its stack. */
void report_threads(strings *lines, const struct model *model);
/* What the wall time was spent on, every step of the critical path, and the slowest commands. */
void report_wall_time(strings *lines, const struct report_data *report);
