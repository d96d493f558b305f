/*
 * Writes a tool's results as text, JSON, a stream or a bundle.
 *
 * Text and JSON are rendered into `pending` and written in batches. For a stream or a bundle, `writer`
 * encodes the events, and write_chunk() passes each chunk to the file or to the packer.
 *
 * While a command runs, NAME.partial (partial.h) normally gets a copy of each chunk. A caller that holds
 * events back until the run has ended passes them to output_preview() as they happen instead. NAME.partial
 * then has a writer of its own, `preview_writer`. The same events arrive at the sink later, up to the `end`
 * event, and are not written to NAME.partial a second time.
 */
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
    bool has_path;
    char *name;           /* the path, or "standard output" */
    char *deferred_error; /* from a call that could not return it; the next one that can does so */

    /* Any format but a bundle. */
    int fd;
    bool compressed;
    struct buf pending; /* bytes that have not been written to `fd` yet */

    /* A stream or a bundle. */
    struct writer *writer;
    bool stream_copied; /* output_copy_stream() supplied the chunks, so `writer` has nothing to finish */

    /* A bundle. */
    struct packer *packer;
    int stream_member;
    struct claim_text claims;
    const struct key *key;

    /* An output that is written while a command runs. */
    void (*warn)(const char *message);
    struct tamper_check *tamper_check;
    struct partial *partial;
    struct writer *preview_writer;
    bool run_began;         /* there is something worth keeping */
    bool already_previewed; /* the events that now reach the sink have been through output_preview() */
};

static int write_pending(struct output *output)
{
    if (output->tamper_check)
        tamper_check_add(output->tamper_check, buf_bytes(&output->pending));
    int result = fd_write(output->fd, output->pending.data, output->pending.size);
    output->pending.size = 0;
    return result < 0 ? fail_errno("cannot write %s", output->name) : 0;
}

