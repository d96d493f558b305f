/*
 * Reports what a process cannot do because it is traced. It can have only one tracer, and it cannot start a
 * program with more privileges than its tracer has. If it fails for that reason, the judge must not blame
 * it.
 */
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "collect/record/tracker/tracker.h"

void tracker_hindered(struct tracker *tracker, const struct call *call, enum hindrance hindrance)
{
    static const char *const reasons[] = {
        [HINDRANCE_PTRACE] = "a process was refused ptrace",
        [HINDRANCE_OWN_TRACER] = "a process started a tracer of its own, as LeakSanitizer does",
        [HINDRANCE_PRIVILEGES] =
            "a program that is set-user-id or has capabilities ran without its privileges",
        [HINDRANCE_TRACER_KILLED] = "the tracer was killed, and the kernel killed its processes with it",
    };
    struct event event = call_event(call, EVENT_HINDERED);

    event.hindered.reason = reasons[hindrance];
    tracker_emit(tracker, &event);
}

void tracker_check_privileges(struct tracker *tracker, const struct call *call, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return;

    /* Who ran the strace of an imported log is not known, and root may be recording any user. */
    bool any_user = tracker_is_offline(tracker) || geteuid() == 0;
    bool changes_user = status.st_mode & S_ISUID && (any_user || status.st_uid != geteuid());
    bool changes_group = status.st_mode & S_ISGID && (any_user || status.st_gid != getegid());
    if (changes_user || changes_group || getxattr(path, "security.capability", NULL, 0) > 0)
        tracker_hindered(tracker, call, HINDRANCE_PRIVILEGES);
}
