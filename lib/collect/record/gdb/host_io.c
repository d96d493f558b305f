/* The tracer is inside the root, so no path and no symbolic link can lead it to a file of the host. */
#include "collect/record/gdb/host_io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/record/gdb/packets.h"

/* The protocol's errors have Linux's numbers as far as this one. */
#define LAST_SHARED_ERROR EROFS
#define GDB_EUNKNOWN 9999

static void reply_error(struct buf *reply, int error)
{
    buf_printf(reply, "F-1,%x", error <= LAST_SHARED_ERROR ? error : GDB_EUNKNOWN);
}

static void reply_data(struct buf *reply, struct bytes data)
{
    buf_printf(reply, "F%zx;", data.size);
    packet_add_binary(reply, data);
}

static void open_file(struct map *opened, const char *request, struct buf *reply)
{
    AUTO(buf) struct buf path = {0};
    struct stat status;

    packet_take_bytes(&request, &path);
    if (!packet_take(&request, ",") || packet_take_number(&request) != O_RDONLY) {
        reply_error(reply, EROFS);
        return;
    }

    AUTO_CLOSE int fd = open(buf_text(&path), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        reply_error(reply, errno);
    } else if (!S_ISREG(status.st_mode)) {
        reply_error(reply, EINVAL);
    } else {
        set_add(opened, KEY(fd));
        buf_printf(reply, "F%x", fd_take(&fd));
    }
}

static void read_file(int fd, const char *request, struct buf *reply)
{
    char data[PACKET_SIZE_LIMIT / 2];
    uint64_t wanted = packet_take_number(&request);
    ssize_t size = fd_read_at(fd, data, MIN(wanted, sizeof(data)), (off_t)packet_take_number(&request));

    if (size < 0)
        reply_error(reply, errno);
    else
        reply_data(reply, (struct bytes){data, (size_t)size});
}

static void describe_file(int fd, struct buf *reply)
{
    struct stat status = {0};

    fstat(fd, &status);
    struct __attribute__((packed)) {
        uint32_t device, inode, mode, links, uid, gid, special_device;
        uint64_t size, block_size, blocks;
        uint32_t atime, mtime, ctime;
    } described = {
        .inode = htobe32((uint32_t)status.st_ino),
        .mode = htobe32(status.st_mode),
        .size = htobe64((uint64_t)status.st_size),
        .mtime = htobe32((uint32_t)status.st_mtime),
    };
    reply_data(reply, KEY(described));
}

static void read_link(const char *request, struct buf *reply)
{
    AUTO(buf) struct buf path = {0};

    packet_take_bytes(&request, &path);
    AUTO_FREE char *target = file_link_target(buf_text(&path));
    if (target)
        reply_data(reply, bytes_of(target));
    else
        reply_error(reply, errno);
}

/* Returns -1, and replies, unless the descriptor is one of gdb's. */
static int take_descriptor(const struct map *opened, const char **request, struct buf *reply)
{
    int fd = (int)packet_take_number(request);
    if (set_has(opened, KEY(fd)))
        return fd;

    reply_error(reply, EBADF);
    return -1;
}

void host_io_answer(struct map *opened, const char *request, struct buf *reply)
{
    int fd;

    if (packet_take(&request, "setfs:")) {
        buf_puts(reply, "F0");
    } else if (packet_take(&request, "open:")) {
        open_file(opened, request, reply);
    } else if (packet_take(&request, "readlink:")) {
        read_link(request, reply);
    } else if (packet_take(&request, "pread:")) {
        fd = take_descriptor(opened, &request, reply);
        if (fd >= 0)
            read_file(fd, request, reply);
    } else if (packet_take(&request, "fstat:")) {
        fd = take_descriptor(opened, &request, reply);
        if (fd >= 0)
            describe_file(fd, reply);
    } else if (packet_take(&request, "close:")) {
        fd = take_descriptor(opened, &request, reply);
        if (fd >= 0) {
            map_remove(opened, KEY(fd));
            buf_printf(reply, "F%d", close(fd));
        }
    }
}

void host_io_close_all(struct map *opened)
{
    map_each(entry, opened)
        close(*(const int *)entry->key);
    set_cleanup(opened);
}
