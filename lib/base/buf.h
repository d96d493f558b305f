/* Borrowed bytes, and a growable buffer for building text and records. */
#pragma once

#include <stdarg.h>

#include "base/alloc.h"

/* A view of memory that something else owns. It need not end with a NUL. */
struct bytes {
    const char *data;
    size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Loops over a list. A list is a `struct bytes` of NUL-terminated strings, as in /proc/PID/cmdline. */
#define list_each(item, list) \
    for (const char *item = (list).data; (item) && (item) < (list).data + (list).size; \
         (item) += strlen(item) + 1)

/* Removes the first item of a list and returns it. An empty list gives "". */
static inline const char *list_shift(struct bytes *list)
{
    if (!list->size)
        return "";

    const char *item = list->data;
    size_t size = MIN(strnlen(item, list->size) + 1, list->size);
    *list = (struct bytes){item + size, list->size - size};
    return item;
}

/* Empty when zeroed. `room` is the capacity, which always leaves a byte for a NUL after `size`. */
struct buf {
    char *data;
    size_t size, room;
};

void buf_grow(struct buf *buf, size_t more);

/* Returns a pointer to at least `more` free bytes at the end. The caller adds what it used to `size`. */
static inline char *buf_reserve(struct buf *buf, size_t more)
{
    if (!buf->data || buf->room - buf->size <= more)
        buf_grow(buf, more);
    return buf->data + buf->size;
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (size)
        memcpy(buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void buf_char(struct buf *buf, char c)
{
    *buf_reserve(buf, 1) = c;
    buf->size++;
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

/* Appends `text` with its NUL, as one item of a list; see list_each(). */
static inline void buf_item(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text) + 1);
}

static inline struct bytes buf_bytes(const struct buf *buf)
{
    return (struct bytes){buf->data, buf->size};
}

#define VARINT_MAX_SIZE 10

/* Writes an unsigned LEB128 number: seven bits in each byte, least significant first. Returns its end. */
static inline char *put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static inline void buf_varint(struct buf *buf, uint64_t value)
{
    char *start = buf_reserve(buf, VARINT_MAX_SIZE);
    buf->size += (size_t)(put_varint(start, value) - start);
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments) PRINTF(2, 0);
void buf_decimal(struct buf *buf, uint64_t value);
void buf_hex(struct buf *buf, struct bytes bytes);
/* Removes the first `count` bytes. */
void buf_drop(struct buf *buf, size_t count);
/* The contents as a C string, valid until the next change. */
char *buf_text(struct buf *buf);
/* The contents as a C string that the caller frees; the buffer is left empty. */
char *buf_take(struct buf *buf);
void buf_cleanup(struct buf *buf);
