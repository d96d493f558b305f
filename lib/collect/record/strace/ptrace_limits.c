/*
 * Reports what a process cannot do because it is traced. It can have only one tracer, and it cannot start a
 * program with more privileges than its tracer has. If it fails for that reason, the judge must not blame
 * it.
 */
#include "collect/record/strace/step.h"

#include <errno.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static void report_hindered(struct step *step, const char *reason)
{
    struct event event = call_event(&step->call, EVENT_HINDERED);
    event.hindered.reason = reason;
    tracker_emit(step->tracker, &event);
}

void check_hindered_ptrace(struct step *step)
{
    if (call_errno(&step->call) == EPERM && streq(step->text->name, "ptrace"))
        report_hindered(step, "a process was refused ptrace");
}

/* A child made with CLONE_UNTRACED is not in the log, so its refused ptrace is not either. */
void check_hindered_fork(struct step *step, uint64_t flags)
{
    if (flags & CLONE_UNTRACED)
        report_hindered(step, "a process started a tracer of its own, as LeakSanitizer does");
}

void check_hindered_program(struct step *step, const char *path)
{
    /* Who ran the strace of an imported log is not known. */
    bool imported = tracker_is_offline(step->tracker);
    struct stat status;
    if ((!imported && geteuid() == 0) || stat(path, &status) < 0)
        return;

    bool changes_user = status.st_mode & S_ISUID && (imported || status.st_uid != geteuid());
    bool changes_group = status.st_mode & S_ISGID && (imported || status.st_gid != getegid());
    if (changes_user || changes_group || getxattr(path, "security.capability", NULL, 0) > 0)
        report_hindered(step, "a program that is set-user-id or has capabilities ran without its privileges");
}
