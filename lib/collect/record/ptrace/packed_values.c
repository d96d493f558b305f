/*
 * A program reads the clock through the vDSO, without a call that could stop. So the vDSO is struck out of
 * each program's auxiliary vector, and its C library falls back to system calls. The tracer answers those for
 * the wall clock itself, which takes one stop. For everything else the kernel makes the call, and the tracer
 * overwrites what it has returned.
 */
#include "collect/record/ptrace/packed_values.h"

#include <elf.h>
#include <linux/futex.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "collect/pack/listing_order.h"
#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/tasks.h"

/* The kernel puts so many at AT_RANDOM. */
#define AUXILIARY_RANDOM_SIZE 16
#define AUXILIARY_ENTRY_LIMIT 64
#define LISTING_SIZE_LIMIT MIB
#define UUID_PATH "/proc/sys/kernel/random/uuid"
#define MICROSECOND (MILLISECOND / 1000)

/* Random bytes. */

struct random_destination {
    struct traced_task *task;
    const memory_spans *spans;
};

static void write_random(void *context, size_t offset, struct bytes piece)
{
    const struct random_destination *destination = context;

    memory_write_data(destination->task, destination->spans, offset, piece);
}

static void give_random(struct traced_task *task, const memory_spans *spans, size_t size)
{
    readings_random(task->packed, size, write_random, &(struct random_destination){task, spans});
}

static void give_random_at(struct traced_task *task, uint64_t address, size_t size)
{
    give_random(task, &(memory_spans){.at = &(struct memory_span){address, size}, .count = 1}, size);
}

static bool is_source_of_randomness(const char *path)
{
    return ends_with(path, "/dev/urandom") || ends_with(path, "/dev/random") || ends_with(path, UUID_PATH);
}

/* The path of the descriptor's file if that is such a source, and otherwise NULL. The caller frees it. */
static char *source_of_randomness(const struct traced_task *task, int fd)
{
    AUTO_FREE char *link = xprintf("/proc/%s", descriptor_link(task, fd).text);
    AUTO_FREE char *path = file_link_target(link);

    return path && is_source_of_randomness(path) ? TAKE(path) : NULL;
}

static void watch_reads(const struct tracer *tracer, struct traced_task *task, bool watches)
{
    struct traced_process *process = task->process;
    bool stopped_before = process->stops_for_randomness;

    process->reads_randomness = watches;
    process->stops_for_randomness = watches && !tracer->setup->choice.reads;
    if (process->stops_for_randomness && !stopped_before)
        task_interrupt_siblings(tracer, task);
}

void packed_values_note_open(struct tracer *tracer, struct traced_task *task, const char *live)
{
    /* A relative path is not known in full. */
    if (ends_with(live, "/urandom") || ends_with(live, "/random") || ends_with(live, "/uuid"))
        watch_reads(tracer, task, true);
}

static bool has_source_of_randomness(const struct traced_task *task)
{
    AUTO(pids) pids fds = {0};

    descriptors_list(task, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *source = source_of_randomness(task, *fd);
        if (source)
            return true;
    }
    return false;
}

/* The start of a program. */

static bool edit_auxiliary_vector(struct traced_task *task, struct buf *vector)
{
    struct user_regs_struct registers;
    if (!task_read_registers(task, &registers))
        return false;

    /* The stack has argc, the arguments and the environment, each list with a NULL, and then the vector. */
    uint64_t address = registers_stack_pointer(&registers);
    task->call.compat = false;
    address += (1 + memory_read_number(task, address, sizeof(uint64_t)) + 1) * sizeof(uint64_t);
    size_t variables = memory_count_pointers(task, address);
    if (variables == SIZE_MAX)
        return false;
    address += (variables + 1) * sizeof(uint64_t);

    vector->size = 0;
    memory_append(task, address, AUXILIARY_ENTRY_LIMIT * sizeof(Elf64_auxv_t), vector);
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector->size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;

        memcpy(&entry, vector->data + at, sizeof(entry));
        if (entry.a_type == AT_NULL)
            return true;
        if (entry.a_type == AT_RANDOM)
            give_random_at(task, entry.a_un.a_val, AUXILIARY_RANDOM_SIZE);
        if (entry.a_type == AT_SYSINFO_EHDR)
            memory_write(task, address + at, KEY((Elf64_auxv_t){.a_type = AT_IGNORE}));
    }
    return false;
}

