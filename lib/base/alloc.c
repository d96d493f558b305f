/* Allocation that exits when memory runs out, and arrays of strings. */
#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void *exit_if_null(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(2);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return exit_if_null(calloc(count ? count : 1, size));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return exit_if_null(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return xmemdup(text, strlen(text));
}

char *xmemdup(const void *data, size_t size)
{
    char *copy = exit_if_null(malloc(size + 1));
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *xprintf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return exit_if_null(text);
}

void replace_string(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && streq(text + length - suffix_length, suffix);
}

void strings_add(strings *list, const char *text)
{
    vec_push(list, xstrdup(text));
}

bool strings_contain(const strings *list, const char *text)
{
    vec_each(item, list)
        if (streq(*item, text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(strings *list)
{
    vec_sort(list, compare_strings);
}

void strings_cleanup(strings *list)
{
    vec_each(item, list)
        free(*item);
    free(list->at);
    *list = (strings){0};
}
