/* Decodes the tables in which CPython keeps the source line of each instruction. */
#pragma once

#include "base/buf.h"

/*
 * The line of the instruction that is `offset` bytes into a function's bytecode, in Python 3.minor. It is 0
 * if the instruction has no line, or the table ends before it.
 */
unsigned python_line(unsigned minor, struct bytes table, int first_line, uint64_t offset);
