/* Handles the calls that open a file, and works out which file the new descriptor leads to. */
#include "collect/record/strace/handlers.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "collect/record/strace/places.h"

/* The kernel calls a file that O_TMPFILE made DIRECTORY/#INODE. Returns that inode, or 0. */
static uint64_t tmpfile_inode(const char *path)
{
    const char *mark = strrchr(path, '#');
    return mark ? strtoull(mark + 1, NULL, 10) : 0;
}

/* Fills in a description that has only its paths so far. `file` is the result of tracker_infer_opened(). */
static void complete_description(struct step *step, unsigned flags, struct description *description,
                                 struct file_object file)
{
    const struct file_object *named = &description->object;

    file.key = named->key;
    file.path = named->path;
    file.ns_path = named->ns_path;
    file.lower = NULL;
    file.mount_namespace = named->mount_namespace;
    file.path_unknown = named->path_unknown;
    description->object = file;
    places_correct_identity(step, description);

    /* Only an inode ties a file without a name to the name that linkat gives it later, so it needs one. */
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        description->object.removed = true;
        description->object.inode = description->object.key;
    }

    struct stat status;
    if (flags & O_APPEND && !file.created && file.inode && stat(file.path, &status) == 0)
        description->position = (uint64_t)status.st_size;

    /* What an imported command wrote to its terminal counts as its output. */
    if (tracker_is_offline(step->tracker) &&
        (file_kind_of(file.kind) == FILE_KIND_TERMINAL || streq(file.path, "/dev/tty")))
        description->stream = "stderr";
}

/* Describes a file that has no annotation. `path` is NULL if the first operand has to be resolved to find it.
 */
static struct description *describe_file(struct step *step, unsigned flags, const char *path)
{
    struct file_object file = tracker_infer_opened(step->tracker, &step->call, flags, path);

    /* In a namespace that the run has made, only an annotation gives a file its place. */
    file.path_unknown = !*file.path || step->task->mount_namespace;
    struct description *description = tasks_describe(step->tasks, &file);
    complete_description(step, flags, description, file);
    return description;
}

/* Describes the result from its annotation, which is in the interpreter's buffer. */
static struct description *describe_annotated(struct step *step, unsigned flags, bool deleted,
                                              const struct description *reopened)
{
    /* Looking at the call's other descriptors overwrites the buffer. */
    AUTO_FREE char *annotation = xstrdup(step->interpreter->annotation.data);
    if (*annotation != '/' || starts_with(annotation, "/memfd:"))
        return step_describe(step, step->text->result, NULL);

    struct description *description = places_name_opened(step, flags, annotation, reopened);
    complete_description(step, flags, description,
                         tracker_infer_opened(step->tracker, &step->call, flags, description->object.path));
    description->object.removed |= deleted;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        description->object.inode = tmpfile_inode(annotation);
    return description;
}

static struct description *describe_opened(struct step *step, unsigned flags)
{
    /* What is written through /dev/stdout is still the command's output. */
    struct description *reopened = procfs_reopened(step);
    if (reopened && reopened->stream)
        return reopened;

    bool deleted;
    if (syntax_annotation(step->text->result, &step->interpreter->annotation, &deleted))
        return describe_annotated(step, flags, deleted, reopened);

    if (reopened && *reopened->object.path != '/')
        return tasks_describe(step->tasks, &reopened->object);
    if (reopened)
        return describe_file(step, flags, reopened->object.path);

    AUTO_FREE char *path_in_proc = procfs_opened_path(step);
    return describe_file(step, flags, path_in_proc);
}

/* Returns whether the log lacks the path of an open, or the flags of one that succeeded, and reports that. */
static bool report_undecoded_open(struct step *step, unsigned flags, bool flags_shown)
{
    bool may_write = !flags_shown || (flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC);
    unsigned aspects = may_write ? ASPECT_READS | ASPECT_CHANGES | ASPECT_OUTPUT : ASPECT_READS;

    if (report_undecoded_paths(step, aspects))
        return true;
    if (flags_shown || step->call.result < 0)
        return false;

    report_undecoded(step, aspects, "flags");
    return true;
}

void handle_open(struct step *step)
{
    struct call *call = &step->call;

    /* openat2 has its flags in a struct open_how. The tracker reads only that field, which is the first. */
    uint8_t how_argument = call->syscall->rule.blob;
    const char *how_text = syntax_after(step->text->arguments[how_argument], "flags=");
    uint64_t how = syntax_number(how_text);
    call->blob = (struct bytes){(const char *)&how, how_argument ? sizeof(how) : 0};

    unsigned flags = call_open_flags(call);
    step_load_operands(step);

    if (report_undecoded_open(step, flags, !how_argument || how_text)) {
        if (call->result >= 0)
            step_add_descriptor(step, step->text->result, NULL, flags & O_CLOEXEC);
    } else {
        if (call->result >= 0) {
            struct description *description = describe_opened(step, flags);
            fd_table_set(step->tasks, step->task->files, (uint32_t)call->result, description,
                         flags & O_CLOEXEC);
            call->operands[1].object = description->object;
        }
        tracker_call(step->tracker, call);
    }
    call->blob = (struct bytes){0};
}
