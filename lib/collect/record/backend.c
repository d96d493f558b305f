/* Chooses the recorder's backend. */
#include "collect/record/backend.h"

#include <unistd.h>

#include "base/error.h"
#include "collect/probe/probe.h"
#include "collect/record/ptrace/collector.h"
#include "collect/record/strace/live.h"
#include "collect/record/tracker/tracker.h"

enum backend backend_named(const char *name)
{
    if (!name || streq(name, "auto"))
        return BACKEND_AUTO;
    if (streq(name, "bpf"))
        return BACKEND_BPF;
    if (streq(name, "ptrace"))
        return BACKEND_PTRACE;
    return streq(name, "strace") ? BACKEND_STRACE : BACKEND_INVALID;
}

int backend_check(const struct backend_options *options)
{
    if (backend_named(options->name) == BACKEND_INVALID)
        return fail("--backend is auto, bpf, ptrace or strace, not '%s'", options->name);
    return options->recorder.line_pattern ? tracker_check_line_pattern(options->recorder.line_pattern) : 0;
}

/* Call it when eBPF has just failed, with the reason in error_message(). */
static struct collector *fall_back(const struct scope *scope, struct timeline *timeline,
                                   const struct backend_options *options)
{
    AUTO_FREE char *reason = xstrdup(error_message());
    const char *choice = "ptrace, which is slower";

    /* strace cannot stop a command in time, so it enforces nothing. */
    struct collector *collector = ptrace_start(scope, timeline, &options->recorder, options->make_stage);
    if (!collector && !options->recorder.forbidden) {
        replace_string(&reason, xprintf("%s; %s", reason, error_message()));
        choice = "strace, which is far slower and sees less";
        collector = strace_start(scope, timeline, &options->recorder, options->make_stage);
    }
    if (!collector) {
        error_prefix("%s; and as a fallback", reason);
        return NULL;
    }

    AUTO_FREE char *warning = xprintf("recording with %s: %s", choice, reason);
    options->warn(warning);
    return collector;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *given)
{
    const struct backend_options *options = given;
    if (backend_check(options) < 0)
        return NULL;

    enum backend backend = backend_named(options->name);
    if (backend == BACKEND_PTRACE)
        return ptrace_start(scope, timeline, &options->recorder, options->make_stage);
    if (backend == BACKEND_STRACE)
        return strace_start(scope, timeline, &options->recorder, options->make_stage);

    /* A tracer is slower and sees less, so it is used only where eBPF is not to be had, and not after a fault
     * that the user could mend. */
    struct collector *collector = recorder_start(scope, timeline, &options->recorder, options->make_stage);
    if (!collector && backend == BACKEND_AUTO && probe_is_unavailable())
        return fall_back(scope, timeline, options);
    return collector;
}

static struct collector *start_ebpf(const struct scope *scope, struct timeline *timeline, const void *given)
{
    const struct backend_options *options = given;
    if (backend_check(options) < 0)
        return NULL;
    return recorder_start(scope, timeline, &options->recorder, options->make_stage);
}

struct collector_plan backend_plan(const struct backend_options *options)
{
    /* Only eBPF can start beside other collectors, since the other backends fork. */
    enum backend backend = backend_named(options->name);
    bool expects_ebpf = backend == BACKEND_BPF || (backend == BACKEND_AUTO && getuid() == 0);

    return (struct collector_plan){
        .name = "record",
        .covers = RECORDER_COVERS,
        .required = true,
        .start = start,
        .start_concurrently = expects_ebpf ? start_ebpf : NULL,
        .options = options,
    };
}
