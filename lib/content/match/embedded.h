/* Finds what other data carries: bodies in HTTP, streams and archives after a header, and bytes spelled in
 * digits. */
#pragma once

#include "content/match/layers.h"

/* Looks from `start` on for the marks of formats, and peels what begins at each. */
void search_marks(struct peeling *peeling, const struct stored *stored, uint64_t start);
/* Decodes the runs of base64, base32 and hexadecimal digits that are long enough to hold something. */
void search_digits(struct peeling *peeling, const struct stored *stored);
/* Peels what a protocol carries. */
struct peeled peel_body(struct peeling *peeling, const struct stored *body);
/* What has been written to `scratch`. If that failed, the peeling notes it. */
struct stored take_scratch(struct peeling *peeling, struct scratch *scratch);
