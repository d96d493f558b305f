/* Finds the original in runs of base64, base32 and hexadecimal digits within other text. */
#pragma once

#include "content/match/layers.h"

/* Decodes and searches every run that is long enough to hold something of the original. */
void search_digits(struct unwrapper *unwrapper, const struct stored *stored);
