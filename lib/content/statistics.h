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
