#include "judge/model/memory.h"

#include "base/glob.h"
#include "base/path.h"
#include "base/units.h"
#include "judge/model/trend.h"

/* A process that shows no sign of life for longer than this is idle, and idle time is not work. */
#define LONGEST_STEP (40 * MILLISECOND)
#define LOADING_TIME (2 * SECOND)
#define LEAST_ALLOCATIONS 8
/* Every program grows while it starts, and some take this long over it. */
#define SHORTEST_LEAK (100 * MILLISECOND)
#define RANGE_LIMIT 70000 /* above the kernel's default for one process */

struct range {
    uint64_t start, end;
};

struct trends {
    struct trend mapped, resident;
};

/* One program's memory: from a fork or exec to the next exec or the exit. */
struct space {
    const struct event *exec;
    int64_t began, last_seen, active;
    bool forked, has_arena;
    bool started_by_run; /* it is not the recorded command itself */
    uint64_t inherited, sampled;
    VEC(struct range) ranges; /* anonymous and accessible */
    uint64_t mapped, heap, allocations, releases;
    struct trends *trends; /* made once there is enough memory to matter */
};

static void free_space(void *space)
{
    if (!space)
        return;
    free(((struct space *)space)->ranges.at);
    free(((struct space *)space)->trends);
    free(space);
}

static bool unmap(struct space *space, uint64_t start, uint64_t size)
{
    uint64_t end = start + size, before = space->mapped;
    /* The latest mappings are the likeliest to go. */
    for (size_t i = space->ranges.count; i-- && before - space->mapped < size;) {
        struct range old = space->ranges.at[i];
        if (old.end <= start || end <= old.start)
            continue;
        space->mapped -= MIN(old.end, end) - MAX(old.start, start);
        space->ranges.at[i] = space->ranges.at[--space->ranges.count];
        if (old.start < start)
            vec_push(&space->ranges, (struct range){old.start, start});
        if (end < old.end)
            vec_push(&space->ranges, (struct range){end, old.end});
    }
    return space->mapped < before;
}

static void map(struct space *space, uint64_t start, uint64_t size)
{
    struct range *last = space->ranges.count ? &space->ranges.at[space->ranges.count - 1] : NULL;
    if (start + size < start)
        return;
    if (last && last->start == start + size) /* the kernel hands out addresses downwards */
        last->start = start;
    else if (space->ranges.count < RANGE_LIMIT)
        vec_push(&space->ranges, (struct range){start, start + size});
    space->mapped += size;
    space->allocations++;
}

static void on_mapping(struct space *space, const struct event *event)
{
    const struct mmap_fields *change = &event->mmap;
    if (event->type == EVENT_BRK) {
        ++*(change->size > space->heap ? &space->allocations : &space->releases);
        space->heap = change->size;
    } else if (event->type == EVENT_MUNMAP) {
        space->releases += unmap(space, change->address, change->size);
    } else if (event->type == EVENT_MREMAP) {
        if (unmap(space, change->old_address, change->old_size))
            map(space, change->address, change->size);
    } else {
        if (change->replacing)
            unmap(space, change->address, change->size);
        if (!*change->path && !change->reserved && !change->stack)
            map(space, change->address, change->size);
    }
    space->has_arena |= change->reserved && change->size >= 32 * MIB;
    /* Loading libraries is start-up, however long it takes beside the rest. */
    if (strstr(change->path, ".so") && time_between(space->began, event->time) < LOADING_TIME) {
        free(TAKE(space->trends));
        space->active = 0;
        space->allocations = space->releases = 0;
    }
}

static void advance(struct space *space, const struct event *event, uint64_t resident)
{
    space->active += MAX(0, MIN(time_between(space->last_seen, event->time), LONGEST_STEP));
    space->last_seen = MAX(space->last_seen, event->time);
    if (!space->trends && MAX(resident, space->mapped + space->heap) >= 2 * MIB)
        space->trends = NEW(struct trends);
    if (space->trends) {
        trend_add(&space->trends->mapped, space->active, space->mapped + space->heap);
        trend_add(&space->trends->resident, space->active,
                  resident ?: (uint64_t)space->trends->resident.level * KIB);
    }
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
static void judge_growth(struct memory *memory, const struct space *space, uint32_t pid)
{
    struct trend_verdict mapped = trend_judge(&space->trends->mapped),
                         resident = trend_judge(&space->trends->resident);
    bool by_mapping = mapped.keeps_growing && space->allocations >= LEAST_ALLOCATIONS;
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
        .active = space->active,
    };
    if (growth.active < SHORTEST_LEAK) {
        if (growth.active > memory->brief.active)
            memory->brief = growth;
    } else if (growth.to - growth.from > memory->leak.to - memory->leak.from) {
        memory->leak = growth;
    }
}

