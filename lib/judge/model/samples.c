/*
 * Counts CPU samples, and guesses the kind of work from the names of functions and libraries.
 *
 * A script's author can do nothing about an interpreter's own functions, such as its eval loop or its
 * addition of two numbers. These helpers count as being on the stack, but their time goes to the script's
 * function that they work for.
 */
#include "judge/model/samples.h"

#include <inttypes.h>

#define NOTE_LIMIT 100
#define V8_HELPER_PREFIX "Builtins_"
#define PYTHON_EVAL_PREFIX "_PyEval_EvalFrame"

struct sampled_frame {
    struct cost *function, *library;
    bool in_script, is_helper;
};

typedef VEC(struct sampled_frame) sampled_frames;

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

/*
 * `table` is samples->functions or samples->libraries. A function's key is its name, a NUL and its library.
 * The names in a script say nothing about the work: sha256_file() in zip.py may be doing neither.
 */
static struct cost *find_cost(struct samples *samples, struct map *table, struct bytes key, bool in_script)
{
    struct map_entry *entry = map_put(table, key);

    if (!entry->value) {
        bool is_library = table == &samples->libraries;
        struct cost *cost = NEW(struct cost);
        *cost = (struct cost){.name = entry->key,
                              .library = is_library ? entry->key : strchr(entry->key, '\0') + 1,
                              .in_script = in_script,
                              .work = in_script ? WORK_OTHER : classify(entry->key, is_library)};
        entry->value = cost;
    }
    return entry->value;
}

static void find_frames(struct samples *samples, struct sample_fields sample, sampled_frames *frames)
{
    list_each(function, sample.stack) {
        if (!sample.libraries.size)
            break;

        const char *library = list_shift(&sample.libraries);
        struct sampled_frame frame = {.in_script = *list_shift(&sample.lines) != '\0'};
        samples->key.size = 0;
        buf_item(&samples->key, function);
        buf_puts(&samples->key, library);
        frame.function = find_cost(samples, &samples->functions, buf_bytes(&samples->key), frame.in_script);
        frame.library = find_cost(samples, &samples->libraries, bytes_of(library), frame.in_script);
        vec_push(frames, frame);
    }
}

/* An interpreter may have zlib or OpenSSL linked in. Their functions do real work, and are no helpers. */
static void mark_helpers(sampled_frames *frames, const char *interpreter)
{
    bool below_script = false;

    for (size_t i = frames->count; i--;) {
        struct sampled_frame *frame = &frames->at[i];
        const char *name = frame->function->name;
        bool in_interpreter = interpreter && *interpreter && streq(frame->library->name, interpreter);

        if (frame->in_script)
            below_script = true;
        else if (below_script && frame->function->work == WORK_OTHER)
            frame->is_helper = in_interpreter || starts_with(name, V8_HELPER_PREFIX);
        else
            frame->is_helper = in_interpreter && starts_with(name, PYTHON_EVAL_PREFIX);
    }
}

/* The innermost name that says anything decides, and a function's name says more than a library's. */
static enum work work_of(const sampled_frames *frames)
{
    if (frames->count && streq(frames->at[0].library->name, "[kernel]"))
        return WORK_KERNEL;

    vec_each(frame, frames)
        if (frame->function->work != WORK_OTHER)
            return frame->function->work;
    vec_each(frame, frames)
        if (frame->library->work != WORK_OTHER)
            return frame->library->work;
    return WORK_OTHER;
}

static void add_cost(const struct samples *samples, struct cost *cost, bool is_self, int64_t change)
{
    if (is_self)
        cost->self += (uint64_t)change;
    if (cost->last_sample != samples->stacks_counted)
        cost->total += (uint64_t)change;
    cost->last_sample = samples->stacks_counted;
}

static void count_stack(struct samples *samples, const char *command, const sampled_frames *frames,
                        int64_t change)
{
    samples->key.size = 0;
    buf_item(&samples->key, *command ? command : "[unknown]");
    for (size_t i = frames->count; i--;) {
        if (frames->at[i].is_helper)
            continue;
        buf_item(&samples->key, frames->at[i].function->name);
        buf_item(&samples->key, frames->at[i].function->library);
    }

    uint64_t *count = map_make(&samples->stacks, buf_bytes(&samples->key), sizeof(*count));
    *count += (uint64_t)change;
    if (!*count)
        free(map_remove(&samples->stacks, buf_bytes(&samples->key)));
}

/* Adds `change` samples like this one, or takes them back if it is negative. */
static void count_sample(struct samples *samples, const struct sample_fields *sample, int64_t change)
{
    sampled_frames frames = {0};
    find_frames(samples, *sample, &frames);
    mark_helpers(&frames, sample->interpreter);

    bool has_self = false;
    samples->stacks_counted++;
    vec_each(frame, &frames) {
        bool is_self = !has_self && !frame->is_helper;
        has_self |= is_self;
        add_cost(samples, frame->function, is_self, change);
        add_cost(samples, frame->library, is_self, change);
    }

    samples->by_work[work_of(&frames)] += (uint64_t)change;
    if (samples->keep_stacks)
        count_stack(samples, sample->command, &frames, change);
    free(frames.at);
}

static void recount(void *samples, const struct sample_fields *before, const struct sample_fields *after,
                    uint64_t count)
{
    count_sample(samples, after, (int64_t)count);
    count_sample(samples, before, -(int64_t)count);
}

void samples_observe(struct samples *samples, const struct event *event)
{
    switch (event->type) {
    case EVENT_SAMPLE:
        samples->count++;
        samples->period = event->sample.period;
        count_sample(samples, &event->sample, 1);
        if (event->sample.addresses.size)
            late_names_keep(&samples->late_names, event);
        break;
    case EVENT_JIT_NAMES:
        late_names_apply(&samples->late_names, event, recount, samples);
        break;
    case EVENT_UNNAMED:
        if (samples->notes.count < NOTE_LIMIT)
            vec_push(&samples->notes, event_clone(event));
        break;
    default:
        break;
    }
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

char *samples_note_text(const struct event *note)
{
    const struct unnamed_fields *unnamed = &note->unnamed;

    return xprintf("%" PRIu64 " samples of %s (pid %u) lack names: %s%s%s", unnamed->samples,
                   unnamed->command, note->pid, unnamed->reason, *unnamed->remedy ? "; " : "",
                   unnamed->remedy);
}

void samples_cleanup(struct samples *samples)
{
    map_cleanup(&samples->functions);
    map_cleanup(&samples->libraries);
    map_cleanup(&samples->stacks);
    vec_each(note, &samples->notes)
        free(*note);
    free(samples->notes.at);
    late_names_cleanup(&samples->late_names);
    buf_cleanup(&samples->key);
}
