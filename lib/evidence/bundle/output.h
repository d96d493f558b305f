/* Where a tool's results go: a stream, a bundle, text or JSON Lines, in a file or on standard output. */
#pragma once

#include "evidence/bundle/input.h"
#include "evidence/bundle/signature.h"

enum format {
    FORMAT_EVENTS,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_BUNDLE,
};

struct output;

/* A NULL path is standard output. A stream whose name ends in .zst is compressed. */
struct output *output_open(const char *path, enum format format);
enum format output_format(const struct output *output);
/* Whether it holds evidence that other tools can read. */
bool output_is_evidence(const struct output *output);
bool output_is_stdout(const struct output *output);
bool output_is_terminal(const struct output *output);
/* Whether it goes to a terminal whose user has not set NO_COLOR. */
bool output_has_colour(const struct output *output);
struct sink *output_sink(struct output *output);
/* Writes a tool's own text or data, where the output is not evidence. */
int output_write(struct output *output, struct bytes data);
/* A chunk_consumer that writes an already encoded stream to the output `context`. Use it or the sink, not
 * both. */
int output_copy_stream(void *context, struct bytes stream);
int output_flush(struct output *output);

/* Only a bundle keeps these; other outputs ignore them. Later claims replace earlier ones. */
void output_set_claims(struct output *output, const struct claim_text *claims);
int output_attach(struct output *output, const char *name, struct source *contents);
/* Attaches a file, or every file below a directory, as attachments/NAME. */
int output_attach_path(struct output *output, const char *path);
/* Borrows the key until the output is finished. */
void output_sign(struct output *output, const struct key *key);

/*
 * For evidence that is written while a command runs. It makes output_finish() fail if the command has changed
 * or replaced the file. Call it before anything is written.
 */
void output_detect_tampering(struct output *output, void (*warn)(const char *message));
/*
 * Keeps the stream so far beside an output that would otherwise be lost to a kill -9; see
 * evidence/bundle/partial.h. With `delayed`, the run's events will reach the sink only after its end, and
 * output_preview() gets them as they happen. Call it after output_detect_tampering().
 */
int output_keep_partial(struct output *output, bool delayed);
void output_preview(struct output *output, const struct event *event);
/* A sink that never fails. Its first failure is returned by output_finish(). */
struct sink *output_lenient_sink(struct output *output);

/* A hook that flushes the output. If that fails, the next write or flush returns the error. */
struct idle_hook output_idle_hook(struct output *output);
/* Flushes the output whenever `input` is idle, and copies the input's claims and attachments to it. */
void output_follow(struct output *output, struct input *input);
/* Completes the output. Without this, a reader reports a stream as cut short, and a bundle never appears. */
int output_finish(struct output *output);
void output_free(struct output *output);
DEFINE_CLEANUP(output)
