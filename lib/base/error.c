/* The current error message of each thread. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

/* Room for two paths of the greatest length and the words around them. */
static _Thread_local char message[10000];

static void append_cause(const char *cause)
{
    size_t used = strlen(message);
    snprintf(message + used, sizeof(message) - used, ": %s", cause);
}

void error_set(int errnum, const char *format, ...)
{
    int saved_errno = errno;

    /* Format into a copy, because one of the arguments may be error_message(). */
    char text[sizeof(message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    memcpy(message, text, strlen(text) + 1);
    if (errnum)
        append_cause(strerror(errnum));
    errno = saved_errno;
}

void error_prefix(const char *format, ...)
{
    AUTO_FREE char *cause = xstrdup(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    append_cause(cause);
}

const char *error_message(void)
{
    return message;
}
