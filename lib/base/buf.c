/* A growable byte buffer. */
#include "base/buf.h"

#include <stdio.h>

#define MIN_SPARE_BYTES 64
#define UINT64_DIGITS 20

void buf_grow(struct buf *buf, size_t more)
{
    buf->room = MAX(buf->room * 2, buf->size + more + MIN_SPARE_BYTES);
    buf->data = xrealloc(buf->data, buf->room, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    va_list retry_arguments;
    va_copy(retry_arguments, arguments);

    char *end = buf_reserve(buf, MIN_SPARE_BYTES);
    size_t available = buf->room - buf->size;
    int length = vsnprintf(end, available, format, arguments);
    if (length > 0 && (size_t)length >= available)
        vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, retry_arguments);
    buf->size += (size_t)MAX(length, 0);

    va_end(retry_arguments);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void buf_decimal(struct buf *buf, uint64_t value)
{
    char digits[UINT64_DIGITS];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buf_add(buf, digits + first, sizeof(digits) - first);
}

void buf_hex(struct buf *buf, struct bytes bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        buf_char(buf, digits[(uint8_t)bytes.data[i] >> 4]);
        buf_char(buf, digits[bytes.data[i] & 15]);
    }
}

void buf_drop(struct buf *buf, size_t count)
{
    buf->size -= count;
    if (count && buf->size)
        memmove(buf->data, buf->data + count, buf->size);
}

char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 0) = '\0';
    return buf->data;
}

char *buf_take(struct buf *buf)
{
    char *text = buf_text(buf);
    *buf = (struct buf){0};
    return text;
}

void buf_cleanup(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
