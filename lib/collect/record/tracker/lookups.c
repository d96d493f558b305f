/*
 * Calls that look a path up without opening it, and fail: stat, access, readlink, chdir, and an exec that
 * finds no file.
 *
 * No claim rests on these, so nothing here is ever a blind spot. A program that waits for a file repeats one
 * call again and again. While the first one's event is still in the timeline, the others only add to its
 * count.
 */
#include <errno.h>

#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/paths.h"

static bool is_repeat_of(const struct event *event, const struct event *earlier)
{
    return event->pid == earlier->pid && event->lookup.error == earlier->lookup.error &&
           streq(event->lookup.call, earlier->lookup.call) && streq(event->lookup.path, earlier->lookup.path);
}

void report_lookup(struct tracker *tracker, const struct call *call)
{
    const char *text = call->operands[0].text;
    if (!text || !*text || !is_failed_lookup(call->result))
        return;

    /* Following links costs a readlink for each new directory. Only ".." leads elsewhere without that. */
    struct resolved_path file = tracker_resolve(tracker, call, 0, strstr(text, "..") ? 0 : PATH_LEXICAL);
    if (!file.certain)
        return;

    struct event event = call_event(call, EVENT_LOOKUP);
    event.lookup =
        (struct lookup_fields){.path = file.path, .call = call->syscall->name, .error = call_errno(call)};

    struct recent_lookup *recent =
        &tracker->recent_lookups[hash_bytes_stable(bytes_of(file.path)) % RECENT_LOOKUPS];
    if (recent->event && timeline_holds(tracker->timeline, recent->time) &&
        is_repeat_of(&event, recent->event))
        recent->event->lookup.repeats++;
    else
        *recent = (struct recent_lookup){.event = emit_and_hold(tracker, &event), .time = event.time};
}

static void tell_stage(struct tracker *tracker, const struct call *call)
{
    struct record_stage *stage = tracker->stage;
    if (!stage || !stage->wants_missing_paths(stage, call->pid))
        return;

    struct event cause = call_event(call, call->syscall->type);
    stage->path_missing(stage, &cause, tracker_resolve(tracker, call, 0, PATH_FOLLOW).path, call_errno(call));
}

/*
 * For the calls by which a program asks whether a file exists. Without translated mounts, the stage could not
 * tell a file that a sandbox hides from one in the sandbox's own /tmp.
 */
void report_probe(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call) == ENOENT && tracker->translates_mounts)
        tell_stage(tracker, call);
    report_lookup(tracker, call);
}

void report_missing_program(struct tracker *tracker, const struct call *call)
{
    tell_stage(tracker, call);
    report_lookup(tracker, call);
}
