/* Finds out what this host and user can record, by trying each collector on a command that is never let go.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints a line for each. Returns whether a command can be recorded at all. */
bool doctor_examine(FILE *out);
