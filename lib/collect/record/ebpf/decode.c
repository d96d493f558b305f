#include "collect/record/ebpf/decode.h"

#include <linux/magic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/host.h"
#include "collect/record/ebpf/fd_cache.h"
#include "collect/record/ebpf/kernel_paths.h"
#include "evidence/stream/file_kind.h"

#ifndef PID_FS_MAGIC
#define PID_FS_MAGIC 0x50494446
#endif

/* struct file's f_mode. */
enum {
    FMODE_READ = 1,
    FMODE_WRITE = 2,
    FMODE_CREATED = 1 << 20
};

struct decoder {
    struct tracker *tracker;
    const struct syscall *syscalls[RULE_COUNT];
    uint64_t page_size;
    bool follows_uring;
    struct buf paths[OPERAND_COUNT], inner;
    struct translation translations[OPERAND_COUNT];
    struct copies copies;
    struct map memos;
    struct map tables; /* of mounts that are still arriving, by tid */
    struct endpoint endpoints[OPERAND_COUNT];
    struct map arguments; /* of execs under way, or the stack of a crash, by tid */
};

static void join_components(struct buf *path, struct bytes reversed)
{
    for (size_t end = reversed.size; end;) {
        const char *previous = memrchr(reversed.data, '\0', end - 1);
        size_t start = previous ? (size_t)(previous - reversed.data) + 1 : 0;
        buf_char(path, '/');
        buf_add(path, reversed.data + start, end - 1 - start);
        end = start;
    }
    if (!path->size)
        buf_char(path, '/');
}

/* Pipes, sockets and memory files, named as /proc names them. */
static void name_rootless(struct buf *path, const struct file_facts *facts, const char *name,
                          struct file_object *object)
{
    if (facts->magic == PIPEFS_MAGIC || facts->magic == SOCKFS_MAGIC) {
        buf_puts(path, facts->magic == PIPEFS_MAGIC ? "pipe:[" : "socket:[");
        buf_decimal(path, facts->inode);
        buf_char(path, ']');
        return;
    }
    /* A file on a disk that was opened by handle can be cut off from its directory. */
    object->path_unknown = facts->device >> 20 || (streq(name, "/") && facts->magic != NSFS_MAGIC &&
                                                   facts->mode & S_IFMT && facts->magic != PID_FS_MAGIC);
    object->kind = "anonymous";
    buf_printf(path, "%s%s", starts_with(name, "memfd:") ? "" : "anonymous:", name + (*name == '/'));
}

static void unpack_file(struct decoder *decoder, const struct part *part, struct file_object *object)
{
    const struct file_facts *facts = (const void *)(part + 1);
    struct bytes components = {(const char *)(facts + 1), part->size - sizeof(*facts)};
    struct buf *path = &decoder->paths[part->operand];
    *object = (struct file_object){
        .kind = file_kind_name(file_kind_of_mode(facts->mode, facts->special_device)),
        .key = facts->file,
        .device = facts->device,
        .inode = facts->inode,
        .size = facts->size,
        .links = facts->links,
        .flags = facts->flags,
        .readable = facts->access & FMODE_READ,
        .writable = facts->access & FMODE_WRITE,
        .created = facts->access & FMODE_CREATED,
        .removed = facts->removed,
        .path_unknown = facts->cut,
        .via_proc_fd = facts->direct,
    };
    path->size = 0;
    if (facts->rootless) {
        name_rootless(path, facts, components.data, object);
    } else {
        buf_puts(path, facts->cut ? "..." : "");
        join_components(path, components);
    }
    object->path = buf_text(path);
}

static struct mounted_file unpack_inner(struct decoder *decoder, const struct part *part,
                                        const struct file_facts *facts)
{
    decoder->inner.size = 0;
    join_components(&decoder->inner, (struct bytes){(const char *)(part + 1), part->size});
    return (struct mounted_file){.ns_path = decoder->paths[part->operand].data,
                                 .fs_path = buf_text(&decoder->inner),
                                 .device = facts->device,
                                 .magic = facts->magic,
                                 .mount_namespace = facts->mount_namespace};
}

