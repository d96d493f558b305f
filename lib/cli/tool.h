/* The conventions that every tool's main shares: exit codes, -o and --format, and how a filter is wired. */
#pragma once

#include "base/error.h"
#include "cli/options.h"
#include "evidence/bundle/output.h"

enum exit_code {
    EXIT_FINE = 0,
    EXIT_FAILED = 1, /* a claim failed, or runs differ */
    EXIT_TROUBLE = 2,
    EXIT_UNDECIDED = 3, /* the evidence is damaged or cannot decide */
};

struct output_options {
    const char *path, *format;
};

#define OUTPUT_OPTIONS(options, formats) \
    {"output",        'o',    OPTION_TEXT, \
     &(options).path, "FILE", "write to FILE; a name ending in .ksb makes a bundle"}, \
    { \
        "format", 0, OPTION_TEXT, &(options).format, "FORMAT", formats \
    }

/* Whether --format named this one. */
bool tool_wants(const struct output_options *options, const char *format);
/*
 * Opens the output that the options ask for, refusing to write over one of `inputs` (which may be NULL).
 * `own_formats` are the tool's other formats, separated by spaces; for those the output takes plain text.
 */
struct output *tool_open_output(const struct output_options *options, enum format usual,
                                const char *own_formats, const strings *inputs);

/* A tool that reads evidence and writes something. */
struct filter_io {
    struct input *input;
    struct output *output;
};

int filter_io_open(struct filter_io *io, const strings *operands, const struct output_options *options,
                   enum format usual, const char *own_formats);
/* For a tool that has opened `io->output` itself. */
int filter_io_open_input(struct filter_io *io, const strings *operands);
/* Where to pass the input on to: the output if it holds events, otherwise NULL. */
struct sink *filter_io_passthrough(struct filter_io *io);
/* Finishes the output, reports damage, and returns the exit code given the tool's own. */
int filter_io_finish(struct filter_io *io, enum exit_code code);
void filter_io_cleanup(struct filter_io *io);

/* Prints the library's error and returns EXIT_TROUBLE. */
int tool_trouble(void);
/* For what was printed through stdio: `code`, or trouble if it could not be written. */
int tool_finish_printing(enum exit_code code);
/* Prints what is wrong with the input, and returns the first exit code that applies. */
int tool_report_damage(const struct input *input, enum exit_code code);
