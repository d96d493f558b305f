#include "report/findings/label.h"

#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

/* A longer path is shown by its last component. */
#define LONGEST_PATH 40
#define SHOWN_SCRIPT_FRAMES 4
#define TELLING_ARGUMENTS 2

static const char *const source_suffixes[] = {".c",  ".cc", ".cpp", ".cxx", ".m",  ".rs", ".go", ".java",
                                              ".kt", ".py", ".js",  ".mjs", ".ts", ".rb", ".sh", ".S"};

static bool is_source(const char *argument)
{
    for (size_t i = 0; i < LENGTH(source_suffixes); i++)
        if (*argument != '-' && ends_with(argument, source_suffixes[i]) && !strchr(argument, ' ') &&
            !streq(argument, source_suffixes[i]))
            return true;
    return false;
}

static const char *option_value(struct bytes argv, const char *option)
{
    const char *previous = "";

    list_each(argument, argv) {
        if (streq(previous, option))
            return argument;
        previous = argument;
    }
    return NULL;
}

static void add_argument(struct buf *out, const char *argument, const char *directory)
{
    const char *shown = *argument == '/' ? path_shorten(argument, directory) : argument;

    if (strlen(shown) > LONGEST_PATH && !strchr(shown, ' ') && *path_basename(shown))
        shown = path_basename(shown);
    buf_char(out, ' ');
    text_word(out, shown);
}

/* Returns whether it found any. */
static bool add_telling_arguments(struct buf *out, struct bytes arguments, const char *directory)
{
    const char *crate = option_value(arguments, "--crate-name");
    const char *output = option_value(arguments, "-o");
    const char *dump_name = option_value(arguments, "-dumpbase"); /* gcc's, which looks like a source */
    size_t start = out->size, count = 0;

    /* A subcommand, as in `go build`, comes first. */
    if (*arguments.data != '-' && !is_source(arguments.data))
        add_argument(out, arguments.data, directory);
    buf_puts(out, " ...");

    if (crate) {
        add_argument(out, crate, directory);
        count++;
    }
    list_each(argument, arguments) {
        if (count < TELLING_ARGUMENTS && is_source(argument) && argument != dump_name) {
            add_argument(out, argument, directory);
            count++;
        }
    }
    if (!count && output) {
        buf_puts(out, " -o");
        add_argument(out, output, directory);
        count++;
    }

    if (!count)
        out->size = start;
    return count > 0;
}

static void add_arguments(struct buf *out, const struct process *process, const char *directory)
{
    struct bytes argv = process->exec->exec.argv;
    size_t program_size = argv.size ? strlen(argv.data) + 1 : 0, start = out->size;
    if (program_size >= argv.size)
        return;

    struct bytes arguments = {argv.data + program_size, argv.size - program_size};
    list_each(argument, arguments)
        if (out->size <= LABEL_SIZE)
            add_argument(out, argument, directory);
    if (out->size <= LABEL_SIZE)
        return;

    AUTO(buf) struct buf telling = {0};
    if (add_telling_arguments(&telling, arguments, directory)) {
        out->size = start;
        buf_add(out, telling.data, telling.size);
    }
}

void describe_program(struct buf *out, const struct process *process)
{
    if (*process_program(process))
        text_word(out, process_program(process));
    else
        buf_printf(out, "process %u", process->pid);
}

struct label process_label(const struct model *model, const struct process *process)
{
    AUTO(buf) struct buf text = {0};
    struct label label;

    describe_program(&text, process);
    if (process->exec)
        add_arguments(&text, process, model_directory(model));

    struct bytes kept = utf8_prefix(buf_bytes(&text), LABEL_SIZE);
    bool forked = process->exec && process->exec->pid != process->pid;
    snprintf(label.text, sizeof(label.text), "%.*s%s%s", (int)kept.size, kept.data,
             kept.size < text.size ? "..." : "", forked ? " (forked)" : "");
    return label;
}

void describe_activity(struct buf *out, const struct model *model, enum wait_kind kind, const char *object)
{
    static const struct {
        const char *alone, *before_object;
    } phrases[] = {
        [WAIT_KIND_NONE] = {.alone = "ran on a CPU"},
        [WAIT_KIND_CHILD] = {.alone = "waited for a child"},
        [WAIT_KIND_PIPE] = {.alone = "waited for a pipe", .before_object = "waited for the pipe"},
        [WAIT_KIND_PEER] = {.alone = "waited for a socket", .before_object = "waited for"},
        [WAIT_KIND_CLIENT] = {.alone = "waited for a client", .before_object = "waited for a client on"},
        [WAIT_KIND_LOCK] = {.alone = "waited for a lock", .before_object = "waited for the lock on"},
        [WAIT_KIND_SLEEP] = {.alone = "slept"},
        [WAIT_KIND_TERMINAL] = {.alone = "waited for the terminal"},
        [WAIT_KIND_DISK] = {.alone = "waited for a disk", .before_object = "waited for the disk with"},
        [WAIT_KIND_THREAD] = {.alone = "waited on a futex"},
        [WAIT_KIND_SIGNAL] = {.alone = "waited for a signal"},
        [WAIT_KIND_STOPPED] = {.alone = "was stopped"},
        [WAIT_KIND_OTHER] = {.alone = "was blocked", .before_object = "waited for"},
    };

    if ((size_t)kind >= LENGTH(phrases) || !phrases[kind].alone)
        kind = WAIT_KIND_OTHER;
    if (*object && phrases[kind].before_object && !path_is_pipe(object))
        buf_printf(out, "%s %s", phrases[kind].before_object, path_shorten(object, model_directory(model)));
    else
        buf_puts(out, phrases[kind].alone);
}

void describe_ending(struct buf *out, const struct process *process)
{
    const struct exit_fields *exit = &process->exit->exit;

    if (exit->signal)
        buf_printf(out, "was killed by %s", show_signal(exit->signal).text);
    else
        buf_printf(out, "exited with status %s", show_count(exit->status).text);
}

/* A native frame's location ends in +OFFSET, and a Python frame's in :LINE. */
static bool is_source_line(const char *location)
{
    const char *colon = strrchr(location, ':');
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
}

void describe_script_frames(struct buf *out, const struct model *model, const struct crash_fields *crash)
{
    struct bytes locations = crash->locations;
    size_t count = 0;

    list_each(function, crash->stack) {
        const char *location = list_shift(&locations);
        if (!is_source_line(location))
            continue;
        if (count == SHOWN_SCRIPT_FRAMES) {
            buf_puts(out, " < ...");
            return;
        }
        buf_printf(out, "%s%s (%s)", count++ ? " < " : "in the script at ", function,
                   path_shorten(location, model_directory(model)));
    }
}
