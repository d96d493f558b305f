/*
 * Finds the peak memory of a run, and leaks.
 *
 * The kernel keeps the peak of each process, but not that of a process tree, which is only sampled. So the
 * tree's peak is known as two bounds. The lower one is the largest size seen of one process or of the tree.
 * For the upper one, see memory_peak_upper_bound().
 *
 * For leaks, each address space has two trends (see trend.c): of its anonymous mappings and heap, and of its
 * resident size. They run on the process's active time, so that a program that sleeps does not seem to level
 * off. They are judged when the address space ends.
 */
#include "judge/model/memory.h"

#include "base/glob.h"
#include "base/path.h"
#include "base/units.h"
#include "judge/model/trend.h"

/* A process that shows no sign of life for longer than this is idle, and idle time is not work. */
#define LONGEST_STEP (40 * MILLISECOND)
/* A library that is mapped within this time of the start is part of start-up. */
#define LOADING_TIME (2 * SECOND)
#define MIN_ALLOCATIONS 8
/* Every program grows while it starts, and some take this long to start. */
#define SHORTEST_LEAK (100 * MILLISECOND)
#define RANGE_LIMIT 70000 /* above the default of vm.max_map_count */
/* An inaccessible mapping of this size is taken for an arena that an allocator has reserved. */
#define MIN_ARENA_SIZE (32 * MIB)
/* A smaller process gets no trends, since most processes of a run are small. */
#define MIN_TREND_SIZE (2 * MIB)
/* A larger peak in the evidence is cut to this, so that sums of peaks do not overflow. */
#define PEAK_LIMIT (UINT64_C(1) << 44)

struct address_range {
    uint64_t start, end;
};

struct memory_trends {
    struct trend mapped, resident;
};

/* One program's memory: from a fork or exec to the next exec or the exit. */
struct address_space {
    const struct event *exec;
    int64_t began, last_seen;
    int64_t active_time; /* since start-up, without the idle stretches */
    bool forked;         /* it began with a fork, and not with an exec */
    bool has_arena;
    bool started_by_run;              /* it is not the recorded command itself */
    uint64_t inherited;               /* the resident bytes that it shared with its parent at the fork */
    uint64_t sampled;                 /* its largest resident size in a sample of the whole tree */
    VEC(struct address_range) ranges; /* its mappings that are anonymous and accessible */
    uint64_t mapped, heap;            /* the bytes in those mappings, and in the brk heap */
    uint64_t allocations, releases;
    struct memory_trends *trends; /* NULL until it reaches MIN_TREND_SIZE */
};

static void free_space(void *value)
{
    struct address_space *space = value;
    if (!space)
        return;

    free(space->ranges.at);
    free(space->trends);
    free(space);
}

/* Returns whether any tracked memory was in the range. */
static bool remove_range(struct address_space *space, uint64_t start, uint64_t size)
{
    uint64_t end = start + size;
    uint64_t before = space->mapped;

    /* The search goes backwards, since the latest mappings are the likeliest to be unmapped. */
    for (size_t left = space->ranges.count; left > 0 && before - space->mapped < size; left--) {
        size_t i = left - 1;
        struct address_range old = space->ranges.at[i];
        if (old.end <= start || end <= old.start)
            continue;

        space->mapped -= MIN(old.end, end) - MAX(old.start, start);
        space->ranges.at[i] = space->ranges.at[--space->ranges.count];
        if (old.start < start)
            vec_push(&space->ranges, (struct address_range){old.start, start});
        if (end < old.end)
            vec_push(&space->ranges, (struct address_range){end, old.end});
    }
    return space->mapped < before;
}

static void add_range(struct address_space *space, uint64_t start, uint64_t size)
{
    struct address_range *last = space->ranges.count ? &space->ranges.at[space->ranges.count - 1] : NULL;
    if (start + size < start)
        return;

    if (last && last->start == start + size) /* the kernel hands out addresses downwards */
        last->start = start;
    else if (space->ranges.count < RANGE_LIMIT)
        vec_push(&space->ranges, (struct address_range){start, start + size});

    space->mapped += size;
    space->allocations++;
}

