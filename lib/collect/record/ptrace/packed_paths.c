/* Works out from a call's rule and flags what it is about to do with each of its paths. */
#include "collect/record/ptrace/packed_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/path.h"
#include "base/units.h"
#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/packed_values.h"

/* In a replay, the file gets the mtime that the thread saw in the recording; see shown_clock.h. */
static void repeat_mtime(struct packing *packing, struct traced_task *task, const char *path)
{
    struct path_outcome *outcome = &packing->outcome;
    int64_t shown =
        readings_file_time(&packing->readings, task->packed, pack_key(bytes_of(path)), outcome->mtime);
    struct timespec time = timespec_of(shown);

    if (shown != outcome->mtime)
        utimensat(AT_FDCWD, buf_text(&outcome->live), (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

/* Descriptors leak into most commands, as from the runner of a CI service. Only one that is used is a gap. */
static void note_descriptor(struct tracer *tracer, const struct traced_task *task, int fd)
{
    const struct file_status *inherited = map_get(&tracer->packing->inherited, KEY(fd));
    struct file_status status;

    if (inherited && file_status_read(tracer->proc, descriptor_link(task, fd).text, 0, &status) &&
        file_status_same(inherited, &status))
        journal_gap(
            tracer->packing->journal, false,
            "the command used descriptor %d, which it had inherited and which is /dev/null in a replay", fd);
}

static void note_descriptors(struct tracer *tracer, const struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);

    if (syscall->type == EVENT_DESCRIPTOR && syscall->rule.action != ACTION_FCNTL)
        note_descriptor(tracer, task, (int)task->call.values[ARG1]);
    if (syscall->type == EVENT_READ || syscall->type == EVENT_WRITE)
        for (size_t i = 0; i < LENGTH(syscall->rule.operands); i++)
            note_descriptor(tracer, task, (int)task->call.values[syscall->rule.operands[i].fd]);
}

static void walk(struct tracer *tracer, struct traced_task *task, struct path_request request)
{
    struct packing *packing = tracer->packing;

    /* packing.c has reported a task with other mounts. */
    if (task->view.other_root)
        return;
    if (tracer->serves_fuse) {
        journal_gap(packing->journal, false,
                    "the run served a FUSE file system, and no file is packed from then on");
        return;
    }

    if (request.use >= USE_READ &&
        (starts_with(request.path, "/dev/fd/") || starts_with(request.path, PROC_SELF_FD)))
        note_descriptor(tracer, task, (int)strtol(path_basename(request.path), NULL, 10));

    request.pid = task->process->pid;
    request.tid = task->tid;
    path_walk(packing->tree, &request, &packing->outcome);
    if (packing->outcome.is_new)
        repeat_mtime(packing, task, request.path);
    if (request.use == USE_READ || request.use == USE_MODIFY)
        packed_values_note_open(tracer, task, buf_text(&packing->outcome.live));
}

void packed_paths_use(struct tracer *tracer, struct traced_task *task, const char *path, enum packed_use use)
{
    walk(tracer, task,
         (struct path_request){.directory = AT_FDCWD, .path = path, .follows = true, .use = use});
}

/* Returns NULL if the path cannot be read. */
static const char *read_path(struct tracer *tracer, struct traced_task *task, unsigned argument)
{
    struct buf *text = &tracer->packing->scratch;
    if (!task->call.values[argument])
        return NULL;

    memory_read_string(task, task->call.values[argument], text);
    if (!text->size && errno == EPERM)
        journal_gap(
            tracer->packing->journal, false,
            "a process was not dumpable, so its files are not in the pack and its clock is not repeated");
    return text->size ? text->data : NULL;
}

static void choose_for_open(unsigned flags, struct path_request *request)
{
    bool exclusive = (flags & O_CREAT) && (flags & O_EXCL);

    request->follows = !exclusive && !(flags & O_NOFOLLOW);
    if (exclusive)
        request->use = USE_CREATE;
    else if ((flags & O_TMPFILE) == O_TMPFILE)
        request->use = USE_LOOK;
    else if (flags & O_TRUNC)
        request->use = USE_OVERWRITE;
    else
        request->use = flags & (O_ACCMODE | O_CREAT) ? USE_MODIFY : USE_READ;
}

static void choose_for_lookup(const char *name, struct path_request *request)
{
    if (strstr(name, "lstat") || starts_with(name, "readlink"))
        request->follows = false;
    request->use = strstr(name, "stat") ? USE_STAT : USE_LOOK;
}

static void choose_use(const struct syscall *syscall, unsigned flags, int operand,
                       struct path_request *request)
{
    request->follows = false;

    switch (syscall->type) {
    case EVENT_OPEN:
        choose_for_open(flags, request);
        break;
    case EVENT_EXEC:
        request->follows = true;
        request->use = USE_RUN;
        break;
    case EVENT_UNLINK:
        request->use = USE_REMOVE;
        break;
    case EVENT_MKDIR:
    case EVENT_MKNOD:
    case EVENT_SYMLINK:
        request->use = USE_CREATE;
        break;
    case EVENT_RENAME:
        request->use = operand == 0 || flags & RENAME_EXCHANGE ? USE_MOVE : USE_REMOVE;
        break;
    case EVENT_LINK:
        request->follows = operand == 0 && flags & AT_SYMLINK_FOLLOW;
        request->use = operand == 0 ? USE_MODIFY : USE_CREATE;
        break;
    default:
        request->follows = !(flags & AT_SYMLINK_NOFOLLOW);
        request->use = USE_MODIFY;
        if (syscall->rule.action == ACTION_LOOKUP)
            choose_for_lookup(syscall->name, request);
    }
}

static void walk_operands(struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    const uint64_t *values = task->call.values;
    unsigned flags = (unsigned)values[syscall->flags] | syscall->implied;

    /* The flags of openat2 are the first field of its struct. */
    if (syscall->type == EVENT_OPEN && syscall->rule.blob)
        flags = (unsigned)memory_read_number(task, values[syscall->rule.blob], sizeof(uint64_t));

    for (int operand = 0; operand < (int)LENGTH(syscall->rule.operands); operand++) {
        const struct operand_rule *where = &syscall->rule.operands[operand];
        struct path_request request = {.directory = (int)values[where->fd],
                                       .path = read_path(tracer, task, where->path)};
        char own_descriptor[sizeof("/proc/self/fd/-2147483648")];

        /* Any other call on a descriptor finds nothing that its open has not. */
        if (request.path && !*request.path && syscall->type == EVENT_EXEC) {
            snprintf(own_descriptor, sizeof(own_descriptor), "/proc/self/fd/%d", request.directory);
            request.path = own_descriptor;
        }
        if (request.path && *request.path) {
            choose_use(syscall, flags, operand, &request);
            walk(tracer, task, request);
        }
    }
}

static void walk_socket_path(struct tracer *tracer, struct traced_task *task)
{
    const size_t path_offset = offsetof(struct sockaddr_un, sun_path);
    struct buf *address = &tracer->packing->scratch;
    sa_family_t family;

    address->size = 0;
    memory_append(task, task->call.values[ARG2],
                  MIN((uint32_t)task->call.values[ARG3], sizeof(struct sockaddr_un)), address);
    if (address->size <= path_offset || !address->data[path_offset])
        return;

    memcpy(&family, address->data, sizeof(family));
    if (family == AF_UNIX)
        packed_paths_use(tracer, task, buf_text(address) + path_offset,
                         pending_syscall(tracer, task)->type == EVENT_BIND ? USE_CREATE : USE_READ);
}

void packed_paths_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule)
{
    if (tracer->packing->inherited.entries.count)
        note_descriptors(tracer, task);

    if (rule->action == PACK_PATHS) {
        walk_operands(tracer, task);
    } else if (rule->action == PACK_BIND || rule->action == PACK_CONNECT) {
        walk_socket_path(tracer, task);
    } else if (rule->action == PACK_LISTING && !tracer->serves_fuse) {
        path_walk_listing(tracer->packing->tree, task->tid, (int)task->call.values[ARG1]);
    } else if (rule->action == PACK_LOOK || rule->action == PACK_ENTER) {
        const char *path = read_path(tracer, task, rule->argument);

        if (path && *path)
            packed_paths_use(tracer, task, path, rule->action == PACK_ENTER ? USE_ENTER : USE_LOOK);
    }
}
