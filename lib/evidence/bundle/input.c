/*
 * Opens the evidence that a tool was given, and merges its events by time.
 *
 * Each file is a bare stream or a bundle, whose streams are read one after another. One event of each
 * file is read ahead, and input_next() returns the earliest of those. Damage is not a failure: it becomes
 * a `damage` event, so that whatever was readable can still be judged.
 *
 * Nested collectors may write one run to several files. Each has the same `run` event, but for its `parts`,
 * and each has the command's output and its end. Those are taken from the first of the files only.
 */
#include "evidence/bundle/input.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "evidence/bundle/bundle.h"
#include "evidence/bundle/partial.h"
#include "evidence/stream/chunk.h"
#include "evidence/stream/reader.h"

#define DAMAGE_REPORT_LIMIT 10
#define JOINED_PART_LIMIT 16

/* One file that was named on the command line, or standard input. */
struct input_file {
    char *name;
    struct source *source;
    struct bundle *bundle; /* NULL for a bare stream, and once the bundle is used up */
    struct reader *reader;
    const struct event *next; /* NULL when it has yet to be read, or when the file has ended */
    int64_t time;             /* of the last event that was read */
    struct event damage;      /* see end_with_damage() */
    char *damage_reason;
    bool is_later_part; /* another file gives the events that this one shares with it */
};

struct input {
    VEC(struct input_file) files;
    struct input_hooks hooks;
    struct claim_text claims;
    strings damage;
    bool has_claims;

    struct event joined_run; /* the first `run` event that has parts, without them */
    strings joined_parts;    /* those of all the files that belong to it */
};

void claim_text_cleanup(struct claim_text *claims)
{
    buf_cleanup(&claims->text);
    strings_cleanup(&claims->defines);
}

/* Makes the current error the file's last event. */
static void end_with_damage(struct input_file *file)
{
    bool altered = file->bundle && bundle_altered(file->bundle);
    replace_string(&file->damage_reason, xprintf("%s: %s", path_basename(file->name), error_message()));
    file->damage = (struct event){.type = EVENT_DAMAGE,
                                  .time = file->time,
                                  .damage = {.reason = file->damage_reason, .altered = altered}};
    file->next = &file->damage;
}

/* Claims are used before bundle_next() has verified their member, so their digest is checked here too. */
static void read_claims(struct input *input, const struct bundle *bundle, const struct member *member,
                        struct source *contents)
{
    struct bytes text = source_peek(contents, member->size);
    AUTO(hasher) struct hasher *hasher = hasher_new();
    hasher_add(hasher, text.data, text.size);
    struct digest actual = hasher_finish(hasher);
    if (input->has_claims || !bytes_equal(digest_bytes(&actual), digest_bytes(&member->sha256)))
        return; /* bundle_next() reports the mismatch */

    buf_add(&input->claims.text, text.data, text.size);
    vec_each(define, &bundle_manifest(bundle)->defines)
        strings_add(&input->claims.defines, *define);
    input->has_claims = true;
}

/* Moves on to the bundle's next stream, or to its end, and handles the claims and attachments on the way. */
static int next_stream(struct input *input, struct input_file *file)
{
    const struct member *member;
    struct source *contents;
    int found;
    while ((found = bundle_next(file->bundle, &member, &contents)) > 0) {
        if (member->role == ROLE_STREAM) {
            file->reader = reader_new(contents, path_basename(file->name));
            return 0;
        }
        if (member->role == ROLE_CLAIMS)
            read_claims(input, file->bundle, member, contents);
        else if (input->hooks.attachment &&
                 input->hooks.attachment(input->hooks.context, member, contents) < 0)
            return -1;
    }

    if (found < 0)
        end_with_damage(file);
    bundle_free(TAKE(file->bundle));
    return 0;
}

/* Recognises a stream whose first chunk is damaged, or which is cut short within its magic. */
static bool contains_chunk_magic(struct source *source)
{
    struct bytes head = source_peek(source, MIB);
    return !head.size ||
           memmem(head.data, head.size, CHUNK_MAGIC, MIN(head.size, strlen(CHUNK_MAGIC))) != NULL;
}

