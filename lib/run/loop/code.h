/* The code of a loop is the set of files that its generator has written below the working directory. */
#pragma once

#include "base/buf.h"

/* Adds the files that changed at or after `since` to `files`, and sorts it. Skips `skipped` and .git. */
int code_gather(int64_t since, const char *skipped, strings *files);
/* Returns a hexadecimal digest of the files' names and present contents. The caller frees it. */
char *code_digest(const strings *files);
