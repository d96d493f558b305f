#include "evidence/bundle/output.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"
#include "evidence/bundle/packer.h"
#include "evidence/bundle/partial.h"
#include "evidence/bundle/tamper_check.h"
#include "evidence/stream/render.h"
#include "evidence/stream/writer.h"

#define TEXT_BATCH (64 * KIB)

struct output {
    struct sink sink, lenient_sink;
    enum format format;
    char *name, *failure; /* a failure while idle is reported by the next call that can return it */
    int fd;
    bool compressed, copied;
    struct buf pending;
    struct writer *writer;
    struct packer *packer;
    int stream_member;
    struct claim_text claims;
    const struct key *key;

    /* These are for a command that runs meanwhile. */
    bool named, began;
    void (*warn)(const char *message);
    struct seal *seal;
    struct partial *partial;
    struct writer *ahead; /* writes the partial stream, if that is not simply a copy of ours */
    bool behind;          /* the events that we are given are those that `ahead` has had */
};

static int write_pending(struct output *output)
{
    if (output->seal)
        seal_add(output->seal, buf_bytes(&output->pending));
    int result = fd_write(output->fd, output->pending.data, output->pending.size);
    output->pending.size = 0;
    return result < 0 ? fail_errno("cannot write %s", output->name) : 0;
}

static int write_chunk(void *context, struct bytes chunk)
{
    struct output *output = context;
    if (output->partial && !output->ahead)
        partial_write(output->partial, chunk);
    if (output->packer)
        return packer_write(output->packer, output->stream_member, chunk);
    if (output->compressed) {
        /* A frame for each chunk keeps a file that is still being written readable. */
        size_t bound = ZSTD_compressBound(chunk.size);
        size_t size = ZSTD_compress(buf_reserve(&output->pending, bound), bound, chunk.data, chunk.size,
                                    ZSTD_CLEVEL_DEFAULT);
        if (ZSTD_isError(size))
            return fail("cannot compress %s: %s", output->name, ZSTD_getErrorName(size));
        output->pending.size = size;
    } else {
        buf_add(&output->pending, chunk.data, chunk.size);
    }
    return write_pending(output);
}

static int take(struct sink *sink, const struct event *event)
{
    struct output *output = CONTAINER_OF(sink, struct output, sink);
    if (output->failure)
        return fail("%s", output->failure);
    output->began |= event->type == EVENT_RUN || (output->partial && event->type == EVENT_PULSE);
    if (output->ahead && !output->behind)
        writer_sink(output->ahead)->take(writer_sink(output->ahead), event);
    if (event->type == EVENT_END)
        output->behind = false;

    if (output->writer)
        return writer_sink(output->writer)->take(writer_sink(output->writer), event);
    (output->format == FORMAT_JSON ? render_json : render_text)(&output->pending, event);
    return output->pending.size >= TEXT_BATCH ? write_pending(output) : 0;
}

struct output *output_open(const char *path, enum format format)
{
    AUTO(output) struct output *output = NEW(struct output);
    output->sink.take = take;
    output->format = format;
    output->name = xstrdup(path ? path : "standard output");
    output->named = path != NULL;
    output->fd = path ? -1 : STDOUT_FILENO;
    output->compressed = path && ends_with(path, ".zst");
    if (format == FORMAT_BUNDLE) {
        output->packer = packer_open(path);
        if (!output->packer)
            return NULL;
        output->stream_member = packer_add(output->packer, "events.kse", ROLE_STREAM);
    } else if (path && (output->fd = file_create(path)) < 0) {
        return NULL;
    }
    if (output_is_evidence(output))
        output->writer = writer_new(write_chunk, output);
    return TAKE(output);
}

enum format output_format(const struct output *output)
{
    return output->format;
}

bool output_is_evidence(const struct output *output)
{
    return output->format == FORMAT_EVENTS || output->format == FORMAT_BUNDLE;
}

bool output_is_stdout(const struct output *output)
{
    return output->fd >= 0 && fd_same_file(output->fd, STDOUT_FILENO);
}

bool output_is_terminal(const struct output *output)
{
    return isatty(output->fd);
}

bool output_has_colour(const struct output *output)
{
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(output->fd) && !(refused && *refused) && !(terminal && streq(terminal, "dumb"));
}

struct sink *output_sink(struct output *output)
{
    return &output->sink;
}

int output_write(struct output *output, struct bytes data)
{
    buf_add(&output->pending, data.data, data.size);
    return output->pending.size >= TEXT_BATCH ? write_pending(output) : 0;
}

int output_copy_stream(void *context, struct bytes stream)
{
    struct output *output = context;
    output->copied = true;
    output->began = true;
    return write_chunk(output, stream);
}

int output_flush(struct output *output)
{
    if (output->failure)
        return fail("%s", output->failure);
    if (output->ahead)
        writer_flush(output->ahead);
    return output->writer ? writer_flush(output->writer) : write_pending(output);
}

void output_set_claims(struct output *output, const struct claim_text *claims)
{
    claim_text_cleanup(&output->claims);
    buf_add(&output->claims.text, claims->text.data, claims->text.size);
    vec_each(define, &claims->defines)
        strings_add(&output->claims.defines, *define);
}

