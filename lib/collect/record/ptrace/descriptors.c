/*
 * The tracer keeps no model of what a descriptor leads to. It asks /proc each time, so it does not matter how
 * the descriptor came about, and calls such as close and dup need not stop.
 *
 * /proc does not say which descriptors share an open file, though, and events number those. So each process
 * has a table of struct open_file. An entry is believed only while the descriptor has that entry's inode.
 *
 * The exception is a process that is not dumpable, whose descriptors /proc does not show. For that, the table
 * holds what they were just before (describe.c), and is kept right by stopping at every call.
 */
#include "collect/record/ptrace/descriptors.h"

#include <errno.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"

/* The minor number of /dev/fuse. */
#define FUSE_MINOR 229
/* The position and the flags are the first two lines of fdinfo. */
#define FDINFO_START_SIZE 128

struct proc_link descriptor_link(const struct traced_task *task, int fd)
{
    struct proc_link link;

    if (fd == AT_FDCWD)
        snprintf(link.text, sizeof(link.text), "%d/cwd", task->tid);
    else if (fd == FD_OF_ROOT)
        snprintf(link.text, sizeof(link.text), "%d/root", task->tid);
    else if (fd == FD_OF_PROGRAM)
        snprintf(link.text, sizeof(link.text), "%d/exe", task->tid);
    else
        snprintf(link.text, sizeof(link.text), "%d/fd/%d", task->tid, fd);
    return link;
}

bool file_status_read(int directory, const char *path, int flags, struct file_status *status)
{
    const unsigned wanted =
        STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_INO | STATX_SIZE | STATX_BTIME | STATX_MNT_ID;
    struct statx found;

    /* Without AT_STATX_DONT_SYNC this could wait for a server, which may be waiting for us. */
    if (statx(directory, path, flags | AT_STATX_DONT_SYNC, wanted, &found) < 0)
        return false;

    *status = (struct file_status){
        .mode = found.stx_mode,
        .device = file_device(makedev(found.stx_dev_major, found.stx_dev_minor)),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .links = found.stx_nlink,
        .special_device = file_device(makedev(found.stx_rdev_major, found.stx_rdev_minor)),
        .mount_id = found.stx_mnt_id,
    };
    if (found.stx_mask & STATX_BTIME)
        status->born = file_time((struct timespec){found.stx_btime.tv_sec, found.stx_btime.tv_nsec});
    return true;
}

void file_description_copy(struct file_description *to, const struct file_description *from)
{
    to->facts = from->facts;
    to->socket = from->socket;
    to->path.size = 0;
    buf_add(&to->path, from->path.data, from->path.size);
    to->fs_path.size = 0;
    buf_add(&to->fs_path, from->fs_path.data, from->fs_path.size);
}

void file_description_cleanup(struct file_description *description)
{
    buf_cleanup(&description->path);
    buf_cleanup(&description->fs_path);
}

static void release_file(void *value)
{
    struct open_file *file = value;
    if (!file || --file->references)
        return;

    if (file->kept)
        file_description_cleanup(&file->kept->description);
    free(file->kept);
    free(file->socket);
    free(file->long_path);
    free(file);
}

static struct open_file *set_descriptor(struct traced_process *process, int fd, struct open_file *file)
{
    struct map_entry *entry = map_put(&process->files, KEY(fd));

    file->references++;
    release_file(entry->value);
    entry->value = file;
    return file;
}

static struct open_file *add_file(struct traced_process *process, int fd, const struct file_status *status)
{
    struct open_file *file = NEW(struct open_file);

    file->device = status->device;
    file->inode = status->inode;
    return set_descriptor(process, fd, file);
}

static bool is_file_of(const struct open_file *file, const struct file_status *status)
{
    return file && file->device == status->device && file->inode == status->inode;
}

/* A file that turns up under another descriptor was most likely duplicated. Only a regular file is worth the
 * search, and a server with many sockets could not afford it. */
static struct open_file *file_behind(struct traced_process *process, int fd, const struct file_status *status)
{
    struct open_file *known = map_get(&process->files, KEY(fd));
    if (is_file_of(known, status))
        return known;