static int write_chunk(void *context, struct bytes chunk)
{
    struct output *output = context;
    if (output->partial && !output->preview_writer)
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

static int encode_event(struct writer *writer, const struct event *event)
{
    struct sink *sink = writer_sink(writer);
    return sink->take(sink, event);
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct output *output = CONTAINER_OF(sink, struct output, sink);
    if (output->deferred_error)
        return fail("%s", output->deferred_error);

    /* ks-watch has no `run` event. Its recording begins with the first `pulse`. */
    if (event->type == EVENT_RUN || (output->partial && event->type == EVENT_PULSE))
        output->run_began = true;

    if (output->preview_writer && !output->already_previewed)
        encode_event(output->preview_writer, event);
    if (event->type == EVENT_END)
        output->already_previewed = false;

    if (output->writer)
        return encode_event(output->writer, event);
    if (output->format == FORMAT_JSON)
        render_json(&output->pending, event);
    else
        render_text(&output->pending, event);
    return output->pending.size >= TEXT_BATCH ? write_pending(output) : 0;
}

struct output *output_open(const char *path, enum format format)
{
    AUTO(output) struct output *output = NEW(struct output);
    output->sink.take = take_event;
    output->format = format;
    output->name = xstrdup(path ? path : "standard output");
    output->has_path = path != NULL;
    output->fd = path ? -1 : STDOUT_FILENO;
    output->compressed = path && ends_with(path, ".zst");

    if (format == FORMAT_BUNDLE) {
        output->packer = packer_open(path);
        if (!output->packer)
            return NULL;
        output->stream_member = packer_add(output->packer, "events.kse", ROLE_STREAM);
    } else if (path) {
        output->fd = file_create(path);
        if (output->fd < 0)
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
    const char *no_color = getenv("NO_COLOR") ?: "";
    const char *terminal = getenv("TERM") ?: "";
    return isatty(output->fd) && !*no_color && !streq(terminal, "dumb");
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
    output->stream_copied = true;
    output->run_began = true;
    return write_chunk(output, stream);
}

int output_flush(struct output *output)
{
    if (output->deferred_error)
        return fail("%s", output->deferred_error);
    if (output->preview_writer)
        writer_flush(output->preview_writer);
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
    for (struct bytes piece; source_next_piece(contents, &piece);)
        if (packer_write(output->packer, member, piece) < 0)
            return -1;
    return 0;
}

void output_sign(struct output *output, const struct key *key)
{
    output->key = key;
}

void output_detect_tampering(struct output *output, void (*warn)(const char *message))
{
    output->warn = warn;
    /* If standard error is the same file, messages land between our chunks and would look like tampering. */
    if (output->format == FORMAT_EVENTS && !fd_same_file(output->fd, STDERR_FILENO))
        output->tamper_check = tamper_check_new(output->fd);
}

int output_keep_partial(struct output *output, bool delayed)
{
    bool needed = output->packer || (delayed && output->tamper_check);
    if (!needed || !output->has_path)
        return 0;

    AUTO(partial) struct partial *partial = partial_open(output->name);
    /* A bundle appears only at the end. Until then, an older one would pass for the result of this run. */
    if (!partial || (output->packer && partial_supersede(partial) < 0))
        return -1;

    output->partial = TAKE(partial);
    if (delayed)
        output->preview_writer = writer_new(partial_write, output->partial);
    return 0;
}

void output_preview(struct output *output, const struct event *event)
{
    if (!output->preview_writer)
        return;
    output->run_began = true;
    output->already_previewed = true;
    encode_event(output->preview_writer, event);
}

static int take_event_leniently(struct sink *sink, const struct event *event)
{
    struct output *output = CONTAINER_OF(sink, struct output, lenient_sink);
    if (!output->deferred_error && take_event(&output->sink, event) < 0)
        output->deferred_error = xstrdup(error_message());
    return 0;
}

struct sink *output_lenient_sink(struct output *output)
{
    output->lenient_sink.take = take_event_leniently;
    return &output->lenient_sink;
}

static void flush_when_idle(void *context)
{
    struct output *output = context;
    /* Nobody can read a bundle before it is finished, so only its NAME.partial gains from a flush. */
    bool readable_now = !output->packer || output->partial;
    if (readable_now && !output->deferred_error && output_flush(output) < 0)
        output->deferred_error = xstrdup(error_message());
}

struct idle_hook output_idle_hook(struct output *output)
{
    return (struct idle_hook){flush_when_idle, output};
}

static int copy_attachment(void *context, const struct member *member, struct source *contents)
{
    return output_attach(context, member->name, contents);
}

void output_follow(struct output *output, struct input *input)
{
    *input_hooks(input) = (struct input_hooks){
        .idle = output_idle_hook(output), .attachment = copy_attachment, .context = output};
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

/*
 * Checks that the output's path still leads to `fd`, whose real path is `actual`. It does not if the command
 * has moved the directory. That is an error if another file is at the path, and a warning if none is.
 */
static int check_path(const struct output *output, int fd, const char *actual)
{
    if (!output->warn || !output->has_path || !output->run_began || !actual)
        return 0;

    AUTO_CLOSE int at_path = open(output->name, O_PATH | O_CLOEXEC);
    if (fd_same_file(at_path, fd))
        return 0;

    error_set(0, "the path %s was changed during the run; the evidence is in %s", output->name, actual);
    if (at_path >= 0)
        return -1;
    output->warn(error_message());
    return 0;
}

static int check_for_tampering(struct output *output)
{
    if (!output->tamper_check || !output->run_began)
        return 0;
    if (tamper_check_finish(output->tamper_check) < 0)
        return fail_in("%s", output->name);

    AUTO_FREE char *actual = fd_path(output->fd);
    return check_path(output, output->fd, actual);
}

static void commit_partial(struct output *output)
{
    if (output->partial)
        partial_commit(output->partial);
    partial_free(TAKE(output->partial));
    writer_free(TAKE(output->preview_writer));
}

static int write_remainder(struct output *output)
{
    if (output_flush(output) < 0)
        return -1;
    if (output->writer && !output->stream_copied && writer_finish(output->writer) < 0)
        return -1;
    return output->packer ? finish_bundle(output) : 0;
}

static int check_bundle_path(const struct output *output)
{
    const struct atomic_file *file = packer_file(output->packer);
    if (!file)
        return 0;

    AUTO_FREE char *actual = held_path_locate(file->path);
    return check_path(output, file->fd, actual);
}

int output_finish(struct output *output)
{
    if (write_remainder(output) < 0) {
        if (output->partial && output->run_began)
            error_set(0, "%s; what could be kept is in %s" PARTIAL_SUFFIX, error_message(), output->name);
        return -1;
    }
    commit_partial(output);

    if (output->packer)
        return check_bundle_path(output);
    if (check_for_tampering(output) < 0)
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
    if (output->partial && !output->run_began)
        partial_revert(output->partial);
    partial_free(output->partial);
    tamper_check_free(output->tamper_check);
    writer_free(output->preview_writer);
    writer_free(output->writer);
    packer_free(output->packer);
    claim_text_cleanup(&output->claims);
    buf_cleanup(&output->pending);
    free(output->deferred_error);
    free(output->name);
    free(output);
}