int output_attach(struct output *output, const char *name, struct source *contents)
{
    if (!output->packer)
        return 0;
    int member = packer_add(output->packer, name, ROLE_ATTACHMENT);
    if (member < 0)
        return -1;
    for (struct bytes piece; (piece = source_peek(contents, 1)).size; source_skip(contents, piece.size))
        if (packer_write(output->packer, member, piece) < 0)
            return -1;
    return 0;
}

void output_sign(struct output *output, const struct key *key)
{
    output->key = key;
}

void output_seal(struct output *output, void (*warn)(const char *message))
{
    output->warn = warn;
    /* Standard error would be written between our chunks. */
    if (output->format == FORMAT_EVENTS && !fd_same_file(output->fd, STDERR_FILENO))
        output->seal = seal_new(output->fd);
}

int output_keep_partial(struct output *output, bool delayed)
{
    bool needed = output->packer || (delayed && output->seal);
    if (!needed || !output->named)
        return 0;

    output->partial = partial_open(output->name, output->packer != NULL);
    if (output->partial && delayed)
        output->ahead = writer_new(partial_write, output->partial);
    return output->partial ? 0 : -1;
}

void output_preview(struct output *output, const struct event *event)
{
    if (!output->ahead)
        return;
    output->began = true;
    output->behind = true;
    writer_sink(output->ahead)->take(writer_sink(output->ahead), event);
}

static int take_leniently(struct sink *sink, const struct event *event)
{
    struct output *output = CONTAINER_OF(sink, struct output, lenient_sink);
    if (!output->failure && take(&output->sink, event) < 0)
        output->failure = xstrdup(error_message());
    return 0;
}

struct sink *output_lenient_sink(struct output *output)
{
    output->lenient_sink.take = take_leniently;
    return &output->lenient_sink;
}

static void flush_when_idle(void *context)
{
    struct output *output = context;
    if ((!output->packer || output->partial) && !output->failure && output_flush(output) < 0)
        output->failure = xstrdup(error_message());
}

struct idle_hook output_idle_hook(struct output *output)
{
    return (struct idle_hook){flush_when_idle, output};
}

static int carry_attachment(void *context, const struct member *member, struct source *contents)
{
    return output_attach(context, member->name, contents);
}

void output_follow(struct output *output, struct input *input)
{
    *input_hooks(input) = (struct input_hooks){
        .idle = output_idle_hook(output), .attachment = carry_attachment, .context = output};
    if (input_claims(input))
        output_set_claims(output, input_claims(input));
}

static int finish_bundle(struct output *output)
{
    if (output->claims.text.size) {
        int member = packer_add(output->packer, "claims", ROLE_CLAIMS);
        if (member < 0 || packer_write(output->packer, member, buf_bytes(&output->claims.text)) < 0)
            return -1;
        vec_each(define, &output->claims.defines)
            packer_define(output->packer, *define);
    }
    return packer_finish(output->packer, output->key);
}

/* The directory is held by descriptor, so if the command has moved it, the path leads somewhere else. */
static int check_path(const struct output *output, int fd, const char *actual)
{
    if (!output->warn || !output->named || !output->began || !actual)
        return 0;

    AUTO_CLOSE int named = open(output->name, O_PATH | O_CLOEXEC);
    if (fd_same_file(named, fd))
        return 0;
    error_set(0, "the path %s was changed during the run; the evidence is in %s", output->name, actual);
    if (named >= 0)
        return -1;
    output->warn(error_message());
    return 0;
}

static int check_sealed(struct output *output)
{
    if (!output->seal || !output->began)
        return 0;
    if (seal_check(output->seal) < 0)
        return fail_in("%s", output->name);

    AUTO_FREE char *actual = fd_path(output->fd);
    return check_path(output, output->fd, actual);
}

static void commit_partial(struct output *output)
{
    if (output->partial)
        partial_commit(output->partial);
    partial_free(TAKE(output->partial));
    writer_free(TAKE(output->ahead));
}

int output_finish(struct output *output)
{
    if (output_flush(output) < 0 ||
        (output->writer && !output->copied && writer_finish(output->writer) < 0) ||
        (output->packer && finish_bundle(output) < 0)) {
        if (output->partial && output->began)
            error_set(0, "%s; what could be kept is in %s" PARTIAL_SUFFIX, error_message(), output->name);
        return -1;
    }
    commit_partial(output);

    if (output->packer) {
        const struct atomic_file *file = packer_file(output->packer);
        AUTO_FREE char *actual = file ? held_path_locate(file->path) : NULL;
        return file ? check_path(output, file->fd, actual) : 0;
    }
    if (check_sealed(output) < 0)
        return -1;
    /* Network file systems report a full disk only here. */
    if (output->fd != STDOUT_FILENO && close(fd_take(&output->fd)) < 0)
        return fail_errno("cannot write %s", output->name);
    return 0;
}

void output_free(struct output *output)
{
    if (!output)
        return;
    if (output->fd != STDOUT_FILENO)
        fd_cleanup(&output->fd);
    if (output->partial && !output->began)
        partial_revert(output->partial);
    partial_free(output->partial);
    seal_free(output->seal);
    writer_free(output->ahead);
    writer_free(output->writer);
    packer_free(output->packer);
    claim_text_cleanup(&output->claims);
    buf_cleanup(&output->pending);
    free(output->failure);
    free(output->name);
    free(output);
}
