/* Allocation, scoped cleanup, string comparison and growable arrays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
/* GCC refuses a positional initializer for a struct with this attribute. Clang does not know it. */
#if __has_attribute(designated_init)
#define DESIGNATED_INIT __attribute__((designated_init))
#else
#define DESIGNATED_INIT
#endif
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Running out of memory is the one error that lib/ does not return. These print it and exit with 2. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
/* Copies `size` bytes and appends a NUL. */
char *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/*
 * Scoped cleanup. When a variable declared with AUTO(thing) goes out of scope, thing_cleanup() is called with
 * its address. For a pointer, DEFINE_CLEANUP(thing) defines that function in terms of thing_free(). AUTO_FREE
 * is for memory from malloc(), and base/fd.h has AUTO_CLOSE for descriptors.
 */
#define AUTO(name) __attribute__((cleanup(name##_cleanup)))
#define AUTO_FREE AUTO(heap)
#define DEFINE_CLEANUP(name) \
    static inline void name##_cleanup(struct name **object) \
    { \
        name##_free(*object); \
    }

static inline void heap_cleanup(void *pointer)
{
    free(*(void **)pointer);
}

/*
 * Transfers ownership: evaluates to the pointer and sets the variable to NULL, so that AUTO() frees nothing.
 */
#define TAKE(pointer) \
    ({ \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL; \
        taken_; \
    })

/* Frees the string in `*slot` and stores `text` there, without copying it. */
void replace_string(char **slot, char *text);

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);

/* Three-way comparison, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * A growable array, empty when zeroed. The elements are at[0] to at[count - 1], and `room` is the capacity.
 * Its owner frees `at`. vec_push() may move the elements, so pointers to them do not stay valid.
 */
#define VEC(type) \
    struct { \
        type *at; \
        size_t count, room; \
    }

#define vec_push(vec, ...) \
    do { \
        if (!(vec)->at || (vec)->count == (vec)->room) { \
            (vec)->room = (vec)->room * 2 + 4; \
            (vec)->at = xrealloc((vec)->at, (vec)->room, sizeof(*(vec)->at)); \
        } \
        (vec)->at[(vec)->count] = (__VA_ARGS__); \
        (vec)->count++; \
    } while (0)

/* Loops with `item` as a pointer to each element. */
#define vec_each(item, vec) \
    for (__typeof__(*(vec)->at) *item = (vec)->at; (item) && (item) < (vec)->at + (vec)->count; (item)++)

#define vec_sort(vec, compare) \
    do { \
        if ((vec)->count) \
            qsort((vec)->at, (vec)->count, sizeof(*(vec)->at), compare); \
    } while (0)

/* An array that owns its strings. strings_add() copies its argument. */
typedef VEC(char *) strings;

void strings_add(strings *list, const char *text);
bool strings_contain(const strings *list, const char *text);
void strings_sort(strings *list);
void strings_cleanup(strings *list);
