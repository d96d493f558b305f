/* Finds the original in runs of base64, base32 and hexadecimal digits within other text. */
#pragma once

#include "content/match/layers.h"
#include "content/match/survey.h"

/* The fewest digits of base64 that can hold something of the original. */
size_t digits_shortest_run(const struct unwrapper *unwrapper);
/* Decodes and searches every run that is long enough to hold something of the original. */
void search_digits(struct unwrapper *unwrapper, const struct stored *stored, struct survey *survey);
