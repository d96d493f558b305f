#include "content/statistics.h"

#include <math.h>

/* Random bytes give a chi-square of 255, and pass this about once in ten billion tries. */
#define CHI_SQUARE_LIMIT 430
/* The framing of real formats, such as OpenPGP's lengths, adds a bias that grows with the size. */
#define BIAS_ALLOWANCE 0.002

void histogram_add(struct histogram *histogram, struct bytes data)
{
    for (size_t i = 0; i < data.size; i++)
        histogram->counts[(uint8_t)data.data[i]]++;
    histogram->total += data.size;
}

uint64_t histogram_entropy(const struct histogram *histogram)
{
    double bits = 0;
    for (size_t i = 0; i < LENGTH(histogram->counts); i++) {
        double share = (double)histogram->counts[i] / (double)histogram->total;
        bits -= histogram->counts[i] ? share * log2(share) : 0;
    }
    return (uint64_t)lround(bits * 1000);
}

bool histogram_looks_random(const struct histogram *histogram)
{
    double expected = (double)histogram->total / 256, chi_square = 0;
    for (size_t i = 0; histogram->total && i < LENGTH(histogram->counts); i++)
        chi_square += pow((double)histogram->counts[i] - expected, 2) / expected;
    /* With a few dozen bytes, every chance pair of equal ones adds a large step. */
    double small_sample = histogram->total ? 3000 / (double)histogram->total : 0;
    return histogram->total &&
           chi_square <= CHI_SQUARE_LIMIT + small_sample + BIAS_ALLOWANCE * (double)histogram->total;
}