void packed_values_begin_program(struct tracer *tracer, struct traced_task *task)
{
    bool was_denied = task->call.denied;

    if (!edit_auxiliary_vector(task, &tracer->packing->scratch))
        journal_gap(tracer->packing->journal, false,
                    "a program was 32-bit, which a replay does not run, or was not dumpable");
    if (task->process->reads_randomness)
        watch_reads(tracer, task, has_source_of_randomness(task));
    task->call.denied = was_denied;
}

/* The clock. If the answer cannot be written, the kernel makes the call and reports that. */

static void answer_clock(struct packing *packing, struct traced_task *task, enum pack_action action)
{
    const uint64_t *values = task->call.values;
    int clock = (int)values[ARG1];
    if (action == PACK_CLOCK_GETTIME && clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE)
        return;

    int64_t now = readings_clock(&packing->readings, task->packed);
    struct timespec fine = timespec_of(now);
    struct timeval coarse = {fine.tv_sec, fine.tv_nsec / MICROSECOND};
    bool written;

    if (action == PACK_CLOCK_GETTIME)
        written = memory_write(task, values[ARG2], KEY(fine));
    else if (action == PACK_TIME)
        written = !values[ARG1] || memory_write(task, values[ARG1], KEY(fine.tv_sec));
    else
        written = (!values[ARG1] || memory_write(task, values[ARG1], KEY(coarse))) &&
                  (!values[ARG2] || memory_write(task, values[ARG2], KEY((struct timezone){0})));

    if (written)
        task_skip_call(task, action == PACK_TIME ? fine.tv_sec : 0);
}

static bool futex_has_deadline(uint32_t operation)
{
    return operation & FUTEX_CLOCK_REALTIME || (operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_LOCK_PI;
}

/* The kernel would take a deadline by the command's clock to have passed long ago. It is changed where it is,
 * and put back on return. */
static bool move_deadline(struct packing *packing, struct traced_task *task, const struct pack_rule *rule)
{
    struct pending_call *call = &task->call;
    struct buf *found = &packing->scratch;

    found->size = 0;
    if (!call->values[rule->argument] || (rule->flags && !(call->values[rule->flags] & TIMER_ABSTIME)) ||
        !memory_append(task, call->values[rule->argument] + rule->offset, sizeof(call->deadline), found))
        return false;
    memcpy(&call->deadline, found->data, sizeof(call->deadline));

    /* Not every call says which clock it means, but those that count from the boot are far from 1970's. */
    int64_t seconds = call->deadline.tv_sec;
    if (seconds < task->packed->last_time / SECOND / 2 || seconds > PACK_LATEST_TIME / SECOND ||
        call->deadline.tv_nsec < 0 || call->deadline.tv_nsec >= SECOND)
        return false;

    struct timespec moved = timespec_of(MAX(readings_deadline(task->packed, file_time(call->deadline)), 1));
    return memory_write(task, call->values[rule->argument] + rule->offset, KEY(moved));
}

bool packed_values_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule)
{
    switch (rule->action) {
    case PACK_TIME:
    case PACK_GETTIMEOFDAY:
    case PACK_CLOCK_GETTIME:
        answer_clock(tracer->packing, task, rule->action);
        return false;
    case PACK_REFUSE:
        task_skip_call(task, -ENOSYS);
        return false;
    case PACK_FUTEX:
        return futex_has_deadline((uint32_t)task->call.values[ARG2]) &&
               move_deadline(tracer->packing, task, rule);
    case PACK_DEADLINE:
        return move_deadline(tracer->packing, task, rule);
    case PACK_READ:
        return task->process->reads_randomness;
    case PACK_GETRANDOM:
    case PACK_LISTING:
    case PACK_UNAME:
    case PACK_AFFINITY:
    case PACK_GROUPS:
        return true;
    default:
        return false;
    }
}

/* Returns. */

/* The kernel has written `size` bytes at `address`, where there is room for `room`. Returns how many are
 * there now. */
static size_t repeat_buffer(struct packing *packing, struct traced_task *task, enum reading_source source,
                            struct memory_span written, size_t room)
{
    struct buf *actual = &packing->scratch;

    actual->size = 0;
    if (!memory_append(task, written.address, written.size, actual))
        return written.size;

