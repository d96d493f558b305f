/*
 * The conventions that every tool shares: -o and --format, how input is wired to output, and error reports.
 */
#pragma once

#include "base/error.h"
#include "cli/options.h"
#include "evidence/bundle/output.h"

struct output_options {
    const char *path, *format;
};

/* clang-format off */
#define OUTPUT_OPTIONS(options, formats) \
    {.name = "output", .letter = 'o', .kind = OPTION_TEXT, .value = &(options).path, .argument = "FILE", \
     .help = "write to FILE; a name ending in .ksb makes a bundle"}, \
    {.name = "format", .kind = OPTION_TEXT, .value = &(options).format, .argument = "FORMAT", .help = (formats)}
/* clang-format on */

/* Whether --format named this one. */
bool tool_wants(const struct output_options *options, const char *format);
/* The file that the options name, or NULL for standard output. */
const char *tool_output_path(const struct output_options *options);
/* The format that tool_open_output() would choose. It exits if the options ask for one that there is not. */
enum format tool_format(const struct output_options *options, enum format default_format,
                        const char *extra_formats);
/* Exits with a usage error if writing to `path` would destroy one of `inputs`. */
void tool_check_not_input(const char *path, const strings *inputs);
/*
 * Opens the output that the options ask for, refusing to write over one of `inputs` (which may be NULL).
 * `extra_formats` are the tool's formats besides events, text and json, separated by spaces. For those the
 * output has FORMAT_TEXT, and the tool writes to it with output_write().
 */
struct output *tool_open_output(const struct output_options *options, enum format default_format,
                                const char *extra_formats, const strings *inputs);

/* A tool that reads evidence and writes something. */
struct filter_io {
    struct input *input;
    struct output *output;
};

/* Opens both, as input_open() and tool_open_output() do. */
int filter_io_open(struct filter_io *io, const strings *operands, const struct output_options *options,
                   enum format default_format, const char *extra_formats);
/* For a tool that has opened `io->output` itself. */
int filter_io_open_input(struct filter_io *io, const strings *operands);
/* Keeps the input's pack out of the output, whose events will not be those of the packed run. */
void filter_io_drop_pack(struct filter_io *io);
/* Where to pass the input on to: the output if it holds events, otherwise NULL. */
struct sink *filter_io_passthrough(struct filter_io *io);
/* Finishes the output and reports damage. Returns `code`, unless one of those calls for another exit code. */
int filter_io_finish(struct filter_io *io, enum exit_code code);
void filter_io_cleanup(struct filter_io *io);

/* Prints the library's error and returns EXIT_TROUBLE. */
int tool_trouble(void);
/* Flushes stdout. Returns `code`, or EXIT_TROUBLE if anything could not be written. */
int tool_finish_printing(enum exit_code code);
/*
 * Prints the damage in the input. Returns `code`, but EXIT_UNDECIDED in place of EXIT_FINE if there was any.
 */
int tool_report_damage(const struct input *input, enum exit_code code);
