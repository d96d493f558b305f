/*
 * Generated code is named by the perf map as it is when the sample is read, which is right even if the
 * address is reused later. What the map does not have yet keeps its address in the sample. When the process
 * ends, which is when the JVM writes its map, a `jit_names` event names those addresses.
 */
#include "collect/profile/scripts.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/units.h"
#include "collect/profile/frame_lists.h"
#include "collect/symbols/mixed_stack.h"

/* Memory is not read for an older sample, so a process whose memory is slow to read cannot hold us up for
 * long. */
#define AGE_LIMIT (3 * SECOND)
#define UNNAMED_LIMIT 1000000
#define NAMES_EVENT_SIZE (64 * KIB)
/* A note is worth making if it is about so many samples, and so large a share of the process's. */
#define NOTE_MIN_SAMPLES 20
#define NOTE_MIN_PERCENT 10

static const struct {
    const char *file; /* the start of the name of a file that the runtime maps */
    const char *flag;
} map_flags[] = {
    {"libjvm.",
     "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"},
    {"node", "run node with --perf-basic-prof --interpreted-frames-native-stack"},
    {"libnode.", "run node with --perf-basic-prof --interpreted-frames-native-stack"},
    {"libcoreclr.", "set DOTNET_PerfMapEnabled=1"},
    {"beam.smp", "run erl with +JPperf true"},
};

static const char *flag_for_map(const regions *map)
{
    for (size_t i = 0; i < LENGTH(map_flags); i++)
        vec_each(region, map)
            if (region->binary && starts_with(path_basename(binary_path(region->binary)), map_flags[i].file))
                return map_flags[i].flag;
    return NULL;
}

/* Returns the sample's count if it has none. */
static size_t innermost_eval(const struct unwound_sample *sample)
{
    size_t index = 0;
    while (index < sample->count && !python_is_eval_frame(&sample->frames[index]))
        index++;
    return index;
}

static void find_python(struct scripts *scripts, const struct unwound_sample *sample,
                        const struct frame *eval)
{
    struct python_runtime runtime;
    if (eval->binary == scripts->not_python)
        return;

    if (python_runtime_find(&runtime, sample->map, eval, 1))
        scripts->python = python_sampler_new(&runtime);
    else
        scripts->not_python = eval->binary;
}

static void add_python_frames(struct scripts *scripts, struct unwound_sample *sample)
{
    size_t eval = innermost_eval(sample);
    bool has_eval = eval < sample->count;
    if (has_eval && !scripts->python)
        find_python(scripts, sample, &sample->frames[eval]);

    /* A whole stack without an eval frame is not running Python code, whatever the thread does by now. */
    if (!scripts->python || !sample->count || (!has_eval && sample->frames[sample->count - 1].is_outermost))
        return;

    struct frame_contents contents;
    struct python_stack stack;
    bool has_contents = has_eval && unwind_to(sample->map, sample->snapshot, eval, &contents);
    AUTO(remote) struct remote memory = {0};
    if (sample->age < AGE_LIMIT)
        remote_open(&memory, sample->tid, scripts->rights);
    python_sampler_read(scripts->python, &memory, sample->tid, has_contents ? &contents : NULL, &stack);

    if (stack.note && sample->age >= AGE_LIMIT && !*python_sampler_runtime(scripts->python)->problem)
        stack.note = "the Python stack is partial: the sample was read too late";
    if (stack.note) {
        scripts->partial_samples++;
        replace_string(&scripts->python_note, xstrdup(stack.note));
    }
    if (stack.count) {
        sample->interpreter = python_sampler_runtime(scripts->python)->binary;
        sample->count = mixed_stack_insert(&stack, sample->frames, sample->count, sample->limit);
    }
}

static void name_generated_code(struct scripts *scripts, struct unwound_sample *sample)
{
    const struct frame *innermost = NULL;

    for (struct frame *frame = sample->frames; frame < sample->frames + sample->count; frame++) {
        if (!frame->is_generated)
            continue;
        if (!scripts->perf_map) {
            scripts->perf_map = perf_map_open((pid_t)scripts->pid, scripts->rights);
            scripts->flag_for_map = flag_for_map(sample->map);
        }
        if (!innermost) {
            innermost = frame;
            perf_map_refresh(scripts->perf_map);
        }
        if (perf_map_name_frame(scripts->perf_map, frame))
            continue;

        if (scripts->unnamed.entries.count == UNNAMED_LIMIT &&
            !map_get(&scripts->unnamed, KEY(frame->address)))
            continue;
        uint64_t *own_samples = map_make(&scripts->unnamed, KEY(frame->address), sizeof(*own_samples));

        /* In Python, generated code further out is a trampoline of ctypes, which costs nothing. */
        if (frame == innermost && (!sample->interpreter || frame == sample->frames))
            ++*own_samples;
    }
}

