/*
 * Notes the size and the times of each file that the run reads or runs, so that two runs can be compared.
 *
 * The file is examined once, by its path, when the tracker learns of its first use. That is some milliseconds
 * after the call, so the result counts only if the file is still the same one and has not changed since then.
 * The hash stage adds digests after the run, where they cannot hold up the recording.
 */
#include "collect/record/tracker/inputs.h"

#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"
#include "evidence/stream/file_kind.h"
#include "sys/elf_headers.h"

/* Later files get no event. This bounds the recorder's memory, and what it adds to the copying of a large
 * tree. */
#define INPUT_LIMIT 20000
/* Of those, this many may be neither in the run's directory nor a program or a library. */
#define DISTANT_INPUT_LIMIT 4000

struct used_file {
    const char *path, *requested; /* the second may be NULL */
    uint64_t inode;               /* 0 if it is not known */
    bool program;
};

/* The size and the times of these say nothing about their contents. */
static bool is_made_up(const char *path)
{
    return path_below(path, "/proc") || path_below(path, "/sys");
}

static bool is_distant(const struct tracker *tracker, struct used_file file)
{
    return !file.program && !(tracker->first_directory && path_below(file.path, tracker->first_directory)) &&
           !path_is_library(file.path);
}

/* Whether the file is to get an event, which it does only once. */
static bool claim_event(struct tracker *tracker, struct used_file file)
{
    if (tracker->offline || *file.path != '/' || is_made_up(file.path) ||
        tracker->inputs.entries.count >= INPUT_LIMIT)
        return false;

    bool distant = is_distant(tracker, file);
    if ((distant && tracker->distant_inputs == DISTANT_INPUT_LIMIT) ||
        !set_add(&tracker->inputs, bytes_of(file.path)))
        return false;
    tracker->distant_inputs += distant;
    return true;
}

static void note_input(struct tracker *tracker, const struct call *call, struct used_file file)
{
    if (!claim_event(tracker, file))
        return;

    WITH_RIGHTS(RIGHTS_INVOKER);
    struct stat status;
    struct event event = call_event(call, EVENT_INPUT);
    event.input = (struct input_fields){.path = file.path, .requested = file.requested, .unknown = true};

    if (served_files_lstat(&tracker->served, file.path, &status) == 0 &&
        (!file.inode || status.st_ino == file.inode)) {
        /* A file from just before the recording began may seem to be from just after, but not the reverse. */
        int64_t changed = file_time(status.st_ctim);
        if (changed < tracker->began || changed < call->time - TIMESTAMP_GRANULARITY) {
            event.input.unknown = false;
            event.input.size = (uint64_t)status.st_size;
            event.input.mtime = file_time(status.st_mtim);
            event.input.ctime = changed;
        }
    }
    tracker_emit(tracker, &event);
}

void note_opened_input(struct tracker *tracker, const struct call *call, const struct open_fields *open)
{
    if (!open->reading || open->created || open->truncated || file_kind_of(open->kind) != FILE_KIND_FILE ||
        symlink_cache_saw_made(tracker->symlinks, open->path))
        return;

    note_input(tracker, call,
               (struct used_file){.path = open->path, .requested = open->requested, .inode = open->inode});
}

/* The kernel opens a program's loader by itself, so no call shows it. Returns its name, to be freed, or NULL.
 */
static char *find_new_loader(struct tracker *tracker, const char *program)
{
    if (*program != '/' || tracker->programs.entries.count >= INPUT_LIMIT ||
        !set_add(&tracker->programs, bytes_of(program)) || served_files_has(&tracker->served, program))
        return NULL;

    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_CLOSE int fd = file_open_regular(program, &(struct stat){0});
    return fd < 0 ? NULL : elf_loader_of(fd);
}

/* Notes the file that an absolute path leads to for the process. Returns its resolved path, to be freed, or
 * NULL. */
static char *note_named_input(struct tracker *tracker, const struct call *call, const char *text)
{
    if (!text || *text != '/' || served_files_has(&tracker->served, text))
        return NULL;

    /* The command chose the path, so its links are read with the user's rights, as those of a failed call
     * are. */
    struct call named = *call;
    named.result = -1;
    named.operands[0] = (struct operand){.text = text};

    struct resolved_path file = tracker_resolve(tracker, &named, 0, PATH_FOLLOW);
    if (!file.certain)
        return NULL;
    note_input(tracker, call,
               (struct used_file){.path = file.path, .requested = file.requested, .program = true});
    return xstrdup(file.path);
}

void note_program_inputs(struct tracker *tracker, const struct call *call, const struct exec_fields *exec)
{
    if (tracker->offline)
        return;
    if (!tracker->first_directory && exec->directory && *exec->directory)
        tracker->first_directory = xstrdup(exec->directory);

    if (!symlink_cache_saw_made(tracker->symlinks, exec->path))
        note_input(
            tracker, call,
            (struct used_file){
                .path = exec->path, .requested = exec->requested, .inode = exec->inode, .program = true});

    AUTO_FREE char *binary = exec->interpreter.size ? note_named_input(tracker, call, exec->interpreter.data)
                                                    : xstrdup(exec->path);
    AUTO_FREE char *loader = binary ? find_new_loader(tracker, binary) : NULL;
    free(note_named_input(tracker, call, loader));
}
