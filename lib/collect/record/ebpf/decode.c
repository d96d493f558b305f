/*
 * Hands each record to the tracker function for its kind. A record that is only a piece of something, such as
 * one mount of a table, is kept by its thread's id until the rest has come.
 */
#include "collect/record/ebpf/decode.h"

#include <unistd.h>

#include "base/host.h"
#include "collect/record/ebpf/fd_cache.h"
#include "collect/record/ebpf/kernel_paths.h"
#include "collect/record/ebpf/parts.h"
#include "collect/record/ebpf/prints.h"

struct record_decoder {
    struct tracker *tracker;
    const struct syscall *syscalls[RULE_COUNT]; /* the results of syscall_at(), which is slow */
    uint64_t page_size;
    bool follows_uring;
    struct part_storage parts;
    struct fd_cache fd_cache;
    struct kernel_paths kernel_paths;
    struct prints prints;

    /* What is still arriving, by tid. */
    struct map mount_tables; /* of struct partial_mounts */
    struct map memory;       /* of struct partial_memory */
};

struct partial_mounts {
    mounts table;
    uint32_t mount_namespace;
};

/* The strings of an exec, or the stack at a crash. */
struct partial_memory {
    struct buf bytes; /* the arguments or the stack */
    struct buf environment;
    uint64_t start; /* the address of a stack */
};

static void free_partial_mounts(void *value)
{
    struct partial_mounts *partial = value;

    if (partial)
        mounts_cleanup(&partial->table);
    free(partial);
}

static void free_partial_memory(void *value)
{
    struct partial_memory *partial = value;

    if (partial) {
        buf_cleanup(&partial->bytes);
        buf_cleanup(&partial->environment);
    }
    free(partial);
}

static struct partial_memory *memory_of(struct record_decoder *decoder, uint32_t tid)
{
    return map_make(&decoder->memory, KEY(tid), sizeof(struct partial_memory));
}

static void drop_memory(struct record_decoder *decoder, uint32_t tid)
{
    free_partial_memory(map_remove(&decoder->memory, KEY(tid)));
}

static void take_mount(struct record_decoder *decoder, const struct record *record)
{
    const struct mounted_file *root = &decoder->parts.mounted;

    if (record->mount.index == 0)
        free_partial_mounts(map_remove(&decoder->mount_tables, KEY(record->tid)));
    struct partial_mounts *partial = map_make(&decoder->mount_tables, KEY(record->tid), sizeof(*partial));

    if (root->ns_path) {
        partial->mount_namespace = root->mount_namespace;
        vec_push(&partial->table, (struct mount_entry){.id = record->mount.id,
                                                       .parent = record->mount.parent_id,
                                                       .device = root->device,
                                                       .root = xstrdup(root->fs_path),
                                                       .point = xstrdup(root->ns_path),
                                                       .magic = root->magic});
    } else if (record->mount.id == 0) {
        mount_views_set_table(tracker_mount_views(decoder->tracker), partial->mount_namespace,
                              &partial->table);
        free_partial_mounts(map_remove(&decoder->mount_tables, KEY(record->tid)));
    }
}

static void load_arguments(const struct record *record, struct call *call)
{
    memcpy(&call->values[ARG1], record->args, sizeof(record->args));
}

static void take_call(struct record_decoder *decoder, const struct record *record, struct call *call)
{
    const struct rule *rule = &call->syscall->rule;

    load_arguments(record, call);
    call->result = record->result;
    if (rule->timed && call->values[BEGAN_AT])
        call->began = (int64_t)call->values[BEGAN_AT] + host_clock_offset();

    if (record->rule >= FIRST_URING_RULE) {
        kernel_paths_fill(&decoder->kernel_paths, call);
    } else if (rule->by_name) {
        bool certain = kernel_paths_check(&decoder->kernel_paths, call);
        if (!certain && !call_errno(call))
            tracker_blind(decoder->tracker, call, rule->aspects, NULL,
                          "another thread rewrote a path during %s", call->syscall->name);
    }

    if (call->syscall == &unseen_uring && decoder->follows_uring)
        return;
    tracker_call(decoder->tracker, call);
}

