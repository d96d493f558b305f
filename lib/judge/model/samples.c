/* Counts CPU samples, and guesses the kind of work from the names of functions and libraries. */
#include "judge/model/samples.h"

/* Names are matched without regard to case. The first match wins, and hashing comes first because
 * cryptographic libraries hold the hash functions too.
 */
static const struct {
    enum work work;
    bool in_library;   /* the parts are of the name of a library, and not of a function */
    const char *parts; /* substrings, separated by spaces; a leading ^ ties one to the start */
} work_hints[] = {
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
    static const char *const names[] = {
        [WORK_COMPRESSION] = "compression",
        [WORK_CRYPTOGRAPHY] = "cryptography",
        [WORK_HASHING] = "hashing",
        [WORK_KERNEL] = "kernel",
        [WORK_OTHER] = "other",
    };
    return names[work];
}

static bool has_any_part(const char *name, const char *parts)
{
    AUTO_FREE char *copy = xstrdup(parts);

    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, " ");
        bool anchored = *part == '^';
        const char *found = strcasestr(name, part + anchored);

        if (found && (!anchored || found == name))
            return true;
    }
    return false;
}

static enum work classify(const char *name, bool is_library)
{
    for (size_t i = 0; i < LENGTH(work_hints); i++)
        if (work_hints[i].in_library == is_library && has_any_part(name, work_hints[i].parts))
            return work_hints[i].work;
    return WORK_OTHER;
}

/* Counts one frame of the current sample in `table`, which is samples->functions or samples->libraries. A
 * function's key is its name, a NUL and its library. */
static struct cost *count_frame(struct samples *samples, struct map *table, struct bytes key, bool innermost)
{
    struct map_entry *entry = map_put(table, key);
    struct cost *cost = entry->value;

    if (!cost) {
        bool is_library = table == &samples->libraries;
        cost = NEW(struct cost);
        *cost = (struct cost){.name = entry->key,
                              .library = is_library ? entry->key : strchr(entry->key, '\0') + 1,
                              .work = classify(entry->key, is_library)};
        entry->value = cost;
    }

    if (innermost)
        cost->self++;
    if (cost->last_sample != samples->count)
        cost->total++;
    cost->last_sample = samples->count;
    return cost;
}

/* `frames` has the innermost first. */
static void count_stack(struct samples *samples, const char *command, const costs *frames)
{
    samples->key.size = 0;
    buf_item(&samples->key, *command ? command : "[unknown]");
    for (size_t i = frames->count; i > 0; i--) {
        buf_item(&samples->key, frames->at[i - 1]->name);
        buf_item(&samples->key, frames->at[i - 1]->library);
    }

    uint64_t *count = map_make(&samples->stacks, buf_bytes(&samples->key), sizeof(*count));
    (*count)++;
}

void samples_observe(struct samples *samples, const struct event *event)
{
    if (event->type != EVENT_SAMPLE)
        return;

    const struct sample_fields *sample = &event->sample;
    const char *library = sample->libraries.data;
    enum work by_function = WORK_OTHER, by_library = WORK_OTHER;
    costs frames = {0};

    samples->count++;
    samples->period = sample->period;

    list_each(function, sample->stack) {
        if (!library || library >= sample->libraries.data + sample->libraries.size)
            break;

        bool innermost = function == sample->stack.data;
        samples->key.size = 0;
        buf_item(&samples->key, function);
        buf_puts(&samples->key, library);
        const struct cost *of_function =
            count_frame(samples, &samples->functions, buf_bytes(&samples->key), innermost);
        const struct cost *of_library =
            count_frame(samples, &samples->libraries, bytes_of(library), innermost);

        if (by_function == WORK_OTHER)
            by_function = innermost && streq(library, "[kernel]") ? WORK_KERNEL : of_function->work;
        if (by_library == WORK_OTHER)
            by_library = of_library->work;
        if (samples->keep_stacks)
            vec_push(&frames, of_function);
        library += strlen(library) + 1;
    }

    /* The innermost name that says anything decides, and a function's name says more than a library's. */
    samples->by_work[by_function != WORK_OTHER ? by_function : by_library]++;
    if (samples->keep_stacks)
        count_stack(samples, sample->command, &frames);
    free(frames.at);
}

static int by_self(const void *left, const void *right)
{
    const struct cost *a = *(const struct cost *const *)left;
    const struct cost *b = *(const struct cost *const *)right;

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
