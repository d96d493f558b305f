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

/* One operand. */
struct feed {
    char *name;
    struct source *source;
    struct bundle *bundle; /* NULL for a bare stream, and once the bundle is used up */
    struct reader *reader;
    const struct event *next; /* NULL when it has yet to be read, or when the feed has ended */
    int64_t time;
    struct event damage;
    char *damage_reason;
};

struct input {
    VEC(struct feed) feeds;
    struct input_hooks hooks;
    struct claim_text claims;
    strings damage;
    bool has_claims;
};

void claim_text_cleanup(struct claim_text *claims)
{
    buf_cleanup(&claims->text);
    strings_cleanup(&claims->defines);
}

/* Makes the current error the feed's last event. */
static void end_with_damage(struct feed *feed, bool altered)
{
    replace_string(&feed->damage_reason, xprintf("%s: %s", path_basename(feed->name), error_message()));
    feed->damage = (struct event){.type = EVENT_DAMAGE,
                                  .time = feed->time,
                                  .damage = {.reason = feed->damage_reason, .altered = altered}};
    feed->next = &feed->damage;
}

static void keep_claims(struct input *input, const struct bundle *bundle, const struct member *member,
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

/* Moves on to the bundle's next stream, or to its end. */
static int next_stream(struct input *input, struct feed *feed)
{
    const struct member *member;
    struct source *contents;
    int found;
    while ((found = bundle_next(feed->bundle, &member, &contents)) > 0) {
        if (member->role == ROLE_STREAM) {
            feed->reader = reader_new(contents, path_basename(feed->name));
            return 0;
        }
        if (member->role == ROLE_CLAIMS)
            keep_claims(input, feed->bundle, member, contents);
        else if (input->hooks.attachment &&
                 input->hooks.attachment(input->hooks.context, member, contents) < 0)
            return -1;
    }
    if (found < 0)
        end_with_damage(feed, bundle_altered(feed->bundle));
    bundle_free(TAKE(feed->bundle));
    return 0;
}

/* A stream whose first chunk is damaged still has others. */
static bool holds_chunks(struct source *source)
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

static int explain_absence(const char *path)
{
    AUTO_FREE char *partial = xprintf("%s" PARTIAL_SUFFIX, path);
    if (file_exists(path) || !file_exists(partial))
        return -1;
    return fail("%s: the run that writes it has not finished; what it has recorded is in %s", path, partial);
}

static int open_feed(struct input *input, struct feed *feed, const char *path)
{
    feed->name = xstrdup(streq(path, "-") ? "standard input" : path);
    if (streq(path, "-") && isatty(STDIN_FILENO))
        return fail("no evidence to read; name a bundle or a stream, or pipe one in");
    struct source *raw = source_open(path, &input->hooks.idle);
    if (!raw)
        return explain_absence(path);
    feed->source = source_decompress(raw);
    /* A live stream is recognised by its first bytes, without waiting for more. */
    if (is_empty_file(path)) {
        error_set(0, "the file is empty; whatever was to write it did not");
        end_with_damage(feed, false);
    } else if (!source_starts_with(feed->source, 0, CHUNK_MAGIC) && bundle_detect(feed->source)) {
        feed->bundle = bundle_open(feed->source);
        if (feed->bundle)
            return next_stream(input, feed);
        if (!feed->source->problem)
            return fail_in("%s", feed->name);
        end_with_damage(feed, false);
    } else if (source_starts_with(feed->source, 0, CHUNK_MAGIC) || holds_chunks(feed->source) ||
               feed->source->problem) {
        feed->reader = reader_new(feed->source, path_basename(feed->name));
    } else {
        return fail("%s: not a KernelSight bundle or event stream%s", feed->name,
                    source_starts_with(feed->source, 0, "{\"type\"")
                        ? "; JSON cannot be read back, use --format events"
                        : "");
    }
    return 0;
}

struct input *input_open(const strings *operands)
{
    AUTO(input) struct input *input = NEW(struct input);
    size_t count = MAX(operands->count, 1);
    input->feeds.at = xcalloc(count, sizeof(struct feed));
    while (input->feeds.count < count) {
        size_t i = input->feeds.count++;
        if (open_feed(input, &input->feeds.at[i], operands->count ? operands->at[i] : "-") < 0)
            return NULL;
    }
    return TAKE(input);
}

static int advance(struct input *input, struct feed *feed)
{
    while (!feed->next && feed->reader) {
        const struct event *event;
        int result = reader_next(feed->reader, &event);
        if (result < 0)
            return -1;
        if (result > 0) {
            feed->next = event;
            feed->time = event->time;
        } else {
            reader_free(TAKE(feed->reader));
            if (feed->bundle && next_stream(input, feed) < 0)
                return -1;
        }
    }
    return 0;
}

int input_next(struct input *input, const struct event **event)
{
    struct feed *earliest = NULL;
    vec_each(feed, &input->feeds) {
        if (advance(input, feed) < 0)
            return -1;
        if (feed->next && (!earliest || feed->time < earliest->time))
            earliest = feed;
    }
    if (!earliest)
        return 0;
    *event = TAKE(earliest->next);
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
    vec_each(feed, &input->feeds) {
        reader_free(feed->reader);
        bundle_free(feed->bundle);
        source_free(feed->source);
        free(feed->damage_reason);
        free(feed->name);
    }
    free(input->feeds.at);
    claim_text_cleanup(&input->claims);
    strings_cleanup(&input->damage);
    free(input);
}
