/* The files that the culprit of a failure looked for in vain, as far as they may explain that. */
#pragma once

#include "report/findings/findings.h"

/* Appends a few indented lines. The findings must have a culprit. */
void describe_missing_files(strings *lines, const struct findings *findings);
