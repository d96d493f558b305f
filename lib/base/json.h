/* Helpers for jansson: strings from arbitrary bytes, JSON Lines, and optional members of objects. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/* Loops over the items of an array. If `array` is NULL or of another type, the body does not run. */
#define json_each(item, array) \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0) \
        for (json_t * item; ((item) = json_array_get(array, item##_index)); item##_index++)

/* A new JSON string, with U+FFFD for bytes that are not UTF-8. */
json_t *json_text(struct bytes text);
/* Appends the value as one line. */
void json_line(struct buf *out, const json_t *value);

/* The string in a member of `object`, or NULL if it is absent or of another type. */
const char *member_text(const json_t *object, const char *name);
/* Appends the items of an array, with integers in decimal. A single string counts as an array of one. */
void member_list(const json_t *object, const char *name, strings *list);
/* A number without its fraction, or `fallback` if it is absent, negative, huge or of another type. */
uint64_t member_number(const json_t *object, const char *name, uint64_t fallback);
/* A number, or 0 if it is absent or of another type. */
double member_real(const json_t *object, const char *name);
