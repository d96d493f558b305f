/* Judges randomness by a chi-square test of the byte counts against a uniform distribution. */
#include "content/match/statistics.h"

#include <math.h>

#include "base/units.h"

/* Random bytes give a chi-square of 255, and pass this about once in ten billion tries. */
#define CHI_SQUARE_LIMIT 430
/* The framing of real formats, such as OpenPGP's lengths, adds a bias that grows with the size. */
#define BIAS_ALLOWANCE 0.002
/* In a few dozen bytes, each chance repeat adds a large step. This is divided by the size of the sample. */
#define SMALL_SAMPLE_ALLOWANCE 3000
/* FLOOR_SAMPLE random bytes stay above this just as surely. A counter is more uniform, and falls below it. */
#define CHI_SQUARE_FLOOR 120
#define FLOOR_SAMPLE 4096

/* Text is uniform if it has this many letters, and this share of the highest entropy that they allow. */
#define UNIFORM_TEXT_SAMPLE 256
#define UNIFORM_TEXT_SHARE 0.96
/* A letter is rare if it is at most one byte in this many. */
#define RARE_LETTER 400
/* Text repeats itself if more than a tenth of its substrings of this size have occurred before. */
#define WORD_SIZE 6

/* With one table, a run of equal bytes would wait for each increment to be stored before the next. */
#define COUNT_TABLES 8
#define SHORTEST_FOR_TABLES (8 * KIB)

/* The DER encodings of two object identifiers. */
#define OID_CMS_ENVELOPED_DATA "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03"
#define OID_PBES2 "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0d"

/* Counts `size` bytes, a multiple of COUNT_TABLES, in turn in separate tables. */
static void count_in_tables(struct byte_histogram *histogram, const uint8_t *data, size_t size)
{
    uint32_t tables[COUNT_TABLES][LENGTH(histogram->counts)] = {0};
    for (size_t at = 0; at < size; at += COUNT_TABLES) {
#pragma GCC unroll 8
        for (size_t i = 0; i < COUNT_TABLES; i++)
            tables[i][data[at + i]]++;
    }

    for (size_t i = 0; i < COUNT_TABLES; i++)
        for (size_t byte = 0; byte < LENGTH(histogram->counts); byte++)
            histogram->counts[byte] += tables[i][byte];
}

void histogram_add(struct byte_histogram *histogram, struct bytes data)
{
    size_t at = 0;
    while (data.size - at >= SHORTEST_FOR_TABLES) {
        size_t size = MIN(data.size - at, UINT32_MAX) / COUNT_TABLES * COUNT_TABLES;
        count_in_tables(histogram, (const uint8_t *)data.data + at, size);
        at += size;
    }

    for (; at < data.size; at++)
        histogram->counts[(uint8_t)data.data[at]]++;
    histogram->total += data.size;
}

uint64_t histogram_entropy(const struct byte_histogram *histogram)
{
    double bits = 0;
    for (size_t i = 0; i < LENGTH(histogram->counts); i++) {
        double share = (double)histogram->counts[i] / (double)histogram->total;
        bits -= histogram->counts[i] ? share * log2(share) : 0;
    }
    return (uint64_t)lround(bits * 1000);
}

bool histogram_looks_random(const struct byte_histogram *histogram)
{
    double expected = (double)histogram->total / 256, chi_square = 0;
    for (size_t i = 0; histogram->total && i < LENGTH(histogram->counts); i++)
        chi_square += pow((double)histogram->counts[i] - expected, 2) / expected;
    if (histogram->total >= FLOOR_SAMPLE && chi_square < CHI_SQUARE_FLOOR)
        return false;

    double small_sample = histogram->total ? SMALL_SAMPLE_ALLOWANCE / (double)histogram->total : 0;
    return histogram->total &&
           chi_square <= CHI_SQUARE_LIMIT + small_sample + BIAS_ALLOWANCE * (double)histogram->total;
}

bool histogram_is_binary(const struct byte_histogram *histogram)
{
    uint64_t controls = 0;
    for (int byte = 0; byte < ' '; byte++)
        if (byte != '\n' && byte != '\r' && byte != '\t')
            controls += histogram->counts[byte];
    return controls * 100 > histogram->total;
}

/* Whether all letters are about equally common, as they are when random bytes are encoded as digits. */
static bool is_uniform_text(const struct byte_histogram *histogram)
{
    /* Rare letters are left out, since they may belong to a header or to the padding. */
    struct byte_histogram letters = {0};
    size_t kinds = 0;
    for (int byte = '!'; byte <= '~'; byte++) {
        if (histogram->counts[byte] * RARE_LETTER <= histogram->total)
            continue;
        letters.counts[byte] = histogram->counts[byte];
        letters.total += histogram->counts[byte];
        kinds++;
    }
    return letters.total >= MAX(UNIFORM_TEXT_SAMPLE, histogram->total / 2) && kinds > 1 &&
           (double)histogram_entropy(&letters) >= UNIFORM_TEXT_SHARE * 1000 * log2((double)kinds);
}

/* A table of numbers has uniform letters too, but unlike encoded random bytes it repeats its substrings. */
static bool repeats_itself(struct bytes text)
{
    size_t repeats = 0;
    for (size_t at = 1; at + WORD_SIZE <= text.size; at++)
        repeats += memmem(text.data, at + WORD_SIZE - 1, text.data + at, WORD_SIZE) != NULL;
    return repeats * 10 > text.size;
}

const char *cipher_format(struct bytes head, const struct byte_histogram *histogram)
{
    static const struct {
        const char *name, *magic;
        uint64_t size_limit; /* past which the header is too small a part to matter; 0 for none */
    } formats[] = {
        {.name = "age", .magic = "age-encryption.org/v1\n", .size_limit = 64 * KIB},
        {.name = "CMS", .magic = OID_CMS_ENVELOPED_DATA, .size_limit = 64 * KIB},
        {.name = "PKCS #8", .magic = OID_PBES2, .size_limit = 64 * KIB},
        {.name = "LUKS", .magic = "LUKS\xba\xbe"},
        {.name = "Ansible Vault", .magic = "$ANSIBLE_VAULT;"},
        {.name = "SOPS", .magic = "ENC[AES256_GCM,"},
    };

    for (size_t i = 0; i < LENGTH(formats); i++)
        if ((!formats[i].size_limit || histogram->total <= formats[i].size_limit) &&
            memmem(head.data, head.size, formats[i].magic, strlen(formats[i].magic)))
            return formats[i].name;
    return is_uniform_text(histogram) && !repeats_itself(head) ? "text that may spell random bytes" : NULL;
}