    struct bytes shown = readings_data(&packing->readings, task->packed, source, 0, buf_bytes(actual));
    if (shown.data == actual->data || shown.size > room ||
        (shown.size < written.size && source != READING_SOURCE_AFFINITY))
        return written.size;

    /* The C library clears the rest of a mask, but a program that makes the call itself may not. */
    memset(actual->data, 0, actual->size);
    memory_write(task, written.address, buf_bytes(actual));
    memory_write(task, written.address, shown);
    return shown.size;
}

static void repeat_read(struct tracer *tracer, struct traced_task *task, size_t size)
{
    AUTO_FREE char *source = source_of_randomness(task, (int)task->call.values[ARG1]);
    memory_spans spans = {0};
    if (!source)
        return;

    memory_list_data(task, pending_syscall(tracer, task)->layout, 0, &spans);
    if (!ends_with(source, UUID_PATH))
        give_random(task, &spans, size);
    else if (spans.count == 1)
        repeat_buffer(tracer->packing, task, READING_SOURCE_UUID,
                      (struct memory_span){spans.at[0].address, size}, size);
    free(spans.at);
}

static void repeat_listing(struct tracer *tracer, struct traced_task *task, size_t size)
{
    struct packing *packing = tracer->packing;
    struct buf *entries = &packing->scratch;
    struct stat directory;

    entries->size = 0;
    if (size > LISTING_SIZE_LIMIT || !memory_append(task, task->call.values[ARG2], size, entries))
        return;
    listing_order_repeat(&packing->readings, task->packed, entries);
    if (!packing->setup->guide)
        return;

    if (fstatat(tracer->proc, descriptor_link(task, (int)task->call.values[ARG1]).text, &directory, 0) == 0 &&
        directory.st_dev == packing->shown_files.device)
        listing_show_inodes(&packing->shown_files, entries);
    memory_write(task, task->call.values[ARG2], buf_bytes(entries));
}

static void repeat_affinity(struct packing *packing, struct traced_task *task, size_t size)
{
    struct memory_span mask = {task->call.values[ARG3], size};
    size_t shown =
        repeat_buffer(packing, task, READING_SOURCE_AFFINITY, mask, (uint32_t)task->call.values[ARG2]);

    if (shown != size)
        task_set_result(task, (int64_t)shown);
}

/* The sandbox has no group but the user's own. A size of 0 asks only how many there are. */
static void repeat_groups(struct packing *packing, struct traced_task *task, int32_t count)
{
    const uint64_t *values = task->call.values;
    size_t room = (uint32_t)values[ARG1] * sizeof(gid_t);
    struct buf *actual = &packing->scratch;

    actual->size = 0;
    buf_add(actual, &count, sizeof(count));
    if (room && count > 0 && !memory_append(task, values[ARG2], (size_t)count * sizeof(gid_t), actual))
        return;

    struct bytes shown = readings_data(&packing->readings, task->packed, READING_SOURCE_GROUPS,
                                       (uint32_t)values[ARG1], buf_bytes(actual));
    if (shown.data == actual->data || shown.size < sizeof(count) || shown.size - sizeof(count) > room)
        return;
    memcpy(&count, shown.data, sizeof(count));
    memory_write(task, values[ARG2], (struct bytes){shown.data + sizeof(count), shown.size - sizeof(count)});
    task_set_result(task, count);
}

void packed_values_returned(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result)
{
    const uint64_t *values = task->call.values;

    if (rule->action == PACK_FUTEX || rule->action == PACK_DEADLINE)
        memory_write(task, values[rule->argument] + rule->offset, KEY(task->call.deadline));
    else if (rule->action == PACK_UNAME && result == 0)
        repeat_buffer(tracer->packing, task, READING_SOURCE_UNAME,
                      (struct memory_span){values[ARG1], sizeof(struct utsname)}, sizeof(struct utsname));
    else if (rule->action == PACK_GETRANDOM && result > 0)
        give_random_at(task, values[ARG1], (size_t)result);
    else if (rule->action == PACK_READ && result > 0)
        repeat_read(tracer, task, (size_t)result);
    else if (rule->action == PACK_LISTING && result > 0)
        repeat_listing(tracer, task, (size_t)result);
    else if (rule->action == PACK_GROUPS)
        repeat_groups(tracer->packing, task, (int32_t)result);
    else if (rule->action == PACK_AFFINITY && result > 0)
        repeat_affinity(tracer->packing, task, (size_t)result);
}
