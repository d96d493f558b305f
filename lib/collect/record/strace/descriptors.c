/* Handles the calls that make, copy and close descriptors, or change a position or a working directory. */
#include "collect/record/strace/handlers.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sched.h>

#include "collect/record/strace/places.h"

static void close_descriptor(struct step *step, uint32_t fd)
{
    const struct descriptor *descriptor = fd_table_get(step->task->files, fd);
    if (!descriptor)
        return;

    step->call.operands[0].object = descriptor->description->object;
    tracker_close(step->tracker, &step->call);
    fd_table_close(step->tasks, step->task->files, fd, fd, CLOSE_NOW);
}

void handle_close(struct step *step)
{
    close_descriptor(step, (uint32_t)step->call.values[ARG1]);
}

void handle_close_range(struct step *step)
{
    const struct call *call = &step->call;
    uint32_t first = (uint32_t)call->values[ARG1], last = (uint32_t)call->values[ARG2];
    uint64_t flags = call->values[ARG3];
    if (call->result < 0)
        return;

    if (flags & CLOSE_RANGE_UNSHARE)
        tasks_unshare(step->tasks, step->task, CLONE_FILES);
    fd_table_close(step->tasks, step->task->files, first, last,
                   flags & CLOSE_RANGE_CLOEXEC ? CLOSE_ON_EXEC : CLOSE_NOW);
    tracker_call(step->tracker, call);
}

/* Makes `fd` lead to the file of the call's first argument, and reports the call. */
static void copy_descriptor(struct step *step, uint32_t fd, bool cloexec)
{
    struct call *call = &step->call;
    struct description *description = step_description(step, step->text->arguments[1]);

    /* dup2 and dup3 close their target, unless it is the source. */
    if (call->syscall->rule.action == ACTION_REPLACE && fd != (uint32_t)call->values[ARG1])
        close_descriptor(step, fd);
    fd_table_set(step->tasks, step->task->files, fd, description, cloexec);

    call->operands[0].object = description->object;
    tracker_call(step->tracker, call);
}

void handle_dup(struct step *step)
{
    const struct call *call = &step->call;
    if (call->result >= 0)
        copy_descriptor(step, (uint32_t)call->result, call_flags(call) & O_CLOEXEC);
}

void handle_fcntl(struct step *step)
{
    const struct call *call = &step->call;
    uint64_t command = call->values[ARG2];
    if (call->result < 0)
        return;

    /* F_DUPFD is recognised by its text, because it is 0, and so is every name that constants.c lacks. */
    const char *command_text = step->text->arguments[2];
    if (command == F_DUPFD_CLOEXEC || streq(command_text, "F_DUPFD") || streq(command_text, "0"))
        copy_descriptor(step, (uint32_t)call->result, command == F_DUPFD_CLOEXEC);
    else if (command == F_SETFD)
        copy_descriptor(step, (uint32_t)call->values[ARG1], call->values[ARG3] & FD_CLOEXEC);
}

/* Whether the log alone says where a chdir or fchdir led, whatever directory the command started in. */
static bool confirms_directory(struct step *step)
{
    const char *path = step->call.operands[0].text;
    bool deleted;

    if (!path)
        return syntax_annotation(step->text->arguments[1], &step->interpreter->annotation, &deleted);
    return *path == '/' || step_description(step, "AT_FDCWD")->confirmed;
}