static void translate(struct decoder *decoder, const struct mounted_file *file, size_t operand,
                      struct file_object *object)
{
    struct translation *ours = &decoder->translations[operand];
    object->path_unknown |= !mount_views_translate(tracker_mount_views(decoder->tracker), file, ours);
    object->ns_path = file->ns_path;
    object->path = ours->path.data;
    object->lower = ours->lower.data;
    object->mount_namespace = file->mount_namespace;
}

static void unpack_socket(const struct socket_facts *facts, struct endpoint *endpoint)
{
    bool internet = facts->family == AF_INET || facts->family == AF_INET6;
    *endpoint = (struct endpoint){.protocol = "other",
                                  .peer_pid = (pid_t)facts->peer_pid,
                                  .stream = facts->type == SOCK_STREAM || facts->type == SOCK_SEQPACKET};
    if (facts->family == AF_UNIX) {
        endpoint->protocol = "unix";
        format_sockaddr((struct bytes){facts->name, facts->name_size}, endpoint->peer,
                        sizeof(endpoint->peer));
    } else if (facts->family == AF_NETLINK) {
        strcpy(endpoint->peer, "netlink");
    }
    if (!internet)
        return;
    endpoint->protocol = facts->type == SOCK_STREAM       ? "tcp"
                         : facts->protocol == IPPROTO_UDP ? "udp"
                                                          : "other";
    if (facts->local_port)
        strcpy(endpoint->local,
               show_address(address_of(facts->family, facts->local, facts->local_port)).text);
    if (facts->peer_port)
        strcpy(endpoint->peer, show_address(address_of(facts->family, facts->peer, facts->peer_port)).text);
}

/* Returns the last foreign file. */
static struct mounted_file unpack_parts(struct decoder *decoder, const struct record *record, size_t size,
                                        struct call *call)
{
    struct mounted_file foreign = {0};
    const struct part *previous = NULL;
    const struct file_facts *described[OPERAND_COUNT] = {0};
    for (size_t at = sizeof(*record); at + sizeof(struct part) <= size;) {
        const struct part *part = (const void *)((const char *)record + at);
        struct operand *operand = &call->operands[part->operand];
        if (part->kind == PART_FILE) {
            unpack_file(decoder, part, &operand->object);
            described[part->operand] = (const void *)(part + 1);
        } else if (part->kind == PART_INNER && previous) {
            foreign = unpack_inner(decoder, part, (const void *)(previous + 1));
            if (record->kind != RECORD_MOUNT)
                translate(decoder, &foreign, part->operand, &operand->object);
        } else if (part->kind == PART_SOCKET) {
            unpack_socket((const void *)(part + 1), &decoder->endpoints[part->operand]);
            operand->object.endpoint = &decoder->endpoints[part->operand];
        } else if (part->kind == PART_TEXT) {
            operand->text = part->size ? (const char *)(part + 1) : NULL;
            operand->unreadable = !part->size;
        } else {
            call->blob = (struct bytes){(const char *)(part + 1), part->size};
        }
        at += sizeof(*part) + roundup(part->size, 8);
        previous = part;
    }

    bool opens = record->kind == RECORD_CALL && call->syscall->rule.operands[1].fd == FROM_RESULT;
    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        const struct file_facts *facts = described[i];
        if (!facts)
            continue;

        struct kernel_identity identity = {
            .device = facts->device,
            .inode = facts->inode,
            .volume = facts->volume,
            .magic = facts->magic,
            .mode = facts->mode,
        };
        bool opened = i == 1 && (opens || record->kind == RECORD_EXEC);
        tracker_identify(decoder->tracker, call, &identity, &call->operands[i].object, opened);
    }
    return foreign;
}

struct arriving_table {
    mounts table;
    uint32_t mount_namespace;
};

static void free_table(void *arriving)
{
    if (arriving)
        mounts_cleanup(&((struct arriving_table *)arriving)->table);
    free(arriving);
}