static void take_io(struct record_decoder *decoder, const struct record *record, const struct call *call)
{
    struct batch_totals totals = record->io;

    totals.last += (uint64_t)host_clock_offset();
    if (record->kind == RECORD_IO_START)
        tracker_io_start(decoder->tracker, call, &totals);
    else
        tracker_io_continue(decoder->tracker, call, &totals);
}

static void take_arguments(struct record_decoder *decoder, const struct record *record,
                           const struct call *call)
{
    if (record->strings_offset == 0)
        drop_memory(decoder, call->tid);
    buf_add(&memory_of(decoder, call->tid)->bytes, call->blob.data, call->blob.size);
}

static void take_environment(struct record_decoder *decoder, const struct record *record,
                             const struct call *call)
{
    struct buf *environment = &memory_of(decoder, call->tid)->environment;

    if (record->strings_offset == environment->size)
        buf_add(environment, call->blob.data, call->blob.size);
}

static void take_exec(struct record_decoder *decoder, const struct record *record, const struct call *call)
{
    struct buf *arguments = &memory_of(decoder, call->tid)->bytes;
    const struct buf *environment = &memory_of(decoder, call->tid)->environment;
    const struct file_object *directory = &call->operands[0].object;
    bool cut = arguments->size != record->process.arguments_size;

    /* If the last argument is cut short, it lacks its NUL. */
    if (arguments->size && arguments->data[arguments->size - 1])
        buf_char(arguments, '\0');
    buf_text(arguments);

    struct exec exec = {
        .arguments = buf_bytes(arguments),
        .parent = record->process.parent,
        .scripted = record->process.scripted,
        .cut = cut,
        .directory = directory->path_unknown ? NULL : directory->path,
        .environment = buf_bytes(environment),
        .environment_cut = environment->size != record->process.environment_size,
        .code_start = record->process.code_start,
        .loader_base = record->process.loader_base,
    };
    tracker_thread_exit(decoder->tracker, record->process.old_tid);
    tracker_set_cwd(decoder->tracker, call);
    tracker_exec(decoder->tracker, call, &exec);
    drop_memory(decoder, call->tid);
}

/* The stack is kept from its first piece up to the first gap. */
static void take_stack(struct record_decoder *decoder, const struct record *record, const struct call *call)
{
    struct partial_memory *stack = memory_of(decoder, call->tid);

    if (!stack->bytes.size)
        stack->start = record->stack_address;
    if (record->stack_address == stack->start + stack->bytes.size)
        buf_add(&stack->bytes, call->blob.data, call->blob.size);
}

static void take_crash(struct record_decoder *decoder, const struct record *record, const struct call *call)
{
    struct partial_memory *stack = memory_of(decoder, call->tid);
    struct snapshot snapshot = {.stack = {buf_text(&stack->bytes), stack->bytes.size},
                                .stack_start = stack->start};

    snapshot_set_registers(&snapshot, (const void *)call->blob.data);
    tracker_fault(decoder->tracker, call, &snapshot, record->python_state);
    drop_memory(decoder, call->tid);
}

static void take_thread_exit(struct record_decoder *decoder, uint32_t tid)
{
    tracker_thread_exit(decoder->tracker, tid);
    fd_cache_remove_thread(&decoder->fd_cache, tid);
}

