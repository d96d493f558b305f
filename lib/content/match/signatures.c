/* Finds signatures. The inner loop looks up each pair of bytes in a table, and only the rest is compared. */
#include "content/match/signatures.h"

#include <pthread.h>

#include "content/decode/archives.h"

/* So many offsets are tested for each branch. */
#define GROUP 16
/* Dropping one bit of a pair makes the table small enough for the first level of the cache. */
#define PAIR_MASK 0x7fff

/* The indexes are masked pairs. The value has one bit for each state of the bit that was dropped. */
static uint8_t first_pairs[PAIR_MASK + 1];

static inline unsigned pair_at(const char *at)
{
    uint16_t pair;
    memcpy(&pair, at, sizeof(pair));
    return pair;
}

static inline uint8_t pair_bit(unsigned pair)
{
    return pair > PAIR_MASK ? 2 : 1;
}

static void add_pair(const char *at)
{
    first_pairs[pair_at(at) & PAIR_MASK] |= pair_bit(pair_at(at));
}

static void list_pairs(void)
{
    static const char *const others[] = {
        BLANK_LINE, "\x78\x01", /* zlib, fastest */
        "\x78\x5e",             /* zlib, fast */
        "\x78\xda",             /* zlib, best */
        "\x50\x2a",             /* a skippable frame of zstd */
    };
    for (size_t i = 0; i < LENGTH(others); i++)
        add_pair(others[i]);
    for (const struct encoding *encoding = encodings; encoding->name; encoding++)
        if (encoding->prefix.size)
            add_pair(encoding->prefix.data);
    for (const struct archive_format *format = archive_formats; format->name; format++)
        if (format->magic.size)
            add_pair(format->magic.data);
}

static inline bool group_may_have_pair(const char *at)
{
    uint8_t any = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < GROUP; i++)
        any |= first_pairs[pair_at(at + i) & PAIR_MASK];
    return any;
}

static bool is_signature(struct bytes here)
{
    if (has_magic(here, bytes_of(BLANK_LINE)))
        return true;
    for (const struct archive_format *format = archive_formats; format->name; format++)
        if (has_magic(here, format->magic))
            return true;

    const struct encoding *encoding = encoding_detect(here);
    return encoding && encoding->compresses;
}

size_t signature_find(struct bytes data, size_t start, size_t end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_pairs);

    size_t pairs_end = MIN(end, data.size - MIN(data.size, 1));
    for (size_t at = start; at < pairs_end;) {
        while (at + GROUP <= pairs_end && !group_may_have_pair(data.data + at))
            at += GROUP;

        for (size_t group_end = MIN(at + GROUP, pairs_end); at < group_end; at++) {
            unsigned pair = pair_at(data.data + at);
            if (first_pairs[pair & PAIR_MASK] & pair_bit(pair) &&
                is_signature((struct bytes){data.data + at, data.size - at}))
                return at;
        }
    }
    return end;
}