static void note_least(struct memory *memory, const struct event *event, uint64_t bytes)
{
    if (bytes > memory->least_peak) {
        memory->least_peak = bytes;
        event_keep(&memory->largest, event);
    }
}

static void on_peak(struct memory *memory, const struct space *space, const struct event *event)
{
    uint64_t peak = MIN(event->peak.resident, UINT64_C(1) << 44), own = peak;
    if (space->forked)
        own = MIN(peak, peak - MIN(peak, space->inherited) + event->peak.copied);
    int64_t unsampled = (int64_t)MIN(own, peak - MIN(peak, space->sampled));
    vec_push(&memory->lives, (struct span_of_life){.time = space->began,
                                                   .private_bytes = (int64_t)own,
                                                   .unsampled_bytes = unsampled});
    vec_push(&memory->lives, (struct span_of_life){.time = event->time,
                                                   .private_bytes = -(int64_t)own,
                                                   .unsampled_bytes = -unsampled});
    note_least(memory, event, peak);
}

static void end_space(struct memory *memory, uint32_t pid)
{
    struct space *space = map_remove(&memory->spaces, KEY(pid));
    if (space && space->trends)
        judge_growth(memory, space, pid);
    free_space(space);
}

static void begin_space(struct memory *memory, struct commands *commands, const struct event *event)
{
    end_space(memory, event->pid);
    struct space *space = map_make(&memory->spaces, KEY(event->pid), sizeof(*space));
    bool forked = event->type == EVENT_FORK;
    *space = (struct space){.exec = commands_process(commands, event)->exec,
                            .began = event->time,
                            .last_seen = event->time,
                            .forked = forked,
                            .started_by_run = commands_process(commands, event)->parent,
                            .inherited = forked ? event->fork.resident : 0};
}

void memory_observe(struct memory *memory, struct commands *commands, const struct event *event)
{
    if (event->type == EVENT_FORK || event->type == EVENT_EXEC) {
        begin_space(memory, commands, event);
    } else if (event->type == EVENT_EXIT) {
        end_space(memory, event->pid);
    } else if (event->type == EVENT_END) {
        while (memory->spaces.entries.count)
            end_space(memory, *(const uint32_t *)memory->spaces.entries.at[0].key);
    } else if (event->type == EVENT_USAGE) {
        memory->largest_usage = MAX(memory->largest_usage, event->usage.bytes);
        note_least(memory, event, event->usage.bytes);
    }
    bool about_mapping = event_has_class(event, EVENT_CLASS_MAPPING);
    if (!about_mapping && event->type != EVENT_RESIDENT && event->type != EVENT_PEAK)
        return;
    if (!map_get(&memory->spaces, KEY(event->pid)))
        begin_space(memory, commands, event);
    struct space *space = map_get(&memory->spaces, KEY(event->pid));
    if (about_mapping) {
        on_mapping(space, event);
        advance(space, event, event->mmap.resident);
    } else if (event->type == EVENT_RESIDENT) {
        space->sampled = MAX(space->sampled, event->resident.share ? event->resident.resident : 0);
        note_least(memory, event, event->resident.resident);
        advance(space, event, event->resident.resident);
    } else {
        advance(space, event, 0);
        on_peak(memory, space, event);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct span_of_life *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->private_bytes, b->private_bytes);
}

/* Two bounds: every live process at its own peak at once, and the largest sample plus all that no sample saw.
 */
uint64_t memory_greatest_peak(const struct memory *memory)
{
    VEC(struct span_of_life) lives = {0};
    int64_t together = 0, unsampled = 0, most_together = 0, most_unsampled = 0;
    vec_each(life, &memory->lives)
        vec_push(&lives, *life);
    vec_sort(&lives, by_time);
    vec_each(life, &lives) {
        together += life->private_bytes;
        unsampled += life->unsampled_bytes;
        most_together = MAX(most_together, together);
        most_unsampled = MAX(most_unsampled, unsampled);
    }
    free(lives.at);
    return MAX(memory->least_peak,
               MIN((uint64_t)most_together, memory->largest_usage + (uint64_t)most_unsampled));
}

void memory_cleanup(struct memory *memory)
{
    map_clear(&memory->spaces, free_space);
    free(memory->lives.at);
    free(memory->largest);
}