static void apply_mapping(struct address_space *space, const struct event *event)
{
    const struct mmap_fields *mapping = &event->mmap;

    switch (event->type) {
    case EVENT_BRK:
        if (mapping->size > space->heap)
            space->allocations++;
        else
            space->releases++;
        space->heap = mapping->size;
        break;
    case EVENT_MUNMAP:
        if (remove_range(space, mapping->address, mapping->size))
            space->releases++;
        break;
    case EVENT_MREMAP:
        if (remove_range(space, mapping->old_address, mapping->old_size))
            add_range(space, mapping->address, mapping->size);
        break;
    default:
        if (mapping->replacing)
            remove_range(space, mapping->address, mapping->size);
        if (!*mapping->path && !mapping->reserved && !mapping->stack)
            add_range(space, mapping->address, mapping->size);
        break;
    }

    if (mapping->reserved && mapping->size >= MIN_ARENA_SIZE)
        space->has_arena = true;

    /* Loading libraries is start-up, however large a share of the run it takes, so the trends begin again. */
    if (strstr(mapping->path, ".so") && time_between(space->began, event->time) < LOADING_TIME) {
        free(TAKE(space->trends));
        space->active_time = 0;
        space->allocations = 0;
        space->releases = 0;
    }
}

/* `resident` is 0 if the event does not give the resident size. */
static void update_trends(struct address_space *space, const struct event *event, uint64_t resident)
{
    space->active_time += MAX(0, MIN(time_between(space->last_seen, event->time), LONGEST_STEP));
    space->last_seen = MAX(space->last_seen, event->time);

    if (!space->trends && MAX(resident, space->mapped + space->heap) >= MIN_TREND_SIZE)
        space->trends = NEW(struct memory_trends);
    if (!space->trends)
        return;

    trend_add(&space->trends->mapped, space->active_time, space->mapped + space->heap);
    trend_add(&space->trends->resident, space->active_time,
              resident ?: (uint64_t)space->trends->resident.level * KIB);
}

/* Compilers and linkers build up one result and free nothing, since they are about to exit. */
static bool is_compiler(const struct event *exec)
{
    static const char *const programs[] = {
        "cc1",          "cc1plus",         "cc1obj", "f951",     "gnat1", "lto1",           "clang",
        "clang-[0-9]*", "clang++*",        "rustc",  "javac",    "as",    "*-linux-gnu-as", "ld",
        "ld.*",         "*-linux-gnu-ld*", "lld",    "rust-lld", "mold",
    };
    const char *path = exec ? exec->exec.path : "";

    if (strstr(path, "/pkg/tool/")) /* Go's compile, link, asm, cgo and vet */
        return true;
    for (size_t i = 0; i < LENGTH(programs); i++)
        if (glob_match_word(programs[i], path_basename(path)))
            return true;
    return false;
}

/* Touching one large allocation bit by bit also grows the resident size, so that counts only where memory is
 * taken without any mapping: in the arenas that allocators reserve for threads. */
static void judge_growth(struct memory *memory, const struct address_space *space, uint32_t pid)
{
    struct trend_verdict mapped = trend_judge(&space->trends->mapped);
    struct trend_verdict resident = trend_judge(&space->trends->resident);
    bool by_mapping = mapped.keeps_growing && space->allocations >= MIN_ALLOCATIONS;
    bool by_touching =
        resident.keeps_growing && space->has_arena && resident.late - resident.early > mapped.late;

    struct trend_verdict shown = by_mapping && !resident.keeps_growing ? mapped : resident;
    memory->most_growth = MAX(memory->most_growth, shown.late - MIN(shown.middle, shown.late));
    if ((!by_mapping && !by_touching) || (space->started_by_run && is_compiler(space->exec)))
        return;

    struct growth growth = {
        .exec = space->exec,
        .pid = pid,
        .from = shown.early,
        .to = shown.late,
        .allocations = space->allocations,
        .releases = space->releases,
        .resident = resident.keeps_growing,
        .active_time = space->active_time,
    };
    if (growth.active_time < SHORTEST_LEAK) {
        if (growth.active_time > memory->brief.active_time)
            memory->brief = growth;
    } else if (growth.to - growth.from > memory->leak.to - memory->leak.from) {
        memory->leak = growth;
    }
}

static void raise_lower_bound(struct memory *memory, const struct event *event, uint64_t bytes)
{
    if (bytes > memory->peak_lower_bound) {
        memory->peak_lower_bound = bytes;
        event_keep(&memory->largest, event);
    }
}

