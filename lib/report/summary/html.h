/* The parts of the HTML page. It has no script, and each part has a limit, so its size does not follow the
 * run's. */
#pragma once

#include "report/summary/report_data.h"

/* Appends recorded text, cut to `limit` bytes and escaped. */
void html_text(struct buf *out, struct bytes text, size_t limit);
/* Opens a section; `note` may be NULL. The caller closes it. */
void html_section(struct buf *out, const char *id, const char *title, const char *note);

/* html_charts.c. The first returns the pids that have a row, and so can be linked to. */
void html_processes(struct buf *out, const struct report_data *report, struct map *shown_pids);
void html_memory(struct buf *out, const struct report_data *report);
void html_flame(struct buf *out, const struct report_data *report);
