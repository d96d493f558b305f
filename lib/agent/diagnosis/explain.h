/* Puts a diagnosis into words. The texts hold recorded names and are not escaped for a terminal. */
#pragma once

#include "agent/diagnosis/diagnosis.h"

/* Appends the chain from the culprit to the harm to `summary`, and the figures behind it to the list
 * `evidence`. */
void diagnosis_explain(const struct diagnosis *diagnosis, struct buf *summary, struct buf *evidence);
/* Appends what should come of a candidate or, for NULL, of doing nothing. */
void diagnosis_format_prediction(const struct diagnosis *diagnosis, const struct candidate *candidate,
                                 struct buf *out);
/* Appends a phrase such as "writes 5.0 MB a second". */
void format_process_metric(struct buf *out, enum process_metric metric, double rate);
