/* The text diffs of a report, in each of its forms. They append nothing if it has none. */
#pragma once

#include "report/summary/report_data.h"

/* The end of the text report, in which `indent` is the width of the titles. */
void patches_as_section(struct buf *out, const struct report_data *report, int indent, bool colour);
/* For ks-report --diffs. */
void patches_as_listing(struct buf *out, const struct report_data *report, bool colour);
void patches_as_markdown(struct buf *out, const struct report_data *report);
void patches_as_html(struct buf *out, const struct report_data *report);