/* Handles chdir, fchdir and chroot. */
void handle_chdir(struct step *step)
{
    const char *name = step->text->name;
    if (step->call.result < 0) {
        if (streq(name, "chdir") && is_failed_lookup(step->call.result)) {
            step_load_operands(step);
            tracker_call(step->tracker, &step->call);
        }
        return;
    }

    /* No rule has their argument as an operand, since eBPF reads the new directory from the kernel. So borrow
     * the rule of a call that takes a path or a descriptor in the same way. */
    step->call.syscall = syscall_find(streq(name, "fchdir") ? "fchmod" : "chmod");
    step_load_operands(step);

    struct file_object directory = {.path = "unknown", .kind = "directory", .path_unknown = true};
    uint32_t mount_namespace = step->task->mount_namespace;
    AUTO(place) struct place place = {0};
    bool shown = !report_undecoded_paths(step, ASPECT_READS | ASPECT_CHANGES);
    if (shown && mount_namespace) {
        places_find_operand(step, 0, &place);
    } else if (shown) {
        struct resolved_path resolved =
            tracker_resolve(step->tracker, &step->call, 0, PATH_FOLLOW | PATH_RELIED_ON);
        bool may_be_elsewhere = step->call.operands[0].object.mount_namespace || !resolved.certain;
        directory.path = resolved.path;
        directory.path_unknown =
            *resolved.path != '/' || (step->interpreter->namespaces.changed && may_be_elsewhere);
    }

    struct description *description = tasks_describe(step->tasks, &directory);
    if (mount_namespace)
        places_assign(step, description, mount_namespace, &place);

    uint32_t slot = streq(name, "chroot") ? DIRECTORY_ROOT : DIRECTORY_WORKING;
    description->confirmed = confirms_directory(step);
    fd_table_set(step->tasks, step->task->directories, slot, description, false);
}

void handle_seek(struct step *step)
{
    const struct call *call = &step->call;
    if (call->result < 0)
        return;

    /* _llseek returns the position through a pointer, which strace prints as its third argument. */
    struct description *file = step_description(step, step->text->arguments[1]);
    file->position = streq(step->text->name, "_llseek") ? call->values[ARG3] : (uint64_t)call->result;
}

/* Whether the call asks for close-on-exec. Each call has a name of its own for that flag. */
static bool asks_for_cloexec(const struct step *step)
{
    const char *name = step->text->name;
    if ((starts_with(name, "socket") || streq(name, "pipe2")) && step->call.values[ARG2] & O_CLOEXEC)
        return true;

    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++)
        if (syntax_after(step->text->arguments[i], "_CLOEXEC"))
            return true;
    return false;
}

/* The arguments are as for step_add_descriptor(). */
static void add_created(struct step *step, const char *text, const char *fallback)
{
    const char *name = step->text->name;
    struct description *description = step_add_descriptor(step, text, fallback, asks_for_cloexec(step));

    if (starts_with(name, "socket") && description->object.endpoint) {
        description->endpoint = endpoint_of_type(step->call.values[ARG1], step->call.values[ARG2]);
        if (streq(name, "socketpair"))
            description->endpoint.peer_pid = (pid_t)step->task->pid;
    }
}

static void add_created_pair(struct step *step, const char *array, const char *fallback)
{
    for (const char *item = array; syntax_next_item(&item) && isdigit((uint8_t)*item);)
        add_created(step, item, fallback);
}

/* These are the calls, such as eventfd2 and memfd_create, whose descriptors get read or written. */
static bool makes_anonymous_file(const char *name)
{
    return ends_with(name, "fd") || ends_with(name, "fd2") || ends_with(name, "fd4") ||
           ends_with(name, "fd_create") || starts_with(name, "inotify_init");
}

/* With -y, an annotated result shows that any call returned a descriptor. But -Y annotates pids likewise. */
static bool returns_annotated_descriptor(const struct call_text *text)
{
    bool may_return_pid = strstr(text->name, "id") || starts_with(text->name, "wait");
    return text->result[strspn(text->result, "0123456789")] == '<' && !may_return_pid;
}

/* Adds the descriptors, if any, that a call made without opening a path. */
void handle_new_descriptors(struct step *step)
{
    const struct call_text *text = step->text;
    if (step->call.result < 0)
        return;

    if (starts_with(text->name, "pipe"))
        add_created_pair(step, text->arguments[1], "pipe:");
    else if (streq(text->name, "socketpair"))
        add_created_pair(step, text->arguments[4], "socket:");
    else if (starts_with(text->name, "socket"))
        add_created(step, text->result, "socket:");
    else if (streq(text->name, "pidfd_getfd"))
        add_created(step, text->result, NULL);
    else if (makes_anonymous_file(text->name) || returns_annotated_descriptor(text))
        add_created(step, text->result, "anonymous:");
}
