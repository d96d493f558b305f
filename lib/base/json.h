/* A few things that every user of jansson here needs. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/* Visits the items of an array; anything else has none. */
#define json_each(item, array) \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0) \
        for (json_t * item; ((item) = json_array_get(array, item##_index)); item##_index++)

/* A string, with U+FFFD for bytes that are not UTF-8. */
json_t *json_text(struct bytes text);
/* Appends the value as one line. */
void json_line(struct buf *out, const json_t *value);

/* An object's member. If it is absent or of another type, these give NULL, nothing, and `usual`. */
const char *member_text(const json_t *object, const char *name);
/* It also takes a single string, and integers in the array. */
void member_list(const json_t *object, const char *name, strings *list);
uint64_t member_number(const json_t *object, const char *name, uint64_t usual);
double member_real(const json_t *object, const char *name);