/*
 * With -X perf, each Python function also has a trampoline that the perf map names. That is the same frame
 * again if its Python frames were read, and a substitute for them if they were not.
 */
static void use_python_trampolines(const struct scripts *scripts, struct unwound_sample *sample)
{
    bool has_python_frames = sample->interpreter != NULL;
    size_t kept = 0;

    for (size_t i = 0; i < sample->count; i++) {
        bool is_trampoline = sample->frames[i].is_generated && sample->frames[i].script;
        if (is_trampoline)
            sample->interpreter = python_sampler_runtime(scripts->python)->binary;
        if (!is_trampoline || !has_python_frames)
            sample->frames[kept++] = sample->frames[i];
    }
    sample->count = kept;
}

void scripts_add_frames(struct scripts *scripts, struct unwound_sample *sample)
{
    scripts->samples++;
    add_python_frames(scripts, sample);
    name_generated_code(scripts, sample);
    if (scripts->python)
        use_python_trampolines(scripts, sample);
}

static void emit_names(struct frame_lists *lists, struct buf *addresses, struct event *event,
                       struct sink *sink)
{
    event->jit_names.addresses = buf_bytes(addresses);
    event->jit_names.functions = buf_bytes(&lists->stack);
    event->jit_names.libraries = buf_bytes(&lists->libraries);
    event->jit_names.lines = buf_bytes(&lists->lines);
    sink_emit(sink, event);

    frame_lists_clear(lists);
    addresses->size = 0;
}

/* Returns the number of samples that are left without a name. */
static uint64_t emit_late_names(struct scripts *scripts, struct sink *sink, int64_t time)
{
    AUTO(frame_lists) struct frame_lists lists = {0};
    AUTO(buf) struct buf addresses = {0};
    struct event event = {.type = EVENT_JIT_NAMES, .time = time, .pid = scripts->pid};
    uint64_t unnamed_samples = 0;

    perf_map_refresh(scripts->perf_map);
    map_each(entry, &scripts->unnamed) {
        struct frame frame = {.is_generated = true};
        memcpy(&frame.address, entry->key, sizeof(frame.address));
        if (!perf_map_name_frame(scripts->perf_map, &frame)) {
            unnamed_samples += *(const uint64_t *)entry->value;
            continue;
        }

        frame_lists_add(&lists, &frame);
        buf_printf(&addresses, "%" PRIx64 "%c", frame.address, '\0');
        event.jit_names.more = true;
        if (lists.stack.size + lists.libraries.size >= NAMES_EVENT_SIZE)
            emit_names(&lists, &addresses, &event, sink);
    }

    /* Even without names, it tells a reader that none will come. */
    event.jit_names.more = false;
    if (scripts->unnamed.entries.count)
        emit_names(&lists, &addresses, &event, sink);
    return unnamed_samples;
}

static bool is_worth_a_note(const struct scripts *scripts, uint64_t samples)
{
    return samples >= NOTE_MIN_SAMPLES && samples * 100 >= scripts->samples * NOTE_MIN_PERCENT;
}

static void finish_perf_map(struct scripts *scripts, struct sink *sink, struct event *note)
{
    note->unnamed.samples = emit_late_names(scripts, sink, note->time);
    if (!is_worth_a_note(scripts, note->unnamed.samples))
        return;

    bool exists = perf_map_exists(scripts->perf_map);
    const char *cause = exists ? "the perf map does not list it" : "there is no perf map";
    AUTO_FREE char *reason =
        xprintf("they are in JIT code, and %s", perf_map_problem(scripts->perf_map) ?: cause);
    note->unnamed.reason = reason;
    if (!exists)
        note->unnamed.remedy = scripts->flag_for_map ?: "have its runtime write /tmp/perf-PID.map";
    sink_emit(sink, note);
}

void scripts_finish(struct scripts *scripts, struct sink *sink, int64_t time, const char *command)
{
    struct event note = {
        .type = EVENT_UNNAMED, .time = time, .pid = scripts->pid, .unnamed.command = command};

    if (is_worth_a_note(scripts, scripts->partial_samples)) {
        note.unnamed.samples = scripts->partial_samples;
        note.unnamed.reason = scripts->python_note;
        sink_emit(sink, &note);
    }
    if (scripts->perf_map)
        finish_perf_map(scripts, sink, &note);
    scripts_cleanup(scripts);
}

void scripts_cleanup(struct scripts *scripts)
{
    python_sampler_free(scripts->python);
    free(scripts->python_note);
    perf_map_free(scripts->perf_map);
    map_cleanup(&scripts->unnamed);
    *scripts = (struct scripts){.pid = scripts->pid, .rights = scripts->rights};
}
