/* Works out whether an open has created its file, which the kernel does not say, and whether it is forbidden.
 */
#include "collect/record/ptrace/opens.h"

#include <errno.h>
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/long_paths.h"
#include "collect/record/ptrace/memory.h"

/* The descriptor of the directory at which the call's path starts. */
static int base_of_path(const struct tracer *tracer, const struct traced_task *task)
{
    const struct pending_call *call = &task->call;

    if (*call->texts[0].data == '/')
        return FD_OF_ROOT;
    return (int)call->values[pending_syscall(tracer, task)->rule.operands[0].fd];
}

static bool names_descriptor(const char *text)
{
    return fnmatch("/dev/fd/[0-9]*", text, FNM_PATHNAME) == 0 ||
           fnmatch("/proc/*/fd/[0-9]*", text, FNM_PATHNAME) == 0;
}

static void find_presence(struct tracer *tracer, struct traced_task *task)
{
    struct pending_call *call = &task->call;
    const char *text = call->texts[0].data;
    if (!call->texts[0].size || tracer->serves_fuse)
        return;

    /* That would lead to our own descriptor. An open through such a link creates nothing. */
    if (names_descriptor(text)) {
        call->presence = PRESENCE_PRESENT;
        return;
    }

    AUTO_FREE char *path = xprintf("%s/%s", descriptor_link(task, base_of_path(tracer, task)).text, text);
    if (file_status_read(tracer->proc, path, 0, &call->descriptors[1].status))
        call->presence = PRESENCE_PRESENT;
    else if (errno == ENOENT)
        call->presence = PRESENCE_ABSENT;
}

void open_entered(struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    struct pending_call *call = &task->call;

    /* openat2 has the flags at the start of a struct open_how. */
    call->flags = (uint32_t)call->values[syscall->flags] | syscall->implied;
    if (syscall->rule.blob)
        call->flags = memory_read_number(task, call->values[syscall->rule.blob], sizeof(uint32_t));

    call->presence = PRESENCE_UNKNOWN;
    call->descriptors[1].status = (struct file_status){0};
    if (!(call->flags & O_CREAT) || call->flags & O_EXCL)
        return;

    /* The kernel stamps a new file with this clock, or with a later time. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    call->began_by_wall_clock = file_time(now);
    call->creations_before = tracer->creation_count;
    find_presence(tracer, task);
}

/* Whether another open has been reported as the creation of this file, since the call began. */
static bool lost_race_to_create(const struct tracer *tracer, const struct pending_call *call,
                                const struct file_status *status)
{
    uint64_t count = MIN(tracer->creation_count - call->creations_before, RECENT_CREATIONS);

    for (uint64_t i = tracer->creation_count - count; i < tracer->creation_count; i++) {
        const struct file_status *other = &tracer->creations[i % RECENT_CREATIONS];
        if (file_status_same(other, status) && other->born == status->born)
            return true;
    }
    return false;
}

/* The look at the path on entry can mislead: another process may come between, and an absolute symbolic link
 * leads elsewhere for us than in a sandbox. So the file's birth time must agree with it. */
static void decide_creation(struct tracer *tracer, const struct pending_call *call,
                            const struct file_status *status, struct file_facts *facts)
{
    if (!(call->flags & O_CREAT) || call->flags & O_PATH || facts->kind != FILE_KIND_FILE)
        return;

    bool born_before = status->born && status->born < call->began_by_wall_clock;
    if (call->flags & O_EXCL)
        facts->created = true;
    else if (lost_race_to_create(tracer, call, status))
        facts->created = false;
    else if (call->presence == PRESENCE_PRESENT)
        facts->maybe_created = !born_before && call->descriptors[1].status.inode &&
                               !file_status_same(&call->descriptors[1].status, status);
    else if (call->presence == PRESENCE_UNKNOWN)
        facts->maybe_created = !born_before;
    else
        facts->created = !born_before;

    /* A server's clock may be behind ours. */
    facts->maybe_created |= call->presence == PRESENCE_ABSENT && born_before;

    if (facts->created)
        tracer->creations[tracer->creation_count++ % RECENT_CREATIONS] = *status;
}

static void check_forbidden(struct tracer *tracer, const struct file_facts *facts)
{
    uint64_t key[] = {facts->device, facts->inode};
    unsigned mode = facts->flags & O_ACCMODE;
    if (!map_get(&tracer->forbidden, KEY(key)))
        return;

    /* The forbidden file may have been removed, and a new one have been given its inode number. */
    if (facts->created)
        free(map_remove(&tracer->forbidden, KEY(key)));
    else if ((mode == O_RDONLY || mode == O_RDWR) && !(facts->flags & O_PATH))
        tracer->violated = true;
}

void open_succeeded(struct tracer *tracer, struct traced_task *task, int fd)
{
    struct pending_call *call = &task->call;
    struct file_description *file = &tracer->description;
    struct descriptor_lookup found;
    if (!descriptor_find_new(tracer, task, fd, &found))
        return;

    /* pidfd_getfd has no flags of an open. */
    found.file->flags = (unsigned)call->flags;
    if (pending_syscall(tracer, task)->report == tracker_inherit)
        descriptor_read_state(tracer, task, &found);

    describe_file(tracer, task, &found, file);
    if (file->facts.path_unknown && call->texts[0].size && !tracer->serves_fuse) {
        found.file->long_path =
            long_path_of_file(tracer->proc, descriptor_link(task, base_of_path(tracer, task)).text,
                              call->texts[0].data, found.status.device, found.status.inode);
        describe_file(tracer, task, &found, file);
    }

    decide_creation(tracer, call, &found.status, &file->facts);
    check_forbidden(tracer, &file->facts);
    description_add(&call->message, 1, file);
}
