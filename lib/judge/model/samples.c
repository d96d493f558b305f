#include "judge/model/samples.h"

/* Names are matched without regard to case. Hashing comes first, since it lives in cryptography's libraries.
 */
static const struct {
    enum work work;
    bool in_library;
    const char *parts; /* separated by spaces; a leading ^ ties one to the start */
} signs[] = {
    {.work = WORK_HASHING,
     .in_library = false,
     .parts = "sha1 sha256 sha512 sha3_ ^md5 blake2 blake3 keccak ^xxh crc32 crc64 adler32 evp_digest"},
    {.work = WORK_COMPRESSION,
     .in_library = false,
     .parts = "deflate inflate ^zstd ^huf_ ^fse_ ^lzma ^lz4 ^bz2_ brotli snappy longest_match compress/"},
    {.work = WORK_CRYPTOGRAPHY,
     .in_library = false,
     .parts =
         "^aes _aes chacha poly1305 ^gcm_ ghash evp_cipher evp_encrypt evp_decrypt ^rsa_ ^bn_ 25519 crypto/"},
    {.work = WORK_HASHING,
     .in_library = true,
     .parts = "^sha1sum ^sha256sum ^sha512sum ^md5sum ^b2sum ^libxxhash ^libmd."},
    {.work = WORK_COMPRESSION,
     .in_library = true,
     .parts =
         "^libz. ^libzstd ^liblzma ^liblz4 ^libbz2 ^libbrotli ^libdeflate ^gzip ^pigz ^zstd ^xz ^bzip2 ^lz4 "
         "^zip"},
    {.work = WORK_CRYPTOGRAPHY,
     .in_library = true,
     .parts = "^libcrypto ^libssl ^libgcrypt ^libsodium ^libnettle ^libgnutls ^libmbedcrypto"},
};

const char *work_name(enum work work)
{
    static const char *const names[] = {"compression", "cryptography", "hashing", "kernel", "other"};
    return names[work];
}

static enum work classify(const char *name, bool is_library)
{
    for (size_t i = 0; i < LENGTH(signs); i++) {
        AUTO_FREE char *parts = xstrdup(signs[i].parts);
        for (char *rest = parts, *part; signs[i].in_library == is_library && (part = strsep(&rest, " "));) {
            const char *found = strcasestr(name, part + (*part == '^'));
            if (found && (*part != '^' || found == name))
                return signs[i].work;
        }
    }
    return WORK_OTHER;
}

static struct cost *charge(struct samples *samples, struct map *table, struct bytes key, bool innermost)
{
    struct map_entry *entry = map_put(table, key);
    struct cost *cost = entry->value;
    if (!cost) {
        bool is_library = table == &samples->libraries;
        cost = entry->value = NEW(struct cost);
        *cost = (struct cost){.name = entry->key,
                              .library = is_library ? entry->key : strchr(entry->key, '\0') + 1,
                              .work = classify(entry->key, is_library)};
    }
    cost->self += innermost;
    cost->total += cost->last_sample != samples->count;
    cost->last_sample = samples->count;
    return cost;
}

void samples_observe(struct samples *samples, const struct event *event)
{
    if (event->type != EVENT_SAMPLE)
        return;
    const struct sample_fields *sample = &event->sample;
    const char *library = sample->libraries.data;
    enum work by_function = WORK_OTHER, by_library = WORK_OTHER;
    VEC(const struct cost *) frames = {0};
    samples->count++;
    samples->period = sample->period;
    list_each(function, sample->stack) {
        if (!library || library >= sample->libraries.data + sample->libraries.size)
            break;
        bool innermost = function == sample->stack.data;
        samples->key.size = 0;
        buf_item(&samples->key, function);
        buf_puts(&samples->key, library);
        const struct cost *own = charge(samples, &samples->functions, buf_bytes(&samples->key), innermost);
        const struct cost *file = charge(samples, &samples->libraries, bytes_of(library), innermost);
        /* The innermost name that says anything decides, and a function's says more than a file's. */
        if (by_function == WORK_OTHER)
            by_function = innermost && streq(library, "[kernel]") ? WORK_KERNEL : (enum work)own->work;
        by_library = by_library == WORK_OTHER ? (enum work)file->work : by_library;
        library += strlen(library) + 1;
        if (samples->keep_stacks)
            vec_push(&frames, own);
    }
    samples->by_work[by_function != WORK_OTHER ? by_function : by_library]++;
    if (!samples->keep_stacks)
        return;
    samples->key.size = 0;
    buf_item(&samples->key, *sample->command ? sample->command : "[unknown]");
    while (frames.count--) {
        buf_item(&samples->key, frames.at[frames.count]->name);
        buf_item(&samples->key, frames.at[frames.count]->library);
    }
    ++*(uint64_t *)map_make(&samples->stacks, buf_bytes(&samples->key), sizeof(uint64_t));
    free(frames.at);
}

static int by_self(const void *left, const void *right)
{
    const struct cost *a = *(const struct cost *const *)left, *b = *(const struct cost *const *)right;
    return COMPARE(b->self, a->self) ?: strcmp(a->name, b->name) ?: strcmp(a->library, b->library);
}

costs samples_ranked(const struct map *table)
{
    costs ranked = {0};
    map_each(entry, table)
        if (((const struct cost *)entry->value)->self)
            vec_push(&ranked, entry->value);
    vec_sort(&ranked, by_self);
    return ranked;
}

void samples_cleanup(struct samples *samples)
{
    map_cleanup(&samples->functions);
    map_cleanup(&samples->libraries);
    map_cleanup(&samples->stacks);
    buf_cleanup(&samples->key);
}
