/* The code of a loop is whatever its generator has written below the working directory. */
#pragma once

#include "base/buf.h"

/* Adds to the sorted `files` those that changed at or after `since`, leaving out `skipped` and .git. */
int code_gather(int64_t since, const char *skipped, strings *files);
/* Of their names and contents now, in hexadecimal. The caller frees it. */
char *code_digest(const strings *files);
