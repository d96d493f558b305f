/* The path of an open file is the kernel's own, from its link in /proc. Names are as the eBPF backend gives
 * them. */
#include "collect/record/ptrace/describe.h"

#include <errno.h>
#include <unistd.h>

#include "collect/record/ptrace/long_paths.h"
#include "collect/record/ptrace/mount_tables.h"
#include "collect/record/ptrace/sockets.h"
#include "evidence/stream/file_kind.h"

#define DELETED_SUFFIX " (deleted)"
#define MEMFD_PREFIX "/memfd:"
#define ANONYMOUS_PREFIX "anon_inode:"

static bool read_path(const struct tracer *tracer, const struct traced_task *task,
                      const struct descriptor_lookup *found, struct buf *path)
{
    struct proc_link link = descriptor_link(task, found->fd);

    path->size = 0;
    ssize_t length = readlinkat(tracer->proc, link.text, buf_reserve(path, PATH_MAX), PATH_MAX);
    if (length > 0) {
        path->size = (size_t)length;
        return true;
    }
    if (errno != ENAMETOOLONG)
        return false;
    if (S_ISDIR(found->status.mode))
        return long_path_of_directory(tracer->proc, link.text, path);

    if (found->file && found->file->long_path)
        buf_puts(path, found->file->long_path);
    return path->size;
}

static bool path_leads_to(const struct tracer *tracer, int directory, const char *path,
                          const struct file_status *file)
{
    struct file_status status;

    return !tracer->serves_fuse && file_status_read(directory, path, AT_SYMLINK_NOFOLLOW, &status) &&
           file_status_same(&status, file);
}

/* A file's real name can end like that too. */
static bool is_marked_deleted(const struct tracer *tracer, const struct traced_task *task,
                              const struct descriptor_lookup *found, const char *path)
{
    if (!ends_with(path, DELETED_SUFFIX))
        return false;
    if (!found->status.links)
        return true;

    AUTO_FREE char *in_its_root = xprintf("%s%s", descriptor_link(task, FD_OF_ROOT).text, path);
    return !path_leads_to(tracer, AT_FDCWD, path, &found->status) &&
           !path_leads_to(tracer, tracer->proc, in_its_root, &found->status);
}

static void name_anonymous(struct file_description *file, const char *prefix, size_t skipped)
{
    AUTO_FREE char *name = xstrdup(buf_text(&file->path) + skipped);

    file->facts.kind = FILE_KIND_ANONYMOUS;
    file->facts.removed = false;
    file->path.size = 0;
    buf_printf(&file->path, "%s%s", prefix, name);
}

/* The first process of a container or a sandbox has its standard streams from mounts that it cannot see. */
static void name_in_unknown_mount(const struct tracer *tracer, const struct file_status *status,
                                  struct file_description *file)
{
    bool stores_nothing = file->facts.kind == FILE_KIND_NULL || file->facts.kind == FILE_KIND_TERMINAL;

    if (file->facts.kind == FILE_KIND_FILE && !status->links)
        name_anonymous(file, "anonymous:", 0);
    else if (!stores_nothing)
        file->facts.path_unknown = !path_leads_to(tracer, AT_FDCWD, buf_text(&file->path), status);
}

static void name_file(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                      struct file_description *file)
{
    if (!read_path(tracer, task, found, &file->path)) {
        file->facts.path_unknown = true;
        file->path.size = 0;
        buf_puts(&file->path, "...");
        return;
    }

    /* Pipes and sockets have the names that events give them. */
    const char *path = buf_text(&file->path);
    if (*path != '/') {
        if (!S_ISFIFO(found->status.mode) && !S_ISSOCK(found->status.mode))
            name_anonymous(file,
                           "anonymous:", starts_with(path, ANONYMOUS_PREFIX) ? strlen(ANONYMOUS_PREFIX) : 0);
        return;
    }

    file->facts.removed = is_marked_deleted(tracer, task, found, path);
    if (file->facts.removed)
        file->path.size -= strlen(DELETED_SUFFIX);
    path = buf_text(&file->path);

    if (file->facts.removed && starts_with(path, MEMFD_PREFIX) &&
        !mount_tables_know(tracer->mount_tables, found->status.mount_id))
        name_anonymous(file, "", strlen("/"));
    else if (!mount_tables_locate(tracer, task, found->status.mount_id, file))
        name_in_unknown_mount(tracer, &found->status, file);
}

/* The task's view must be up to date. */
static void describe_in_view(struct tracer *tracer, struct traced_task *task,
                             const struct descriptor_lookup *found, struct file_description *description)
{
    const struct file_status *status = &found->status;

    description->facts = (struct file_facts){
        .key = (uintptr_t)found->file,
        .device = status->device,
        .inode = status->inode,
        .size = S_ISREG(status->mode) ? status->size : 0,
        .links = S_ISREG(status->mode) ? status->links : 0,
        .flags = found->file ? found->file->flags : O_PATH,
        .kind = file_kind_of_mode(status->mode, status->special_device),
    };
    name_file(tracer, task, found, description);

    /* A socket that has a path is only its name, opened with O_PATH. */
    description->socket.protocol = PROTOCOL_NONE;
    if (S_ISSOCK(status->mode) && found->file && *description->path.data != '/')
        socket_describe(tracer, task, found, &description->socket);
}

