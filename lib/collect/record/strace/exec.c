/* Handles execve and execveat, and works out the arguments that the new program gets. */
#include "collect/record/strace/handlers.h"

#include <linux/sched.h>
#include <unistd.h>

#include "base/file.h"

#define SHEBANG_LIMIT 256 /* the kernel's BINPRM_BUF_SIZE */

/* Returns the number of the argument that is the program's path. The next one is argv. */
static size_t path_argument(const struct call_text *text)
{
    return streq(text->name, "execveat") ? ARG2 : ARG1;
}

bool read_exec_arguments(const struct call_text *text, struct buf *list)
{
    const char *path = text->arguments[path_argument(text)];
    const char *item = text->arguments[path_argument(text) + 1];
    if (*item != '[')
        return syntax_is_null(item);

    while (syntax_next_item(&item)) {
        size_t start = list->size;
        if (syntax_string(item, list) == STRING_WHOLE) {
            buf_char(list, '\0');
            continue;
        }

        /* Part of a word could match a pattern that the whole word does not, so it is dropped. */
        list->size = start;
        if (start)
            return false;

        /* The path stands in for argv[0]. If that was only cut short, the others may still be whole. */
        if (syntax_string(path, list) != STRING_NONE)
            buf_char(list, '\0');
        if (*item != '"')
            return false;
    }
    return true;
}

/* A program can be started under any name, so its path may stand in for argv[0] only if the log shows at
 * least the start of that. */
static bool shows_first_argument(const struct call_text *text)
{
    const char *argv = text->arguments[path_argument(text) + 1];
    return starts_with(argv, "[\"") && !starts_with(argv, "[\"\"...");
}

/* Appends the words that the kernel takes from a script's #! line. Returns false if the file has none. */
static bool read_shebang(const char *path, struct buf *list)
{
    char line[SHEBANG_LIMIT + 1] = {0};
    AUTO_CLOSE int fd = file_open_regular(path, &(struct stat){0});
    if (fd < 0 || fd_read_at(fd, line, SHEBANG_LIMIT, 0) < 0 || !starts_with(line, "#!"))
        return false;

    size_t end = strcspn(line, "\n");
    while (line[end - 1] == ' ' || line[end - 1] == '\t')
        end--;
    line[end] = '\0';

    /* All that follows the first word is a single argument. */
    char *rest = line + strlen("#!");
    rest += strspn(rest, " \t");
    buf_item(list, strsep(&rest, " \t"));
    if (rest)
        buf_item(list, rest + strspn(rest, " \t"));
    return true;
}

/* Appends the variables that the log shows whole, each ending in a NUL. Returns false if there are others. */
static bool read_environment(const struct call_text *text, struct buf *list)
{
    const char *item = text->arguments[path_argument(text) + 2];
    bool whole = true;
    if (*item != '[')
        return syntax_is_null(item);

    while (syntax_next_item(&item)) {
        size_t start = list->size;
        if (syntax_string(item, list) == STRING_WHOLE) {
            buf_char(list, '\0');
        } else {
            list->size = start;
            whole = false;
        }
    }
    return whole;
}

/*
 * Returns NULL if the working directory is not known. An imported log may have had its calls of chdir
 * filtered out, so there it is known only after one that the log does show.
 */
static const char *working_directory(struct step *step)
{
    const struct description *directory = step_description(step, "AT_FDCWD");

    if (directory->object.path_unknown || (tracker_is_offline(step->tracker) && !directory->confirmed))
        return NULL;
    return directory->object.path;
}

static void report_exec(struct step *step)
{
    struct call *call = &step->call;
    const char *requested = call->operands[0].text;
    struct resolved_path program = tracker_resolve(step->tracker, call, 0, PATH_FOLLOW | PATH_STAT);
    AUTO_FREE char *path = xstrdup(program.path);

    AUTO(buf) struct buf given = {0};
    bool whole = read_exec_arguments(step->text, &given);
    if (!whole && !shows_first_argument(step->text)) {
        report_undecoded(step, ASPECT_COMMANDS, "arguments");
        given.size = 0;
        buf_item(&given, requested ?: path);
    }

    /* For a script, the kernel replaces argv[0] by the words of the #! line and the script's path. */
    AUTO(buf) struct buf arguments = {0};
    bool scripted = !tracker_is_offline(step->tracker) && requested && read_shebang(path, &arguments);
    size_t replaced = scripted && given.size ? strlen(given.data) + 1 : 0;
    if (scripted)
        buf_item(&arguments, requested);
    buf_add(&arguments, buf_text(&given) + replaced, given.size - replaced);
    buf_text(&arguments);

    call->operands[1].object = (struct file_object){
        .path = path,
        .kind = "file",
        .device = program.device,
        .inode = program.inode,
    };
    AUTO(buf) struct buf environment = {0};
    bool environment_cut =
        step->interpreter->wants_environment && !read_environment(step->text, &environment);

    struct exec exec = {
        .arguments = buf_bytes(&arguments),
        .parent = step->task->parent,
        .scripted = scripted,
        .cut = !whole,
        .directory = working_directory(step),
        .environment = buf_bytes(&environment),
        .environment_cut = environment_cut,
    };
    tracker_exec(step->tracker, call, &exec);

    /* The kernel ignores the set-user-id bit of a script. A tracer that is root withholds nothing. */
    if (!scripted && (tracker_is_offline(step->tracker) || geteuid() != 0))
        tracker_check_privileges(step->tracker, call, path);
}

void handle_exec(struct step *step)
{
    step_load_operands(step);
    bool path_shown = !report_undecoded_paths(step, ASPECT_COMMANDS | ASPECT_READS);

    if (step->call.result < 0) {
        if (path_shown)
            tracker_call(step->tracker, &step->call);
        return;
    }
    if (path_shown)
        report_exec(step);

    tasks_unshare(step->tasks, step->task, CLONE_FILES);
    fd_table_close(step->tasks, step->task->files, 0, UINT32_MAX, CLOSE_MARKED);
    step->task->heap_start = 0;
}
