/* Starts each collector on a command that is forked but never executed, and prints whether that worked. */
#include "run/pipeline/doctor.h"

#include <sys/utsname.h>

#include "base/error.h"
#include "run/pipeline/run.h"

#define TRIAL_FREQUENCY 99

struct collector_trial {
    const char *name, *gives;
    struct collector_plan plan;
};

/* Collects the limits that a collector announces. */
struct limit_sink {
    struct sink sink;
    struct buf limits;
};

static int keep_limits(struct sink *sink, const struct event *event)
{
    if (event->type == EVENT_COLLECTOR)
        list_each(limit, event->collector.limits)
            buf_printf(&CONTAINER_OF(sink, struct limit_sink, sink)->limits, "%18s cannot see %s\n", "",
                       limit);
    return 0;
}

static bool try_collector(const struct collector_trial *trial, FILE *out)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct target_options options = {.command = {.at = (char *[]){"true"}, .count = 1}};
    struct limit_sink listener = {.sink.take = keep_limits};
    AUTO(timeline) struct timeline *timeline = timeline_new();
    AUTO(target) struct target *target = target_open(&options, timeline);
    struct collector *collector =
        target ? trial->plan.start(target_scope(target), timeline, trial->plan.options) : NULL;

    fprintf(out, "%-4s%-14s %s\n", collector ? "yes" : "no", trial->name, trial->gives);
    if (!collector) {
        fprintf(out, "%18s %s\n", "", error_message());
        return false;
    }

    collector->release(collector);
    timeline_release(timeline, INT64_MAX, &listener.sink);
    fputs(buf_text(&listener.limits), out);
    buf_cleanup(&listener.limits);
    return true;
}

bool doctor_examine(FILE *out)
{
    struct backend_options bpf = {.recorder = {RECORDER_DEFAULT_BUFFER}, .name = "bpf"};
    struct flows_options flows = {0};
    struct backend_options ptrace = {.recorder.flows = &flows, .name = "ptrace"};
    struct backend_options strace = {.name = "strace"};
    struct profiler_options profiler = {.frequency = TRIAL_FREQUENCY};
    struct capture_options capture = {.buffer = CAPTURE_DEFAULT_BUFFER};
    const struct collector_trial recorders[] = {
        {.name = "eBPF",
         .gives = "processes, files, sockets and memory, at the lowest cost",
         .plan = backend_plan(&bpf)},
        {.name = "ptrace",
         .gives = "the same without root, more slowly; and flows, without packets",
         .plan = backend_plan(&ptrace)},
        {.name = "strace", .gives = "less than that, much more slowly", .plan = backend_plan(&strace)},
    };
    const struct collector_trial others[] = {
        {.name = "CPU samples", .gives = "profiles, and the claim called", .plan = profiler_plan(&profiler)},
        {.name = "packets",
         .gives = "flows from real packets; the claims about traffic need these or ptrace's",
         .plan = capture_tree_plan(&capture)},
    };

    struct utsname host;
    bool records = false;
    uname(&host);
    fprintf(out, "Linux %s on %s\n", host.release, host.machine);

    for (size_t i = 0; i < LENGTH(recorders); i++)
        records |= try_collector(&recorders[i], out);
    for (size_t i = 0; i < LENGTH(others); i++)
        try_collector(&others[i], out);
    fprintf(out, "%-4s%-14s %s\n", "yes", "hashing",
            "digests and content of the files that this user can read");
    return records;
}
