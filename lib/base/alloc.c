#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(2);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return xmemdup(text, strlen(text));
}

char *xmemdup(const void *data, size_t size)
{
    char *copy = checked(malloc(size + 1));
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
    return checked(text);
}

void replace_string(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && streq(text + length - tail, suffix);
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

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(strings *list)
{
    vec_sort(list, by_bytes);
}

void strings_cleanup(strings *list)
{
    vec_each(item, list)
        free(*item);
    free(list->at);
    *list = (strings){0};
}
