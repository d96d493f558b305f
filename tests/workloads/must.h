#pragma once

#include <stdio.h>
#include <stdlib.h>

/* Yields the result of a call, and ends the program if that is negative. */
#define MUST(call) must((call), #call)

static inline long must(long result, const char *call)
{
    if (result < 0) {
        fprintf(stderr, "%s = %ld: %m\n", call, result);
        exit(1);
    }
    return result;
}
