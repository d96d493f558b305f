#include "cli/tool.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rights.h"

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

static enum format choose_format(const struct output_options *options, const char *path, enum format usual,
                                 const char *own_formats)
{
    bool wants_events = tool_wants(options, "events");
    if (path && ends_with(path, ".ksb")) {
        if (options->format && !wants_events)
            usage_error("%s would be a bundle, which holds events, not %s", path, options->format);
        return FORMAT_BUNDLE;
    }
    if (!options->format) {
        if (path && usual == FORMAT_TEXT && (ends_with(path, ".kse") || ends_with(path, ".kse.zst")))
            return FORMAT_EVENTS;
        return usual == FORMAT_EVENTS && !path && isatty(STDOUT_FILENO) ? FORMAT_TEXT : usual;
    }
    if (wants_events || tool_wants(options, "json"))
        return wants_events ? FORMAT_EVENTS : FORMAT_JSON;
    if (!tool_wants(options, "text") && !has_word(own_formats, options->format))
        usage_error("there is no format '%s'; the choices are: events text json %s", options->format,
                    own_formats);
    return FORMAT_TEXT;
}

static bool is_an_input(const char *path, const strings *inputs)
{
    struct stat target, status;
    if (!inputs || stat(path, &target) < 0 || !S_ISREG(target.st_mode))
        return false;
    for (size_t i = 0; i < MAX(inputs->count, 1); i++) {
        bool standard = !inputs->count || streq(inputs->at[i], "-");
        if ((standard ? fstat(STDIN_FILENO, &status) : stat(inputs->at[i], &status)) == 0 &&
            status.st_dev == target.st_dev && status.st_ino == target.st_ino)
            return true;
    }
    return false;
}

static bool reads_a_pipe(const strings *operands)
{
    struct stat status;
    return (!operands->count || strings_contain(operands, "-")) && fstat(STDIN_FILENO, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

struct output *tool_open_output(const struct output_options *options, enum format usual,
                                const char *own_formats, const strings *inputs)
{
    const char *path = options->path && !streq(options->path, "-") ? options->path : NULL;
    enum format format = choose_format(options, path, usual, own_formats);
    if ((format == FORMAT_EVENTS || format == FORMAT_BUNDLE) && !path && isatty(STDOUT_FILENO))
        usage_error("events are binary and standard output is a terminal; use -o FILE or a pipe");
    /* A bundle replaces its input only when it is complete. */
    if (path && format != FORMAT_BUNDLE && is_an_input(path, inputs))
        usage_error("%s is also an input; write to another file", path);

    struct output *output = output_open(path, format);
    /* A recorded command may be running at the other end. */
    if (output && inputs && reads_a_pipe(inputs))
        output_detect_tampering(output, notice_text);
    return output;
}

int filter_io_open_input(struct filter_io *io, const strings *operands)
{
    if (reads_a_pipe(operands))
        source_outlast_interrupt();
    io->input = input_open(operands);
    if (io->input && io->output)
        output_follow(io->output, io->input);
    if (!io->input)
        return -1;

    /* At the end of a pipeline the bundle may be of a run that is still going on. */
    return io->output && reads_a_pipe(operands) ? output_keep_partial(io->output, false) : 0;
}

/* The input comes first, so that a mistyped operand does not cost an existing output file. */
int filter_io_open(struct filter_io *io, const strings *operands, const struct output_options *options,
                   enum format usual, const char *own_formats)
{
    if (filter_io_open_input(io, operands) < 0 ||
        !(io->output = tool_open_output(options, usual, own_formats, operands)))
        return -1;
    output_follow(io->output, io->input);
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
