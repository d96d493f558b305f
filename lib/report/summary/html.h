/*
 * The parts of the HTML report, which html.c puts together. The page can be read without its script, which
 * adds search and zoom. Each part has a limit, so that the size of the page is bounded.
 */
#pragma once

#include "report/findings/findings.h"
#include "report/summary/report_data.h"

/* The most bytes that are shown of a recorded text, where no lower limit applies. */
#define HTML_TEXT_LIMIT 2000

/* html_markup.c */

/* Appends recorded text, cut to `limit` bytes and escaped. */
void html_text(struct buf *out, struct bytes text, size_t limit);
/* Appends recorded text between two pieces of markup, which are not escaped. */
void html_element(struct buf *out, const char *before, const char *text, const char *after);
/* Opens a section, which the caller must close. `note` may be NULL. */
void html_section(struct buf *out, const char *id, const char *title, const char *note);

/*
 * html_processes.c: the process tree on a timeline. It adds the pids that can be linked to to `shown_pids`.
 */
void html_processes(struct buf *out, const struct findings *findings, struct map *shown_pids);

/* html_cause.c: the findings. */
void html_cause(struct buf *out, const struct findings *findings);
void html_time(struct buf *out, const struct findings *findings);
void html_races(struct buf *out, const struct findings *findings);
void html_cores(struct buf *out, const struct report_data *report);
void html_threads(struct buf *out, const struct model *model);

/* html_files.c: the lasting changes and the files that were read, with large directories folded. */
void html_files(struct buf *out, const struct report_data *report);

/* html_charts.c: the signals with plots of their hosts, and a plot of the run's memory. */
void html_hosts(struct buf *out, const struct charts *charts);
void html_memory(struct buf *out, const struct memory_plot *plot);

/* html_flame.c: the flame graph. */
void html_flame(struct buf *out, const struct samples *samples);
