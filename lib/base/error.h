/*
 * A library function that fails returns -1 (or NULL) and leaves a message for its thread. Only a tool's main
 * prints it.
 */
#pragma once

#include "base/alloc.h"

void error_set(int code, const char *format, ...) PRINTF(2, 3);
/* Puts the place where it happened before the current message. */
void error_prefix(const char *format, ...) PRINTF(1, 2);
const char *error_message(void);

#include <errno.h>

/* `return fail(...)`; fail_errno appends errno's text, and fail_in says where an inner failure happened. */
#define fail(...) (error_set(0, __VA_ARGS__), -1)
#define fail_errno(...) (error_set(errno, __VA_ARGS__), -1)
#define fail_in(...) (error_prefix(__VA_ARGS__), -1)
