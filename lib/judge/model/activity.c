/* Keeps the samples and waits of each process as a bounded number of stretches. */
#include "judge/model/activity.h"

#include <signal.h>

#include "base/units.h"

#define CPU_STRETCH_LIMIT 64
#define FIRST_CPU_GAP (50 * MILLISECOND)
/* Beyond this many waits of one process, a wait is added to a recent one for the same thing. */
#define EXACT_WAIT_LIMIT 512
#define RECENT_WAITS 8
/* Beyond this many, one that cannot be added is dropped, and its time is not accounted for. */
#define WAIT_LIMIT 1024
/* The evidence has no process groups. A process that dies this soon after a signal to one was in it. */
#define GROUP_KILL_TIME SECOND

static struct process_activity *slot_of(struct activity *activity, const struct process *process)
{
    while (activity->by_process.count <= process->index)
        vec_push(&activity->by_process, (struct process_activity){.cpu_gap = FIRST_CPU_GAP});
    return &activity->by_process.at[process->index];
}

const struct process_activity *activity_of(const struct activity *activity, const struct process *process)
{
    static const struct process_activity none;

    return process->index < activity->by_process.count ? &activity->by_process.at[process->index] : &none;
}

static struct stretch stretch_up_to(int64_t time, int64_t duration)
{
    int64_t to = clamp_time(time, 0, TIME_CEILING);
    int64_t amount = clamp_time(duration, 0, MIN(to, DURATION_CEILING));

    return (struct stretch){.from = to - amount, .to = to, .amount = amount, .object = ""};
}

static void merge(struct stretch *into, const struct stretch *other)
{
    into->from = MIN(into->from, other->from);
    into->to = MAX(into->to, other->to);
    into->amount = MIN(into->amount + other->amount, DURATION_CEILING);
}

/* Doubles the gap until half of the stretches have been merged with their neighbours. */
static void coarsen_cpu(struct process_activity *slot)
{
    stretches *cpu = &slot->cpu;

    while (cpu->count > CPU_STRETCH_LIMIT / 2) {
        size_t last = 0;

        slot->cpu_gap = MIN(slot->cpu_gap, TIME_CEILING / 2) * 2;
        for (size_t i = 1; i < cpu->count; i++) {
            if (cpu->at[i].from - cpu->at[last].to <= slot->cpu_gap)
                merge(&cpu->at[last], &cpu->at[i]);
            else
                cpu->at[++last] = cpu->at[i];
        }
        cpu->count = last + 1;
    }
}

static void add_sample(struct process_activity *slot, const struct event *event)
{
    struct stretch sample = stretch_up_to(event->time, event->sample.period);
    stretches *cpu = &slot->cpu;

    if (cpu->count && sample.from - cpu->at[cpu->count - 1].to <= slot->cpu_gap)
        merge(&cpu->at[cpu->count - 1], &sample);
    else
        vec_push(cpu, sample);

    if (cpu->count > CPU_STRETCH_LIMIT)
        coarsen_cpu(slot);
}

/*
 * A sample charges a wait for all the time since the sample before it. If the previous wait was reported
 * after an exec, this one was first seen after that too, and cannot have begun before the program that waits.
 */
static int64_t duration_of_wait(const struct process *process, const stretches *earlier,
                                const struct event *event)
{
    if (!process->exec || !earlier->count || earlier->at[earlier->count - 1].to < process->exec->time)
        return event->wait.duration;
    return MIN(event->wait.duration, time_between(process->exec->time, event->time));
}

static void add_wait(struct activity *activity, const struct process *process, const struct event *event)
{
    stretches *waits = &slot_of(activity, process)->waits;
    struct stretch wait = stretch_up_to(event->time, duration_of_wait(process, waits, event));

    wait.kind = wait_kind_of(event->wait.reason) ?: WAIT_KIND_OTHER;
    wait.object = map_put(&activity->objects, bytes_of(event->wait.object))->key;
    activity->wait_count++;

    for (size_t back = 1; waits->count >= EXACT_WAIT_LIMIT && back <= RECENT_WAITS; back++) {
        struct stretch *recent = &waits->at[waits->count - back];
        if (recent->kind == wait.kind && recent->object == wait.object) {
            merge(recent, &wait);
            return;
        }
    }
    if (waits->count < WAIT_LIMIT)
        vec_push(waits, wait);
}

static bool asks_to_end(uint64_t signal)
{
    return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP ||
           signal == SIGQUIT;
}

static struct process *find_process(const struct commands *commands, uint64_t id)
{
    uint32_t pid = (uint32_t)id;

    return map_get(&commands->by_pid, KEY(pid));
}

static void note_kill(struct activity *activity, const struct commands *commands, const struct event *event)
{
    int64_t time = clamp_time(event->time, 0, TIME_CEILING);
    if (event->kill.error || !asks_to_end(event->kill.signal))
        return;
    if (event->kill.target <= 0) {
        activity->group_killed = time;
        return;
    }

    /* A process that handles a signal often sends it to itself afterwards. */
    const struct process *target = find_process(commands, (uint64_t)event->kill.target);
    if (target && target->pid != event->pid && !target->exit && !slot_of(activity, target)->killed)
        slot_of(activity, target)->killed = time;
}

/* The event is the delivery of a signal that asks to end, or a death by one. */
static void note_signal(struct activity *activity, const struct process *process, const struct event *event)
{
    struct process_activity *slot = slot_of(activity, process);
    int64_t time = clamp_time(event->time, 0, TIME_CEILING);

    if (slot->killed || (slot->interrupted && event->type == EVENT_EXIT))
        return;
    if (activity->group_killed && time - activity->group_killed < GROUP_KILL_TIME)
        slot->killed = activity->group_killed;
    else
        slot->interrupted = time;
}

void activity_observe(struct activity *activity, struct commands *commands, const struct event *event)
{
    const struct process *process;

    switch (event->type) {
    case EVENT_SAMPLE:
        process = find_process(commands, event->pid);
        if (process)
            add_sample(slot_of(activity, process), event);
        break;
    case EVENT_WAIT:
        /* A process that was already running may show itself in no other way. */
        add_wait(activity, commands_process(commands, event), event);
        break;
    case EVENT_KILL:
        note_kill(activity, commands, event);
        break;
    case EVENT_DELIVER:
        process = find_process(commands, event->pid);
        if (process && asks_to_end(event->deliver.signal) && !find_process(commands, event->deliver.sender))
            note_signal(activity, process, event);
        break;
    case EVENT_EXIT:
        if (asks_to_end(event->exit.signal))
            note_signal(activity, commands_process(commands, event), event);
        break;
    default:
        break;
    }
}

int64_t stretch_share(const struct stretch *stretch, int64_t from, int64_t to)
{
    int64_t overlap = MIN(stretch->to, to) - MAX(stretch->from, from);
    if (overlap <= 0)
        return 0;
    return (int64_t)((double)stretch->amount * ((double)overlap / (double)(stretch->to - stretch->from)));
}

void activity_cleanup(struct activity *activity)
{
    vec_each(slot, &activity->by_process) {
        free(slot->cpu.at);
        free(slot->waits.at);
    }
    free(activity->by_process.at);
    map_clear(&activity->objects, NULL);
}