static void on_peak(struct memory *memory, const struct address_space *space, const struct event *event)
{
    uint64_t peak = MIN(event->peak.resident, PEAK_LIMIT);

    /* After a fork, the inherited pages are the parent's, except those that the child may have copied. */
    uint64_t own = peak;
    if (space->forked)
        own = MIN(peak, peak - MIN(peak, space->inherited) + event->peak.copied);
    int64_t unsampled = (int64_t)MIN(own, peak - MIN(peak, space->sampled));

    vec_push(&memory->steps, (struct memory_step){.time = space->began,
                                                  .private_bytes = (int64_t)own,
                                                  .unsampled_bytes = unsampled});
    vec_push(&memory->steps, (struct memory_step){.time = event->time,
                                                  .private_bytes = -(int64_t)own,
                                                  .unsampled_bytes = -unsampled});
    raise_lower_bound(memory, event, peak);
}

static void end_space(struct memory *memory, uint32_t pid)
{
    struct address_space *space = map_remove(&memory->address_spaces, KEY(pid));
    if (space && space->trends)
        judge_growth(memory, space, pid);
    free_space(space);
}

static struct address_space *begin_space(struct memory *memory, struct commands *commands,
                                         const struct event *event)
{
    end_space(memory, event->pid);

    const struct process *process = commands_process(commands, event);
    struct address_space *space = map_make(&memory->address_spaces, KEY(event->pid), sizeof(*space));
    bool forked = event->type == EVENT_FORK;

    *space = (struct address_space){
        .exec = process->exec,
        .began = event->time,
        .last_seen = event->time,
        .forked = forked,
        .started_by_run = process->parent != NULL,
        .inherited = forked ? event->fork.resident : 0,
    };
    return space;
}

static struct address_space *space_of(struct memory *memory, struct commands *commands,
                                      const struct event *event)
{
    return map_get(&memory->address_spaces, KEY(event->pid)) ?: begin_space(memory, commands, event);
}

void memory_observe(struct memory *memory, struct commands *commands, const struct event *event)
{
    struct address_space *space;

    if (event_has_class(event, EVENT_CLASS_MAPPING)) {
        space = space_of(memory, commands, event);
        apply_mapping(space, event);
        update_trends(space, event, event->mmap.resident);
        return;
    }

    switch (event->type) {
    case EVENT_FORK:
    case EVENT_EXEC:
        begin_space(memory, commands, event);
        break;
    case EVENT_EXIT:
        end_space(memory, event->pid);
        break;
    case EVENT_END:
        while (memory->address_spaces.entries.count)
            end_space(memory, *(const uint32_t *)memory->address_spaces.entries.at[0].key);
        break;
    case EVENT_USAGE:
        memory->largest_usage = MAX(memory->largest_usage, event->usage.bytes);
        raise_lower_bound(memory, event, event->usage.bytes);
        break;
    case EVENT_RESIDENT:
        space = space_of(memory, commands, event);
        if (event->resident.share)
            space->sampled = MAX(space->sampled, event->resident.resident);
        raise_lower_bound(memory, event, event->resident.resident);
        update_trends(space, event, event->resident.resident);
        break;
    case EVENT_PEAK:
        space = space_of(memory, commands, event);
        update_trends(space, event, 0);
        on_peak(memory, space, event);
        break;
    default:
        break;
    }
}

static int by_time(const void *left, const void *right)
{
    const struct memory_step *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->private_bytes, b->private_bytes);
}

/* There are two upper bounds, and this returns the lower of them. One has every live process at its own peak
 * at once. The other is the largest sample of the tree plus all that no sample saw.
 */
uint64_t memory_peak_upper_bound(const struct memory *memory)
{
    VEC(struct memory_step) steps = {0};
    int64_t together = 0, unsampled = 0, most_together = 0, most_unsampled = 0;

    vec_each(step, &memory->steps)
        vec_push(&steps, *step);
    vec_sort(&steps, by_time);

    vec_each(step, &steps) {
        together += step->private_bytes;
        unsampled += step->unsampled_bytes;
        most_together = MAX(most_together, together);
        most_unsampled = MAX(most_unsampled, unsampled);
    }
    free(steps.at);

    return MAX(memory->peak_lower_bound,
               MIN((uint64_t)most_together, memory->largest_usage + (uint64_t)most_unsampled));
}

void memory_cleanup(struct memory *memory)
{
    map_clear(&memory->address_spaces, free_space);
    free(memory->steps.at);
    free(memory->largest);
}