static void take_mount(struct decoder *decoder, const struct record *record, const struct mounted_file *root)
{
    if (!record->args[0])
        free_table(map_remove(&decoder->tables, KEY(record->tid)));
    struct arriving_table *arriving = map_make(&decoder->tables, KEY(record->tid), sizeof(*arriving));
    if (root->ns_path) {
        arriving->mount_namespace = root->mount_namespace;
        vec_push(&arriving->table, (struct mount_entry){.id = record->args[1],
                                                        .parent = record->args[2],
                                                        .device = root->device,
                                                        .root = xstrdup(root->fs_path),
                                                        .point = xstrdup(root->ns_path),
                                                        .magic = root->magic});
    } else if (!record->args[1]) {
        mount_views_set_table(tracker_mount_views(decoder->tracker), arriving->mount_namespace,
                              &arriving->table);
        free_table(map_remove(&decoder->tables, KEY(record->tid)));
    }
}

static void take_call(struct decoder *decoder, const struct record *record, struct call *call)
{
    memcpy(&call->values[1], record->args, sizeof(record->args));
    call->result = record->result;
    if (call->syscall->rule.timed && call->values[BEGAN_AT])
        call->began = (int64_t)call->values[BEGAN_AT] + host_clock_offset();
    if (record->rule >= FIRST_URING_RULE)
        copies_fill(&decoder->copies, call);
    else if (call->syscall->rule.by_name && !copies_check(&decoder->copies, call) && !call_errno(call))
        tracker_blind(decoder->tracker, call, call->syscall->rule.aspects, NULL,
                      "another thread rewrote a path during %s", call->syscall->name);
    if (call->syscall != &unseen_uring || !decoder->follows_uring)
        tracker_call(decoder->tracker, call);
}

static void free_arguments(void *arguments)
{
    if (arguments)
        buf_cleanup(arguments);
    free(arguments);
}

static void take_exec(struct decoder *decoder, const struct record *record, const struct call *call)
{
    struct buf *arguments = map_remove(&decoder->arguments, KEY(call->tid)) ?: NEW(struct buf);
    bool cut = arguments->size != record->process.arguments_size;
    if (arguments->size && arguments->data[arguments->size - 1])
        buf_char(arguments, '\0');
    buf_text(arguments);
    tracker_thread_exit(decoder->tracker, record->process.old_tid);
    tracker_set_cwd(decoder->tracker, call);
    tracker_exec(decoder->tracker, call,
                 &(struct exec){.arguments = buf_bytes(arguments),
                                .parent = record->process.parent,
                                .scripted = record->process.scripted,
                                .cut = cut,
                                .code_start = record->process.code_start,
                                .loader_base = record->process.loader_base});
    free_arguments(arguments);
}

/* The pieces of a stack are gathered after the address of the first. */
static void take_crash(struct decoder *decoder, const struct record *record, const struct call *call)
{
    struct buf *stack = map_make(&decoder->arguments, KEY(call->tid), sizeof(*stack));
    uint64_t start = record->args[0];
    if (!stack->size)
        buf_add(stack, &start, sizeof(start));
    memcpy(&start, stack->data, sizeof(start));
    if (record->kind == RECORD_STACK) {
        if (record->args[0] == start + stack->size - sizeof(start))
            buf_add(stack, call->blob.data, call->blob.size);
        return;
    }
    struct snapshot snapshot = {.stack = {stack->data + sizeof(start), stack->size - sizeof(start)},
                                .stack_start = start};
    snapshot_set_registers(&snapshot, (const void *)call->blob.data);
    tracker_fault(decoder->tracker, call, &snapshot);
    free_arguments(map_remove(&decoder->arguments, KEY(call->tid)));
}

