/* How evenly some bytes are spread. */
#pragma once

#include "base/buf.h"

/* Empty when zeroed. */
struct histogram {
    uint64_t counts[256], total;
};

void histogram_add(struct histogram *histogram, struct bytes data);
/* In thousandths of a bit a byte. */
uint64_t histogram_entropy(const struct histogram *histogram);
bool histogram_looks_random(const struct histogram *histogram);
/* Whether it has more control characters than any text would. */
bool histogram_is_binary(const struct histogram *histogram);
/*
 * For bytes that do not look random and begin with `head`: what they are, if that can be ciphertext all the
 * same. Otherwise NULL.
 */
const char *cipher_framing(struct bytes head, const struct histogram *histogram);
