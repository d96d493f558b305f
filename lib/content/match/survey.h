/*
 * Reads stored bytes once, on all cores, and notes the few places that the later steps of a search have to
 * read again. A survey may name too many places, but never too few.
 */
#pragma once

#include "content/decode/stored.h"
#include "content/match/sieve.h"

enum survey_mark {
    MARK_SIGNATURE = 1, /* a signature begins here; see signatures.h */
    MARK_DIGITS = 2,    /* this is part of a long enough run of base64 digits and line breaks */
    MARK_TEXT = 4,      /* this is part of a run of SURVEY_TEXT_RUN bytes of printable UTF-8 */
};

#define SURVEY_TEXT_RUN 32

struct survey;

/*
 * Borrows the extents of `stored`. Other cores begin at once, so the caller can do something else before it
 * asks. Runs of fewer than `shortest_digits` digits need not be marked.
 */
struct survey *survey_begin(const struct stored *stored, size_t shortest_digits);
/* Returns the first span from `offset` on that has `mark`. It is empty if there is none. */
struct span survey_next(struct survey *survey, enum survey_mark mark, uint64_t offset);
void survey_free(struct survey *survey);
DEFINE_CLEANUP(survey)
