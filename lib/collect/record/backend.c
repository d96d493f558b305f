#include "collect/record/backend.h"

#include "base/error.h"
#include "collect/probe/probe.h"
#include "collect/record/strace/live.h"

int backend_check(const struct backend_options *options)
{
    const char *name = options->name ?: "auto";
    return streq(name, "auto") || streq(name, "bpf") || streq(name, "strace")
               ? 0
               : fail("--backend is auto, bpf or strace, not '%s'", name);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *given)
{
    const struct backend_options *options = given;
    const char *name = options->name ?: "auto";
    if (streq(name, "strace"))
        return strace_start(scope, timeline);
    struct collector *collector = recorder_start(scope, timeline, &options->recorder);
    if (collector || streq(name, "bpf"))
        return collector;

    /* strace sees less, so a fault that can be mended must not quietly cost evidence. */
    if (!probe_is_unavailable())
        return NULL;

    AUTO_FREE char *reason = xstrdup(error_message());
    AUTO_FREE char *message = xprintf("recording with strace, which is slower and sees less: %s", reason);
    collector = strace_start(scope, timeline);
    if (collector)
        options->warn(message);
    else
        error_prefix("%s; and as a fallback", reason);
    return collector;
}

struct collector_plan backend_plan(const struct backend_options *options)
{
    return (struct collector_plan){
        .name = "record", .covers = RECORDER_COVERS, .required = true, .start = start, .options = options};
}
