/* Unpacks a message's items into the operands of a call, and hands that to the tracker. */
#include "collect/record/ptrace/decode.h"

#include <fcntl.h>
#include <linux/magic.h>

/* Gives `object` the path that the file has among the recorder's own mounts. */
static void translate(struct trace_decoder *decoder, int operand, const struct file_facts *facts,
                      struct file_object *object)
{
    struct translation *translation = &decoder->translations[operand];
    struct mounted_file file = {
        .ns_path = object->path,
        .fs_path = object->path + strlen(object->path) + 1,
        .device = facts->filesystem,
        .magic = facts->magic,
        .mount_namespace = facts->mount_namespace,
    };

    if (!mount_views_translate(tracker_mount_views(decoder->tracker), &file, translation))
        object->path_unknown = true;
    object->path = translation->path.data;
    object->lower = translation->lower.data;
    object->ns_path = file.ns_path;
    object->mount_namespace = file.mount_namespace;
    object->mount_id = facts->mount_id;

    /* The file is named by its layer, so it must have the identity that it has there. */
    if (facts->magic == OVERLAYFS_SUPER_MAGIC && !facts->removed) {
        struct resolved_path in_layer = {.lookup_path = translation->lookup_path.data};
        tracker_stat(decoder->tracker, &in_layer);
        object->device = in_layer.device;
        object->inode = in_layer.inode;
    }
}

static void unpack_file(struct trace_decoder *decoder, const struct trace_item *item, struct call *call)
{
    const struct file_facts *facts = (const void *)item_data(item).data;
    struct file_object *object = &call->operands[item->operand].object;
    unsigned mode = facts->flags & O_PATH ? O_ACCMODE : facts->flags & O_ACCMODE;

    *object = (struct file_object){
        .path = (const char *)(facts + 1),
        .kind = file_kind_name(facts->kind),
        .key = facts->key,
        .device = facts->device,
        .inode = facts->inode,
        .size = facts->size,
        .links = facts->links,
        .flags = facts->flags,
        .readable = mode == O_RDONLY || mode == O_RDWR,
        .writable = mode == O_WRONLY || mode == O_RDWR,
        .created = facts->created,
        .maybe_created = facts->maybe_created,
        .removed = facts->removed,
        .path_unknown = facts->path_unknown,
        .via_proc_fd = facts->via_proc_fd,
    };
    if (facts->other_mounts)
        translate(decoder, item->operand, facts, object);
    if (object->device && *object->path == '/' && !object->path_unknown)
        tracker_note_device(decoder->tracker, call->time, object->path, object->device);
}

static void unpack_socket(struct trace_decoder *decoder, const struct trace_item *item, struct call *call)
{
    const struct socket_facts *facts = (const void *)item_data(item).data;
    struct endpoint *endpoint = &decoder->endpoints[item->operand];

    endpoint->protocol = protocol_name(facts->protocol);
    endpoint->stream = facts->stream;
    endpoint->peer_pid = facts->peer_pid;
    memcpy(endpoint->local, facts->local, sizeof(endpoint->local));
    memcpy(endpoint->peer, facts->peer, sizeof(endpoint->peer));
    call->operands[item->operand].object.endpoint = endpoint;
}

static void unpack_items(struct trace_decoder *decoder, const struct trace_message *message,
                         struct call *call)
{
    for (const struct trace_item *item = NULL; (item = message_next_item(message, item));) {
        struct operand *operand = &call->operands[item->operand];

        switch ((enum trace_item_kind)item->kind) {
        case ITEM_FILE:
            unpack_file(decoder, item, call);
            break;
        case ITEM_SOCKET:
            unpack_socket(decoder, item, call);
            break;
        case ITEM_TEXT:
            operand->text = item->size ? item_data(item).data : NULL;
            operand->unreadable = !item->size;
            break;
        case ITEM_BLOB:
            call->blob = item_data(item);
            break;
        case ITEM_MOUNT:
            break;
        }
    }
}

static void take_mounts(struct tracker *tracker, const struct trace_message *message)
{
    mounts table = {0};

    for (const struct trace_item *item = NULL; (item = message_next_item(message, item));) {
        const struct mount_facts *facts = (const void *)item_data(item).data;
        const char *root = (const char *)(facts + 1);

        vec_push(&table, (struct mount_entry){.id = facts->id,
                                              .parent = facts->parent,
                                              .device = facts->device,
                                              .root = xstrdup(root),
                                              .point = xstrdup(root + strlen(root) + 1),
                                              .magic = facts->magic});
    }
    mount_views_set_table(tracker_mount_views(tracker), message->mount_namespace, &table);
}

static void load_values(const struct trace_message *message, struct call *call)
{
    memcpy(&call->values[ARG1], &message->call.values[ARG1], (ARG6 - ARG1 + 1) * sizeof(uint64_t));
    call->began = message->call.began;
}

static void take_io(struct tracker *tracker, const struct trace_message *message, const struct call *call)
{
    struct batch_totals totals = message->io;

    totals.last = (uint64_t)message->time;
    if (message->kind == TRACE_IO_START)
        tracker_io_start(tracker, call, &totals);
    else
        tracker_io_continue(tracker, call, &totals);
}