static void take_process_record(struct decoder *decoder, const struct record *record, const struct call *call)
{
    struct tracker *tracker = decoder->tracker;
    switch (record->kind) {
    case RECORD_FORK:
        tracker_fork(tracker, call, record->process.parent, record->process.shares_memory);
        break;
    case RECORD_ARGUMENTS:
        if (!record->args[0])
            free_arguments(map_remove(&decoder->arguments, KEY(call->tid)));
        buf_add(map_make(&decoder->arguments, KEY(call->tid), sizeof(struct buf)), call->blob.data,
                call->blob.size);
        break;
    case RECORD_EXEC:
        take_exec(decoder, record, call);
        break;
    case RECORD_EXIT:
        tracker_exit(tracker, call, (int)record->wait_status);
        /* fall through */
    case RECORD_THREAD_EXIT:
        tracker_thread_exit(tracker, call->tid);
        memos_forget(&decoder->memos, call->tid);
        break;
    case RECORD_SIGNAL:
        tracker_signal(tracker, call, record->signal.number, record->signal.code, record->signal.detail);
        break;
    case RECORD_STACK:
    case RECORD_CRASH:
        take_crash(decoder, record, call);
        break;
    case RECORD_PEAK:
        tracker_peak(tracker, call, record->faults * decoder->page_size);
        break;
    default:
        break;
    }
}

int64_t decoder_take(struct decoder *decoder, const struct record *record, size_t size)
{
    struct tracker *tracker = decoder->tracker;
    struct call call = {.syscall = decoder->syscalls[record->rule],
                        .time = (int64_t)record->time + host_clock_offset(),
                        .pid = record->pid,
                        .tid = record->tid,
                        .compat = record->rule >= FIRST_COMPAT_RULE && record->rule < FIRST_URING_RULE,
                        .resident = record->resident * decoder->page_size};
    struct run_totals run = record->run;
    run.last += (uint64_t)host_clock_offset();
    struct mounted_file foreign = unpack_parts(decoder, record, size, &call);
    if (record->kind == RECORD_CLOSE || record->kind == RECORD_RUN_START ||
        (record->kind == RECORD_CALL && call.syscall->rule.operands[1].fd == FROM_RESULT))
        memos_apply(&decoder->memos, record, &call);
    switch (record->kind) {
    case RECORD_CALL:
        take_call(decoder, record, &call);
        break;
    case RECORD_NAME:
        copies_add(&decoder->copies, record, call.operands[0].text);
        break;
    case RECORD_MOUNT:
        take_mount(decoder, record, &foreign);
        break;
    case RECORD_UNFINISHED:
        tracker_unfinished(tracker, &call);
        break;
    case RECORD_CLOSE:
        memcpy(&call.values[1], record->args, sizeof(record->args));
        tracker_close(tracker, &call);
        break;
    case RECORD_RUN_START:
        tracker_io_start(tracker, &call, &run);
        break;
    case RECORD_RUN_MORE:
        tracker_io_continue(tracker, &call, &run);
        break;
    case RECORD_RACE:
        tracker_blind(tracker, &call, call.syscall->rule.aspects, NULL,
                      "another thread replaced a descriptor or the directory during %s", call.syscall->name);
        break;
    case RECORD_INHERITED:
        call.result = record->result;
        tracker_inherit(tracker, &call);
        break;
    default:
        take_process_record(decoder, record, &call);
    }
    return call.time;
}

struct decoder *decoder_new(struct tracker *tracker)
{
    struct decoder *decoder = NEW(struct decoder);
    decoder->tracker = tracker;
    decoder->page_size = (uint64_t)getpagesize();
    for (unsigned i = 0; i < RULE_COUNT; i++)
        decoder->syscalls[i] = syscall_at(i);
    return decoder;
}

void decoder_follow_uring(struct decoder *decoder)
{
    decoder->follows_uring = true;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    for (size_t i = 0; i < OPERAND_COUNT; i++) {
        buf_cleanup(&decoder->paths[i]);
        translation_cleanup(&decoder->translations[i]);
    }
    buf_cleanup(&decoder->inner);
    copies_cleanup(&decoder->copies);
    memos_clear(&decoder->memos);
    map_clear(&decoder->tables, free_table);
    map_clear(&decoder->arguments, free_arguments);
    free(decoder);
}
