/*
 * Reports calls whose arguments the log does not show. strace prints a bare pointer when it was told not to
 * decode (-e raw=, -e verbose=), and when the kernel refuses it a process's memory, as it does for one that
 * is not dumpable. Such a call gives a blind spot and no event, since any path or address in it would be a
 * guess.
 */
#include "collect/record/strace/step.h"

#include <errno.h>

void report_undecoded(struct step *step, unsigned aspects, const char *what)
{
    struct tracker *tracker = step->tracker;

    if (tracker_is_offline(tracker))
        tracker_blind(tracker, &step->call, aspects,
                      "give strace no -e raw=, -e verbose= or -s 0; it needs root to read a process that is "
                      "not dumpable",
                      "the log does not show the %s of %s", what, step->text->name);
    else
        tracker_blind(tracker, &step->call, aspects & STRACE_COVERS, REMEDY_EBPF,
                      "strace could not read the %s of %s, as happens when a process is not dumpable", what,
                      step->text->name);
}

bool report_undecoded_paths(struct step *step, unsigned aspects)
{
    const struct call *call = &step->call;
    if (!call->operands[0].unreadable && !call->operands[1].unreadable &&
        !call->operands[OPERAND_OTHER].unreadable)
        return false;

    /* Of the calls that fail, only a denied attempt to open or run an existing file matters to a claim. */
    uint64_t error = call_errno(call);
    bool reads = call->syscall->type == EVENT_OPEN || call->syscall->type == EVENT_EXEC;
    bool absent = error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG || error == EFAULT;

    if (!error)
        report_undecoded(step, aspects, "path");
    else if (reads && !absent)
        report_undecoded(step, ASPECT_READS, "path");
    return true;
}
