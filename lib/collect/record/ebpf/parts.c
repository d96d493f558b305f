/*
 * Turns the kernel's descriptions of files and sockets, from bpf/describe.bpf.h, into those of the tracker.
 */
#include "collect/record/ebpf/parts.h"

#include <linux/magic.h>

#include "base/address.h"
#include "base/file.h"
#include "evidence/stream/file_kind.h"

#ifndef PID_FS_MAGIC
#define PID_FS_MAGIC 0x50494446
#endif

/* Bits of file.f_mode, and the size of the minor number in the kernel's dev_t. */
#define FMODE_READ 1
#define FMODE_WRITE 2
#define FMODE_CREATED (1 << 20)
#define KERNEL_MINOR_BITS 20

static struct bytes data_of(const struct record_part *part)
{
    return (struct bytes){(const char *)(part + 1), part->size};
}

/* Appends the path whose components are listed from the last to the first. */
static void join_components(struct buf *path, struct bytes reversed)
{
    for (size_t end = reversed.size; end;) {
        const char *previous_nul = memrchr(reversed.data, '\0', end - 1);
        size_t start = previous_nul ? (size_t)(previous_nul - reversed.data) + 1 : 0;

        buf_char(path, '/');
        buf_add(path, reversed.data + start, end - 1 - start);
        end = start;
    }

    if (!path->size)
        buf_char(path, '/');
}

/* Whether a disconnected dentry is of a file that does have a path somewhere, as after open_by_handle_at. */
static bool has_lost_its_path(const struct file_info *info, const char *name)
{
    bool on_block_device = info->device >> KERNEL_MINOR_BITS;
    if (on_block_device)
        return true;

    /* The kernel names such a dentry "/". So it does those of namespaces and pidfds, which have no path. */
    return streq(name, "/") && info->mode & S_IFMT && info->magic != NSFS_MAGIC &&
           info->magic != PID_FS_MAGIC;
}

/* Names a pipe, a socket, a memfd or the like much as /proc does. */
static void name_disconnected(struct buf *path, const struct file_info *info, const char *name,
                              struct file_object *object)
{
    if (info->magic == PIPEFS_MAGIC || info->magic == SOCKFS_MAGIC) {
        buf_puts(path, info->magic == PIPEFS_MAGIC ? "pipe:[" : "socket:[");
        buf_decimal(path, info->inode);
        buf_char(path, ']');
        return;
    }

    object->path_unknown = has_lost_its_path(info, name);
    object->kind = "anonymous";
    if (!starts_with(name, "memfd:"))
        buf_puts(path, "anonymous:");
    buf_puts(path, *name == '/' ? name + 1 : name);
}

static void unpack_file(const struct record_part *part, struct buf *path, struct file_object *object)
{
    const struct file_info *info = (const void *)(part + 1);
    struct bytes components = {(const char *)(info + 1), part->size - sizeof(*info)};

    *object = (struct file_object){
        .kind = file_kind_name(file_kind_of_mode(info->mode, info->special_device)),
        .key = info->file,
        .device = info->device,
        .inode = info->inode,
        .size = info->size,
        .links = info->links,
        .flags = info->f_flags,
        .readable = info->f_mode & FMODE_READ,
        .writable = info->f_mode & FMODE_WRITE,
        .created = info->f_mode & FMODE_CREATED,
        .removed = info->unlinked,
        .path_unknown = info->truncated,
        .via_proc_fd = info->via_proc_fd,
    };

    path->size = 0;
    if (info->disconnected) {
        name_disconnected(path, info, components.data, object);
    } else {
        if (info->truncated)
            buf_puts(path, "...");
        join_components(path, components);
    }
    object->path = buf_text(path);
}

/* Sets storage->mounted. `info` is that of the PART_FILE before this part. */
static void unpack_fs_path(struct part_storage *storage, const struct record_part *part,
                           const struct file_info *info)
{
    storage->fs_path.size = 0;
    join_components(&storage->fs_path, data_of(part));

    storage->mounted = (struct mounted_file){
        .ns_path = storage->paths[part->operand].data,
        .fs_path = buf_text(&storage->fs_path),
        .device = info->device,
        .magic = info->magic,
        .mount_namespace = info->mount_namespace,
    };
}

