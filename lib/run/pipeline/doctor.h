/* ks-run --doctor: finds out what this host and user can record. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints a line for each collector. Returns whether a command can be recorded at all. */
bool doctor_examine(FILE *out);