    if (S_ISREG(status->mode))
        map_each(entry, &process->files)
            if (is_file_of(entry->value, status))
                return set_descriptor(process, fd, entry->value);
    return add_file(process, fd, status);
}

/* Sets errno if it fails. */
static bool read_status(struct tracer *tracer, const struct traced_task *task, int fd,
                        struct descriptor_lookup *found)
{
    *found = (struct descriptor_lookup){.fd = fd};
    if (!file_status_read(tracer->proc, descriptor_link(task, fd).text, 0, &found->status))
        return false;

    tracer->serves_fuse |= S_ISCHR(found->status.mode) &&
                           found->status.special_device == file_device(makedev(MISC_MAJOR, FUSE_MINOR));
    return true;
}

/* Call it when read_status() has failed. With hidepid, /proc has no entry at all for a process that is not
 * dumpable. */
static bool is_closed(const struct tracer *tracer, const struct traced_task *task)
{
    struct proc_link directory;
    struct file_status status;

    if (errno != ENOENT)
        return false;
    snprintf(directory.text, sizeof(directory.text), "%d/fd", task->tid);
    return file_status_read(tracer->proc, directory.text, 0, &status);
}

bool descriptor_find(struct tracer *tracer, struct traced_task *task, int fd, struct descriptor_lookup *found)
{
    if (read_status(tracer, task, fd, found)) {
        if (fd >= 0)
            found->file = file_behind(task->process, fd, &found->status);
        return true;
    }
    if (is_closed(tracer, task))
        return false;

    struct open_file *known = task->process->hidden ? map_get(&task->process->files, KEY(fd)) : NULL;
    if (!known || !known->kept) {
        task->call.denied = true;
        return false;
    }

    *found = (struct descriptor_lookup){
        .fd = fd, .status = known->kept->status, .file = known, .from_memory = true};
    return true;
}

bool descriptor_find_new(struct tracer *tracer, struct traced_task *task, int fd,
                         struct descriptor_lookup *found)
{
    if (read_status(tracer, task, fd, found)) {
        found->file = add_file(task->process, fd, &found->status);
        return true;
    }

    task->call.denied |= !is_closed(tracer, task);
    descriptors_forget(task->process, (uint32_t)fd, (uint32_t)fd);
    return false;
}

uint64_t descriptor_read_state(struct tracer *tracer, const struct traced_task *task,
                               const struct descriptor_lookup *found)
{
    struct proc_link name;
    char text[FDINFO_START_SIZE] = "";

    snprintf(name.text, sizeof(name.text), "%d/fdinfo/%d", task->tid, found->fd);
    AUTO_CLOSE int fdinfo = openat(tracer->proc, name.text, O_RDONLY | O_CLOEXEC);
    if (fdinfo < 0 || read(fdinfo, text, sizeof(text) - 1) < 0)
        return 0;

    const char *flags = strstr(text, "flags:");
    if (flags && found->file)
        found->file->flags = (unsigned)strtoul(flags + strlen("flags:"), NULL, 8);
    return process_figure(text, "pos:");
}

void descriptors_list(const struct traced_task *task, pids *fds)
{
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", task->tid);

    processes_list(directory, fds);
}

void descriptors_forget(struct traced_process *process, uint32_t first, uint32_t last)
{
    if (first == last) {
        release_file(map_remove(&process->files, KEY(first)));
        return;
    }

    AUTO(pids) pids fds = {0};
    map_each(entry, &process->files) {
        uint32_t fd = *(const uint32_t *)entry->key;
        if (fd >= first && fd <= last)
            vec_push(&fds, (int)fd);
    }
    vec_each(fd, &fds)
        release_file(map_remove(&process->files, KEY(*fd)));
}

void descriptors_duplicate(struct traced_process *process, int from, int to)
{
    struct open_file *file = map_get(&process->files, KEY(from));

    if (file)
        set_descriptor(process, to, file);
    else
        descriptors_forget(process, (uint32_t)to, (uint32_t)to);
}

void descriptors_inherit(struct traced_process *child, const struct traced_process *parent)
{
    map_each(entry, &parent->files)
        set_descriptor(child, *(const int *)entry->key, entry->value);
}