void describe_view(struct tracer *tracer, struct traced_task *task)
{
    struct descriptor_lookup root;

    if (mount_tables_refresh(tracer, task) && task->view.other_root &&
        descriptor_find(tracer, task, FD_OF_ROOT, &root))
        describe_in_view(tracer, task, &root, &task->view.root);
}

void describe_file(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                   struct file_description *description)
{
    if (found->from_memory) {
        file_description_copy(description, &found->file->kept->description);
        return;
    }

    describe_view(tracer, task);
    describe_in_view(tracer, task, found, description);
}

void describe_mapped_file(struct tracer *tracer, struct traced_task *task, const struct mapping *mapping,
                          struct file_description *description)
{
    AUTO_FREE char *in_its_root = xprintf("%s%s", descriptor_link(task, FD_OF_ROOT).text, mapping->path);
    struct file_status status;

    description->facts =
        (struct file_facts){.device = mapping->device, .inode = mapping->inode, .kind = FILE_KIND_FILE};
    description->socket.protocol = PROTOCOL_NONE;
    description->path.size = 0;
    buf_puts(&description->path, mapping->path);

    /* /proc/PID/maps gives neither the mount nor the device that stat does. */
    describe_view(tracer, task);
    if (!tracer->serves_fuse && file_status_read(tracer->proc, in_its_root, 0, &status) &&
        status.inode == mapping->inode) {
        description->facts.device = status.device;
        mount_tables_locate(tracer, task, status.mount_id, description);
    }
}

void description_add(struct buf *message, int operand, const struct file_description *description)
{
    size_t item = message_begin_item(message, ITEM_FILE, operand);

    buf_add(message, &description->facts, sizeof(description->facts));
    buf_add(message, description->path.data, description->path.size);
    buf_char(message, '\0');
    if (description->facts.other_mounts) {
        buf_add(message, description->fs_path.data, description->fs_path.size);
        buf_char(message, '\0');
    }
    message_end_item(message, item);

    if (description->socket.protocol)
        message_add_item(message, ITEM_SOCKET, operand, KEY(description->socket));
}

void describe_into(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                   struct buf *message, int operand)
{
    describe_file(tracer, task, found, &tracer->description);
    description_add(message, operand, &tracer->description);
}

bool describe_descriptor_into(struct tracer *tracer, struct traced_task *task, int fd, struct buf *message,
                              int operand)
{
    struct descriptor_lookup found;
    if (!descriptor_find(tracer, task, fd, &found))
        return false;

    describe_into(tracer, task, &found, message, operand);
    return true;
}

void describe_root_into(struct tracer *tracer, struct traced_task *task, struct buf *message)
{
    describe_view(tracer, task);
    if (task->view.other_root && task->view.root.path.size)
        description_add(message, OPERAND_ROOT, &task->view.root);
}

void describe_inherited(struct tracer *tracer, struct traced_task *task, int fd)
{
    struct descriptor_lookup found;
    if (!descriptor_find_new(tracer, task, fd, &found))
        return;

    descriptor_read_state(tracer, task, &found);
    if (S_ISSOCK(found.status.mode))
        socket_note_peer(tracer, &found, (struct bytes){0});

    tracer_begin(tracer, task, TRACE_INHERITED)->result = fd;
    describe_into(tracer, task, &found, &tracer->message, 1);
    tracer_send(tracer, &tracer->message);
}

void describe_for_later(struct tracer *tracer, struct traced_task *task)
{
    AUTO(pids) pids fds = {0};
    struct descriptor_lookup found;

    /* It may not be dumpable already. */
    if (!descriptor_find(tracer, task, FD_OF_ROOT, &found))
        return;

    /* Descriptors that have been closed unseen would otherwise keep an old description. */
    descriptors_list(task, &fds);
    uint32_t next = 0;
    vec_each(fd, &fds) {
        if ((uint32_t)*fd > next)
            descriptors_forget(task->process, next, (uint32_t)*fd - 1);
        next = (uint32_t)*fd + 1;
        if (!descriptor_find(tracer, task, *fd, &found))
            continue;

        descriptor_read_state(tracer, task, &found);
        if (!found.file->kept)
            found.file->kept = NEW(struct kept_description);
        found.file->kept->status = found.status;
        describe_file(tracer, task, &found, &found.file->kept->description);
    }
    descriptors_forget(task->process, next, UINT32_MAX);
    task->process->files_kept = true;
}