/* The operand OPERAND_OTHER is the working directory. */
static void take_exec(struct tracker *tracker, const struct trace_message *message, const struct call *call)
{
    const struct file_object *directory = &call->operands[OPERAND_OTHER].object;
    size_t arguments_size = message->process.arguments_size;
    struct exec exec = {
        .arguments = {call->blob.data, arguments_size},
        .parent = message->process.parent,
        .scripted = message->process.scripted,
        .cut = message->process.arguments_cut,
        .directory = directory->path_unknown ? NULL : directory->path,
        .environment = {call->blob.data + arguments_size, call->blob.size - arguments_size},
        .environment_cut = message->process.environment_cut,
    };

    tracker_thread_exit(tracker, message->process.old_tid);
    tracker_exec(tracker, call, &exec);

    /* A program that is not readable is known only by the name that was given. */
    if (message->process.unprivileged)
        tracker_check_privileges(tracker, call,
                                 call->operands[1].object.path
                                     ?: tracker_resolve(tracker, call, 0, PATH_FOLLOW).path);
}

static void take_crash(struct tracker *tracker, const struct trace_message *message, const struct call *call)
{
    size_t registers_size = sizeof(struct user_regs_struct);
    struct snapshot snapshot = {
        .stack = {call->blob.data + registers_size, call->blob.size - registers_size},
        .stack_start = message->stack_start,
    };

    snapshot_set_registers(&snapshot, (const void *)call->blob.data);
    tracker_fault(tracker, call, &snapshot, (uint64_t)message->result);
}

static void take_gap(struct tracker *tracker, const struct trace_message *message, const struct call *call)
{
    const char *name = syscall_name(message->rule) ?: call->syscall->name;
    unsigned affects = message->gap.affects;

    switch (message->gap.reason) {
    case TRACE_GAP_NOT_DUMPABLE:
        tracker_blind(
            tracker, call, affects, REMEDY_EBPF,
            "the tracer could not read the arguments of %s, as happens when a process is not dumpable", name);
        break;
    case TRACE_GAP_PATH_REWRITTEN:
        tracker_blind(tracker, call, affects, NULL, "another thread rewrote a path during %s", name);
        break;
    case TRACE_GAP_DESCRIPTOR_REPLACED:
        tracker_blind(tracker, call, affects, NULL, "another thread replaced a descriptor during %s", name);
        break;
    case TRACE_GAP_CUT_SHORT:
        tracker_blind(tracker, call, affects, NULL, "a thread was ended during %s", name);
        break;
    case TRACE_GAP_PAYLOAD:
        tracker_blind(tracker, call, affects, REMEDY_EBPF,
                      "the tracer could not see what %s sent or received", name);
        break;
    case TRACE_GAP_PEAK:
        tracker_blind(tracker, call, affects, NULL,
                      "a process was killed before its peak of memory was read");
        break;
    }
}

void trace_decoder_take(struct trace_decoder *decoder, const struct trace_message *message)
{
    struct tracker *tracker = decoder->tracker;
    struct call call = {
        .syscall = decoder->plans[message->rule].syscall,
        .time = message->time,
        .pid = message->pid,
        .tid = message->tid,
        .result = message->result,
        .compat = message->rule >= FIRST_COMPAT_RULE && message->rule < FIRST_URING_RULE,
        .resident = message->resident,
    };

    unpack_items(decoder, message, &call);
    switch ((enum trace_message_kind)message->kind) {
    case TRACE_CALL:
        load_values(message, &call);
        tracker_call(tracker, &call);
        break;
    case TRACE_CLOSE:
        load_values(message, &call);
        tracker_close(tracker, &call);
        break;
    case TRACE_IO_START:
    case TRACE_IO_MORE:
        take_io(tracker, message, &call);
        break;
    case TRACE_PRINT:
        tracker_print(
            tracker, &call,
            &(struct print){.fd = message->print_fd, .written = (uint64_t)call.result, .tail = call.blob});
        break;
    case TRACE_PRINT_GAP:
        tracker_print_gap(tracker, &call, message->print_fd);
        break;
    case TRACE_INHERITED:
        tracker_inherit(tracker, &call);
        break;
    case TRACE_MOUNTS:
        take_mounts(tracker, message);
        break;
    case TRACE_ADOPTED:
        tracker_adopt(tracker, call.pid);
        tracker_adopt_mappings(tracker, (pid_t)call.pid);
        break;
    case TRACE_FORK:
        tracker_fork(tracker, &call, message->process.parent, message->process.shares_memory);
        break;
    case TRACE_EXEC:
        take_exec(tracker, message, &call);
        break;
    case TRACE_DIRECTORY:
        tracker_set_cwd(tracker, &call);
        break;
    case TRACE_SIGNAL:
        tracker_signal(tracker, &call, message->signal.number, message->signal.code, message->signal.detail);
        break;
    case TRACE_CODE:
        tracker_add_code(tracker, &call, &call.operands[0].object,
                         (struct region){.start = message->code.start,
                                         .end = message->code.end,
                                         .offset = message->code.offset});
        break;
    case TRACE_MEMORY:
        tracker_copy_memory(tracker, &call, message->memory_address);
        break;
    case TRACE_CRASH:
        take_crash(tracker, message, &call);
        break;
    case TRACE_PEAK:
        tracker_peak(tracker, &call, message->faulted_bytes);
        break;
    case TRACE_EXIT:
        tracker_exit(tracker, &call, (int)message->result);
        tracker_thread_exit(tracker, call.tid);
        break;
    case TRACE_THREAD_EXIT:
        tracker_thread_exit(tracker, call.tid);
        break;
    case TRACE_GAP:
        take_gap(tracker, message, &call);
        break;
    case TRACE_HINDERED:
        tracker_hindered(tracker, &call, message->hindrance);
        break;
    case TRACE_COUNT:
        tracker_count(tracker, syscall_name(message->rule) ?: "unknown", message->count.calls,
                      message->count.errors);
        break;
    case TRACE_TRAFFIC:
    case TRACE_READY:
    case TRACE_END:
        break;
    }
}

void trace_decoder_cleanup(struct trace_decoder *decoder)
{
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        translation_cleanup(&decoder->translations[i]);
}
