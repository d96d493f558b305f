/* Chooses and opens a tool's output, connects it to the input, and reports errors and damage. */
#include "cli/tool.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rights.h"
#include "evidence/pack/pack.h"

bool tool_wants(const struct output_options *options, const char *format)
{
    return options->format && strcasecmp(options->format, format) == 0;
}

static bool has_word(const char *words, const char *word)
{
    AUTO_FREE char *padded_words = xprintf(" %s ", words);
    AUTO_FREE char *padded_word = xprintf(" %s ", word);
    return *word && !strchr(word, ' ') && strcasestr(padded_words, padded_word);
}

/* The format when --format is not given. `path` is NULL for standard output. */
static enum format implied_format(const char *path, enum format default_format)
{
    if (path && default_format == FORMAT_TEXT && (ends_with(path, ".kse") || ends_with(path, ".kse.zst")))
        return FORMAT_EVENTS;
    if (!path && default_format == FORMAT_EVENTS && isatty(STDOUT_FILENO))
        return FORMAT_TEXT;
    return default_format;
}

const char *tool_output_path(const struct output_options *options)
{
    return options->path && !streq(options->path, "-") ? options->path : NULL;
}

enum format tool_format(const struct output_options *options, enum format default_format,
                        const char *extra_formats)
{
    const char *path = tool_output_path(options);
    if (path && ends_with(path, ".ksb")) {
        if (options->format && !tool_wants(options, "events"))
            usage_error("%s would be a bundle, which holds events, not %s", path, options->format);
        return FORMAT_BUNDLE;
    }

    if (!options->format)
        return implied_format(path, default_format);
    if (tool_wants(options, "events"))
        return FORMAT_EVENTS;
    if (tool_wants(options, "json"))
        return FORMAT_JSON;
    if (!tool_wants(options, "text") && !has_word(extra_formats, options->format))
        usage_error("there is no format '%s'; the choices are: events text json %s", options->format,
                    extra_formats);
    return FORMAT_TEXT;
}

/* Whether the operand `input`, which may be "-", is the file `target`. */
static bool is_same_file(const char *input, const struct stat *target)
{
    struct stat status;
    int result = streq(input, "-") ? fstat(STDIN_FILENO, &status) : stat(input, &status);
    return result == 0 && status.st_dev == target->st_dev && status.st_ino == target->st_ino;
}

static bool is_an_input(const char *path, const strings *inputs)
{
    struct stat target;
    if (!inputs || stat(path, &target) < 0 || !S_ISREG(target.st_mode))
        return false;
    if (!inputs->count)
        return is_same_file("-", &target);

    vec_each(input, inputs)
        if (is_same_file(*input, &target))
            return true;
    return false;
}

void tool_check_not_input(const char *path, const strings *inputs)
{
    if (is_an_input(path, inputs))
        usage_error("%s is also an input; write to another file", path);
}

static bool reads_a_pipe(const strings *operands)
{
    if (operands->count && !strings_contain(operands, "-"))
        return false;

    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

struct output *tool_open_output(const struct output_options *options, enum format default_format,
                                const char *extra_formats, const strings *inputs)
{
    const char *path = tool_output_path(options);
    enum format format = tool_format(options, default_format, extra_formats);
    if ((format == FORMAT_EVENTS || format == FORMAT_BUNDLE) && !path && isatty(STDOUT_FILENO))
        usage_error("events are binary and standard output is a terminal; use -o FILE or a pipe");
    /* A bundle replaces its input only when it is complete. */
    if (path && format != FORMAT_BUNDLE)
        tool_check_not_input(path, inputs);

    struct output *output = output_open(path, format);
    /* A recorded command may be running at the other end of the pipe. */
    if (output && inputs && reads_a_pipe(inputs))
        output_detect_tampering(output, notice_text);
    return output;
}

static int copy_unless_of_pack(void *output, const struct member *member, struct source *contents)
{
    static bool has_said_so;
    if (!pack_has_member(member->name))
        return output_attach(output, member->name, contents);

    if (!has_said_so && output_format(output) == FORMAT_BUNDLE)
        notice("a pack does not go with merged or filtered events, so the new bundle cannot be replayed");
    has_said_so = true;
    return 0;
}

void filter_io_drop_pack(struct filter_io *io)
{
    input_hooks(io->input)->attachment = copy_unless_of_pack;
    input_hooks(io->input)->context = io->output;
}

static void follow_input(struct filter_io *io, const strings *operands)
{
    output_follow(io->output, io->input);
    if (operands->count > 1)
        filter_io_drop_pack(io);
}

int filter_io_open_input(struct filter_io *io, const strings *operands)
{
    if (reads_a_pipe(operands))
        source_outlast_interrupt();

    io->input = input_open(operands);
    if (!io->input)
        return -1;
    if (!io->output)
        return 0;
    follow_input(io, operands);

    /* At the end of a pipeline the bundle may be of a run that is still going on. */
    return reads_a_pipe(operands) ? output_keep_partial(io->output, false) : 0;
}

/* The input is opened first, so that a mistyped operand does not truncate an existing output file. */
int filter_io_open(struct filter_io *io, const strings *operands, const struct output_options *options,
                   enum format default_format, const char *extra_formats)
{
    if (filter_io_open_input(io, operands) < 0)
        return -1;

    io->output = tool_open_output(options, default_format, extra_formats, operands);
    if (!io->output)
        return -1;
    follow_input(io, operands);
    return 0;
}

struct sink *filter_io_passthrough(struct filter_io *io)
{
    return output_is_evidence(io->output) ? output_sink(io->output) : NULL;
}

int filter_io_finish(struct filter_io *io, enum exit_code code)
{
    if (output_finish(io->output) < 0)
        return tool_trouble();
    return io->input ? tool_report_damage(io->input, code) : (int)code;
}

void filter_io_cleanup(struct filter_io *io)
{
    input_free(io->input);
    output_free(io->output);
}

int tool_trouble(void)
{
    notice("%s", error_message());
    if (rights_are_split() && ends_with(error_message(), strerror(EACCES)))
        notice(
            "under sudo, files are opened with the caller's rights; for root's, use: sudo env -u SUDO_UID");
    return EXIT_TROUBLE;
}

int tool_finish_printing(enum exit_code code)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    error_set(errno, "cannot write to standard output");
    return tool_trouble();
}

int tool_report_damage(const struct input *input, enum exit_code code)
{
    vec_each(reason, input_damage(input))
        notice("%s", *reason);
    return code == EXIT_FINE && input_damage(input)->count ? EXIT_UNDECIDED : (int)code;
}
