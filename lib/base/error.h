/*
 * Error messages. A function in lib/ that fails returns -1 (or NULL) and leaves a message for its thread.
 * Only a tool's main prints it.
 */
#pragma once

#include <errno.h>

#include "base/alloc.h"

/* Sets the message. Unless `errnum` is 0, ": " and strerror(errnum) are appended. It preserves errno. */
void error_set(int errnum, const char *format, ...) PRINTF(2, 3);
/* Puts some context, such as a file name, and ": " before the current message. */
void error_prefix(const char *format, ...) PRINTF(1, 2);
const char *error_message(void);

/*
 * These set the message and evaluate to -1, for `return fail(...)`. fail_errno() appends the text of errno.
 * fail_in() prefixes the message that a called function has left.
 */
#define fail(...) (error_set(0, __VA_ARGS__), -1)
#define fail_errno(...) (error_set(errno, __VA_ARGS__), -1)
#define fail_in(...) (error_prefix(__VA_ARGS__), -1)