/* Gives `object` the path that `file` has among the recorder's own mounts. */
static void translate(struct tracker *tracker, const struct mounted_file *file,
                      struct translation *translation, struct file_object *object)
{
    if (!mount_views_translate(tracker_mount_views(tracker), file, translation))
        object->path_unknown = true;

    object->path = translation->path.data;
    object->lower = translation->lower.data;
    object->ns_path = file->ns_path;
    object->mount_namespace = file->mount_namespace;
}

static void unpack_internet_socket(const struct socket_info *info, struct endpoint *endpoint)
{
    if (info->type == SOCK_STREAM)
        endpoint->protocol = "tcp";
    else if (info->protocol == IPPROTO_UDP)
        endpoint->protocol = "udp";

    if (info->local_port)
        strcpy(endpoint->local, show_address(address_of(info->family, info->local, info->local_port)).text);
    if (info->peer_port)
        strcpy(endpoint->peer, show_address(address_of(info->family, info->peer, info->peer_port)).text);
}

static void unpack_socket(const struct socket_info *info, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){
        .protocol = "other",
        .peer_pid = (pid_t)info->peer_pid,
        .stream = info->type == SOCK_STREAM || info->type == SOCK_SEQPACKET,
    };

    switch (info->family) {
    case AF_UNIX:
        endpoint->protocol = "unix";
        format_sockaddr((struct bytes){info->name, info->name_size}, endpoint->peer, sizeof(endpoint->peer));
        break;
    case AF_NETLINK:
        strcpy(endpoint->peer, NETLINK_PEER);
        break;
    case AF_INET:
    case AF_INET6:
        unpack_internet_socket(info, endpoint);
        break;
    default:
        break;
    }
}

/* Gives each operand that was described the device and inode that stat would. */
static void identify_files(struct tracker *tracker, const struct record *record,
                           const struct file_info *infos[OPERAND_COUNT], struct call *call)
{
    bool opens =
        record->kind == RECORD_EXEC || (record->kind == RECORD_CALL && rule_opens_file(&call->syscall->rule));

    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        const struct file_info *info = infos[i];
        if (!info)
            continue;

        struct kernel_identity identity = {
            .device = info->device,
            .inode = info->inode,
            .volume = info->volume,
            .magic = info->magic,
            .mode = info->mode,
        };
        bool just_opened = opens && i == 1;
        tracker_identify(tracker, call, &identity, &call->operands[i].object, just_opened);
    }
}

void parts_unpack(struct part_storage *storage, struct tracker *tracker, const struct record *record,
                  size_t size, struct call *call)
{
    const struct file_info *infos[OPERAND_COUNT] = {0};

    storage->mounted = (struct mounted_file){0};
    for (size_t at = sizeof(*record); at + sizeof(struct record_part) <= size;) {
        const struct record_part *part = (const void *)((const char *)record + at);
        const void *data = part + 1;
        size_t index = part->operand;
        struct operand *operand = &call->operands[index];

        switch (part->kind) {
        case PART_FILE:
            infos[index] = data;
            unpack_file(part, &storage->paths[index], &operand->object);
            break;
        case PART_FS_PATH:
            if (!infos[index])
                break;
            unpack_fs_path(storage, part, infos[index]);
            if (record->kind == RECORD_MOUNT)
                break;
            translate(tracker, &storage->mounted, &storage->translations[index], &operand->object);
            operand->object.mount_id = infos[index]->mount;
            break;
        case PART_SOCKET:
            unpack_socket(data, &storage->endpoints[index]);
            operand->object.endpoint = &storage->endpoints[index];
            break;
        case PART_TEXT:
            operand->text = part->size ? data : NULL;
            operand->unreadable = !part->size;
            break;
        case PART_BLOB:
            call->blob = data_of(part);
            break;
        }
        at += sizeof(*part) + roundup(part->size, PART_ALIGNMENT);
    }

    identify_files(tracker, record, infos, call);
}

void part_storage_cleanup(struct part_storage *storage)
{
    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        buf_cleanup(&storage->paths[i]);
        translation_cleanup(&storage->translations[i]);
    }
    buf_cleanup(&storage->fs_path);
}