static bool is_empty_file(const char *path)
{
    struct stat status;
    return !streq(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size;
}

/* Improves the current error if `path` is missing because its run is still being recorded. Returns -1. */
static int fail_opening(const char *path)
{
    AUTO_FREE char *partial = xprintf("%s" PARTIAL_SUFFIX, path);
    if (file_exists(path) || !file_exists(partial))
        return -1;
    return fail("%s: the run that writes it has not finished; what it has recorded is in %s", path, partial);
}

static int open_bundle(struct input *input, struct input_file *file)
{
    file->bundle = bundle_open(file->source);
    if (file->bundle)
        return next_stream(input, file);
    if (!file->source->problem)
        return fail_in("%s", file->name);

    end_with_damage(file);
    return 0;
}

static int open_file(struct input *input, struct input_file *file, const char *path)
{
    file->name = xstrdup(streq(path, "-") ? "standard input" : path);
    if (streq(path, "-") && isatty(STDIN_FILENO))
        return fail("no evidence to read; name a bundle or a stream, or pipe one in");

    struct source *raw = source_open(path, &input->hooks.idle);
    if (!raw)
        return fail_opening(path);
    struct source *source = source_decompress(raw);
    file->source = source;

    if (is_empty_file(path)) {
        error_set(0, "the file is empty; whatever was to write it did not");
        end_with_damage(file);
        return 0;
    }

    /* Test for a stream first. The other tests look further ahead, which would make a live stream wait. */
    bool is_stream = source_starts_with(source, 0, CHUNK_MAGIC);
    if (!is_stream && bundle_detect(source))
        return open_bundle(input, file);
    if (is_stream || contains_chunk_magic(source) || source->problem) {
        file->reader = reader_new(source, path_basename(file->name));
        return 0;
    }

    const char *advice = "";
    if (source_starts_with(source, 0, "{\"type\""))
        advice = "; JSON cannot be read back, use --format events";
    else if (source_starts_with(source, 0, "PK\3\4") || source_starts_with(source, 0, "\x1f\x8b"))
        advice = "; it is a zip or gzip archive, so extract it first";
    return fail("%s: not a KernelSight bundle or event stream%s", file->name, advice);
}

struct input *input_open(const strings *paths)
{
    AUTO(input) struct input *input = NEW(struct input);
    size_t count = MAX(paths->count, 1);
    input->files.at = xcalloc(count, sizeof(struct input_file));
    while (input->files.count < count) {
        size_t i = input->files.count++;
        if (open_file(input, &input->files.at[i], paths->count ? paths->at[i] : "-") < 0)
            return NULL;
    }
    return TAKE(input);
}

/* Fills file->next, unless the file has ended. */
static int read_ahead(struct input *input, struct input_file *file)
{
    while (!file->next && file->reader) {
        const struct event *event;
        int result = reader_next(file->reader, &event);
        if (result < 0)
            return -1;
        if (result > 0) {
            file->next = event;
            file->time = event->time;
        } else {
            reader_free(TAKE(file->reader));
            if (file->bundle && next_stream(input, file) < 0)
                return -1;
        }
    }
    return 0;
}

static bool is_in_every_part(const struct event *event)
{
    return event->type == EVENT_OUTPUT || event->type == EVENT_END ||
           (event->type == EVENT_BLIND && event->blind.survivor);
}

/* A part that comes twice would count its events twice, so it is left to be seen as a second run. */
static bool is_further_part(const struct input *input, const struct event *run)
{
    list_each(part, run->run.parts)
        if (strings_contain(&input->joined_parts, part) || input->joined_parts.count >= JOINED_PART_LIMIT)
            return false;
    return run->pid == input->joined_run.pid && run->time == input->joined_run.time;
}

/* Returns the event as it is to be passed on, or NULL if another part of its run has given it already. */
static const struct event *join_parts(struct input *input, struct input_file *file, const struct event *event)
{
    if (event->type != EVENT_RUN)
        return file->is_later_part && is_in_every_part(event) ? NULL : event;

    file->is_later_part = false;
    bool is_first = !input->joined_parts.count;
    if (input->files.count == 1 || !event->run.parts.size || (!is_first && !is_further_part(input, event)))
        return event;

    list_each(part, event->run.parts)
        if (input->joined_parts.count < JOINED_PART_LIMIT)
            strings_add(&input->joined_parts, part);
    file->is_later_part = !is_first;
    if (!is_first)
        return NULL;

    /* What is merged no longer says which parts it has, so none can be added to it a second time. */
    input->joined_run = event_copy(event);
    input->joined_run.run.parts = (struct bytes){0};
    return &input->joined_run;
}

int input_next(struct input *input, const struct event **event)
{
    do {
        struct input_file *earliest = NULL;
        vec_each(file, &input->files) {
            if (read_ahead(input, file) < 0)
                return -1;
            if (file->next && (!earliest || file->time < earliest->time))
                earliest = file;
        }
        if (!earliest)
            return 0;
        *event = join_parts(input, earliest, TAKE(earliest->next));
    } while (!*event);

    if ((*event)->type == EVENT_DAMAGE && input->damage.count < DAMAGE_REPORT_LIMIT)
        strings_add(&input->damage, (*event)->damage.reason);
    return 1;
}

int input_drain(struct input *input, struct sink *sink)
{
    const struct event *event;
    int result;
    while ((result = input_next(input, &event)) > 0)
        if (sink->take(sink, event) < 0)
            return -1;
    return result;
}

struct input_hooks *input_hooks(struct input *input)
{
    return &input->hooks;
}

const struct claim_text *input_claims(const struct input *input)
{
    return input->has_claims ? &input->claims : NULL;
}

const strings *input_damage(const struct input *input)
{
    return &input->damage;
}

void input_free(struct input *input)
{
    if (!input)
        return;
    vec_each(file, &input->files) {
        reader_free(file->reader);
        bundle_free(file->bundle);
        source_free(file->source);
        free(file->damage_reason);
        free(file->name);
    }
    free(input->files.at);
    claim_text_cleanup(&input->claims);
    strings_cleanup(&input->damage);
    strings_cleanup(&input->joined_parts);
    free(input);
}
