/* Whether one file name is likely to have been typed for another. */
#pragma once

#include <stdbool.h>

enum resemblance {
    RESEMBLES_NOT,
    RESEMBLES_BY_ONE_LETTER, /* one is missing, added, changed or swapped with its neighbour */
    RESEMBLES_IN_FORM,       /* they differ in case, a plural, a leading dot, or - for _ */
};

enum resemblance names_resemble(const char *typed, const char *actual);
/*
 * Whether `actual` is `typed` followed by a space and more, or `typed` is a list that begins with `actual`.
 */
bool name_is_part(const char *typed, const char *actual);
