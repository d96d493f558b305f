/* Statistics of bytes, which tell ciphertext and compressed data from text. */
#pragma once

#include "base/buf.h"

/* Empty when zeroed. */
struct byte_histogram {
    uint64_t counts[256], total;
};

void histogram_add(struct byte_histogram *histogram, struct bytes data);
/* Returns the Shannon entropy, in thousandths of a bit per byte. */
uint64_t histogram_entropy(const struct byte_histogram *histogram);
bool histogram_looks_random(const struct byte_histogram *histogram);
/* Whether it has more control characters than any text would. */
bool histogram_is_binary(const struct byte_histogram *histogram);
/*
 * Some ciphertext does not look random, because it has a large header or is encoded as text. Returns the name
 * of such a format if the bytes that begin with `head` may be in one, and otherwise NULL.
 */
const char *cipher_format(struct bytes head, const struct byte_histogram *histogram);