static void dispatch(struct record_decoder *decoder, const struct record *record, struct call *call)
{
    struct tracker *tracker = decoder->tracker;

    switch ((enum record_kind)record->kind) {
    case RECORD_CALL:
        take_call(decoder, record, call);
        break;
    case RECORD_CLOSE:
        load_arguments(record, call);
        tracker_close(tracker, call);
        break;
    case RECORD_IO_START:
    case RECORD_IO_MORE:
        take_io(decoder, record, call);
        break;
    case RECORD_RACE:
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "another thread replaced a descriptor or the directory during %s", call->syscall->name);
        break;
    case RECORD_UNFINISHED:
        tracker_unfinished(tracker, call);
        break;
    case RECORD_FILENAME:
        kernel_paths_add(&decoder->kernel_paths, record, call->operands[0].text);
        break;
    case RECORD_MOUNT:
        take_mount(decoder, record);
        break;
    case RECORD_INHERITED:
        call->result = record->result;
        tracker_inherit(tracker, call);
        break;
    case RECORD_FORK:
        tracker_fork(tracker, call, record->process.parent, record->process.shares_memory);
        break;
    case RECORD_ARGUMENTS:
        take_arguments(decoder, record, call);
        break;
    case RECORD_ENVIRONMENT:
        take_environment(decoder, record, call);
        break;
    case RECORD_EXEC:
        take_exec(decoder, record, call);
        break;
    case RECORD_THREAD_EXIT:
        prints_take_gaps(&decoder->prints, tracker, record, call);
        take_thread_exit(decoder, call->tid);
        break;
    case RECORD_EXIT:
        prints_take_gaps(&decoder->prints, tracker, record, call);
        tracker_exit(tracker, call, (int)record->wait_status);
        take_thread_exit(decoder, call->tid);
        break;
    case RECORD_SIGNAL:
        tracker_signal(tracker, call, record->signal.number, record->signal.code, record->signal.detail);
        break;
    case RECORD_STACK:
        take_stack(decoder, record, call);
        break;
    case RECORD_BLOCK:
        tracker_copy_memory(tracker, call, record->block_address);
        break;
    case RECORD_CRASH:
        take_crash(decoder, record, call);
        break;
    case RECORD_PEAK:
        tracker_peak(tracker, call, record->minor_faults * decoder->page_size);
        break;
    case RECORD_PRINT:
        prints_take_piece(&decoder->prints, tracker, record, call);
        break;
    case RECORD_PRINT_GAPS:
        prints_take_gaps(&decoder->prints, tracker, record, call);
        break;
    }
}

/* In any other record, the bytes of record->fd_cache may be those of record->resident. */
static bool may_use_fd_cache(const struct record *record, const struct rule *rule)
{
    return record->kind == RECORD_CLOSE || record->kind == RECORD_IO_START ||
           (record->kind == RECORD_CALL && (rule_opens_file(rule) || rule->action == ACTION_FCNTL));
}

int64_t record_decoder_take(struct record_decoder *decoder, const struct record *record, size_t size)
{
    struct call call = {
        .syscall = decoder->syscalls[record->rule],
        .time = (int64_t)record->time + host_clock_offset(),
        .pid = record->pid,
        .tid = record->tid,
        .compat = record->rule >= FIRST_COMPAT_RULE && record->rule < FIRST_URING_RULE,
        .resident = record->resident * decoder->page_size,
    };

    parts_unpack(&decoder->parts, decoder->tracker, record, size, &call);
    if (may_use_fd_cache(record, &call.syscall->rule))
        fd_cache_apply(&decoder->fd_cache, record, &call);

    dispatch(decoder, record, &call);
    return call.time;
}

int64_t record_decoder_skip_print(struct record_decoder *decoder, const struct record *record)
{
    struct call call = {
        .time = (int64_t)record->time + host_clock_offset(), .pid = record->pid, .tid = record->tid};

    prints_skip_piece(&decoder->prints, decoder->tracker, record, &call);
    return call.time;
}

struct record_decoder *record_decoder_new(struct tracker *tracker)
{
    struct record_decoder *decoder = NEW(struct record_decoder);

    decoder->tracker = tracker;
    decoder->page_size = (uint64_t)getpagesize();
    for (unsigned i = 0; i < RULE_COUNT; i++)
        decoder->syscalls[i] = syscall_at(i);
    return decoder;
}

void record_decoder_follow_uring(struct record_decoder *decoder)
{
    decoder->follows_uring = true;
}

void record_decoder_free(struct record_decoder *decoder)
{
    if (!decoder)
        return;

    part_storage_cleanup(&decoder->parts);
    fd_cache_cleanup(&decoder->fd_cache);
    kernel_paths_cleanup(&decoder->kernel_paths);
    prints_cleanup(&decoder->prints);
    map_clear(&decoder->mount_tables, free_partial_mounts);
    map_clear(&decoder->memory, free_partial_memory);
    free(decoder);
}
