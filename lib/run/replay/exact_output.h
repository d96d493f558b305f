/* Digests of all that a run printed. ks-diff compares only the start of that, and only its visible text. */
#pragma once

#include "base/digest.h"
#include "judge/model/lines.h"

struct exact_stream {
    struct hasher *hasher;
    struct digest digest; /* of every byte */
    uint64_t size;
    bool is_joined; /* it is both standard output and standard error */
    bool lacks_last_newline;

    /* These are sums over the lines, so the order of those does not matter. */
    uint64_t line_sum;    /* of their digests */
    uint64_t control_sum; /* of the digests of their carriage returns and terminal sequences */
};

/* Zero it to begin. */
struct exact_output {
    struct lines splitter;
    struct exact_stream streams[LINE_CHANNEL_COUNT];
};

void exact_output_observe(struct exact_output *output, const struct event *event);
void exact_output_finish(struct exact_output *output);
/* The name that ks-diff has for the stream. */
const char *exact_output_name(const struct exact_output *output, enum line_channel channel);
bool exact_streams_are_identical(const struct exact_stream *left, const struct exact_stream *right);
/* Whether they have the very same lines, in any order. */
bool exact_streams_have_same_lines(const struct exact_stream *left, const struct exact_stream *right);
/* Whether they agree in the bytes that ks-diff strips from lines. */
bool exact_streams_have_same_controls(const struct exact_stream *left, const struct exact_stream *right);
void exact_output_cleanup(struct exact_output *output);
