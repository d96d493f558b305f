#include "run/run.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "hash/examiner.h"
#include "run/enforcer.h"
#include "run/logs.h"

/* Odd numbers, so as not to fall in step with a program's own timers. */
#define USUAL_FREQUENCY 199
#define DENSE_FREQUENCY 1999

/* It prints on our stderr, so that nothing it says can be taken for the command's output or for a verdict. */
static int run_check(const struct run_options *options, const struct identity *identity, const sigset_t *mask,
                     struct sink *sink)
{
    char *words[] = {"/bin/sh", "-c", (char *)options->check};
    CLEANUP(child) struct child child = {.channel = -1};
    int status;
    if (child_start(
            &(struct child_setup){
                &(strings){words, LENGTH(words)}, identity, NULL, {STDERR_FILENO, STDERR_FILENO}, mask},
            &child) < 0)
        return -1;
    child_release(&child);
    if (waitpid(child.pid, &status, 0) < 0)
        return fail_errno("cannot wait for the check command");
    if (status) {
        CLEANUP(heap)
        char *message = xprintf("the check command ended with status %d", child_exit_code(status));
        options->session.warn(message);
    }
    return sink_emit(sink, &(struct event){EVENT_CHECK, .time = host_now(),
                                           .check = {bytes_of(options->check), child_exit_code(status)}});
}

static int collect(const struct run_options *options, unsigned wants, struct examiner *examiner,
                   struct enforcer *enforcer, struct ending *ending)
{
    struct session_options session = options->session;
    struct profiler_options profiler = {options->profiler.frequency
                                            ?: wants & WANTS_SAMPLES ? DENSE_FREQUENCY
                                                                     : USUAL_FREQUENCY};
    struct capture_options capture = options->capture;
    struct backend_options backend = options->backend;
    struct collector_plan plans[5];
    capture.flows.keep_packets = true;
    capture.flows.tap = examiner_take_tap(examiner);
    capture.need_payload = capture.flows.keep_payload || wants & WANTS_PAYLOAD;
    session.plans = plans;
    session.plan_count = 0;
    if (enforcer) {
        backend.name = "bpf";
        backend.recorder.forbidden = enforcer_forbidden(enforcer);
        plans[session.plan_count++] = enforcer_plan(enforcer);
    }
    /* These two come early, while there are no threads to lose in their forks. */
    plans[session.plan_count++] = backend_plan(&backend);
    if (options->cores)
        plans[session.plan_count++] = catcher_plan(options->cores);
    if (!options->no_pcap)
        plans[session.plan_count++] = capture_tree_plan(&capture);
    if (!options->no_profile)
        plans[session.plan_count++] = profiler_plan(&profiler);
    if (!options->logs.count)
        return session_run(&session, examiner_sink(examiner), ending);
    CLEANUP(logs) struct logs *logs = logs_new(&options->logs);
    return !logs || session_run(&session, logs_sink(logs), ending) < 0
               ? -1
               : logs_merge(logs, examiner_sink(examiner), session.warn);
}

static bool needs_exit_claim(const claims *list, const struct ending *ending)
{
    vec_each(claim, list)
        if (streq((*claim)->kind->name, "exit"))
            return false;
    return list->count && (ending->wait_status || !ending->has_status || streq(ending->reason, "timeout") ||
                           streq(ending->reason, "enforced"));
}

int run_command(const struct run_options *options, struct claim_set *set, struct judge *judge,
                struct ending *ending)
{
    CLEANUP(identity) struct identity identity = {0};
    CLEANUP(hash_plan) struct hash_plan plan = {0};
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    CLEANUP(heap) char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");
    if (options->enforce && !(claims_wants(&set->list) & WANTS_ENFORCING))
        return fail(
            "--enforce needs a claim of never-reads, never-runs, untouched, writes-only or connects-only");
    if (options->enforce && options->backend.name && streq(options->backend.name, "strace"))
        return fail("--enforce needs the eBPF backend");
    if (identity_find(options->session.target.user, &identity) < 0)
        return -1;
    /* A command that was asked to run as root can read everything itself, so the hashing may too. */
    WITH_RIGHTS(identity.uid == 0 ? RIGHTS_ROOT : RIGHTS_INVOKER);
    struct anchor anchor = {directory, identity.home};
    claims_plan(&set->list, anchor, &plan);
    if (plan_patterns(&plan, &options->hash, WHEN_BEFORE | WHEN_CHECKED, DETAIL_HASH) < 0)
        return -1;
    CLEANUP(enforcer)
    struct enforcer *enforcer = options->enforce ? enforcer_new(&set->list, anchor, judge_sink(judge)) : NULL;
    CLEANUP(examiner)
    struct examiner *examiner =
        examiner_new(&plan, enforcer ? enforcer_sink(enforcer) : judge_sink(judge), true);
    if (examiner_look(examiner, WHEN_BEFORE) < 0 ||
        collect(options, claims_wants(&set->list), examiner, enforcer, ending) < 0 ||
        examiner_look(examiner, WHEN_AFTER) < 0)
        return -1;
    if (options->check) {
        examiner_forget(examiner);
        if (run_check(options, &identity, &mask, judge_sink(judge)) < 0)
            return -1;
    }
    if (examiner_look(examiner, WHEN_CHECKED) < 0)
        return -1;
    if (needs_exit_claim(&set->list, ending) &&
        claims_append(set, "exit 0  # implied by ks-run", "--claim") < 0)
        return -1;
    return judge_decide(judge);
}

int run_attach_cores(const struct cores *cores, struct output *bundle)
{
    for (size_t i = 0; i < CORE_LIMIT && cores->pids[i]; i++) {
        CLEANUP(heap) char *name = xprintf("cores/core.%d", cores->pids[i]);
        CLEANUP(source) struct source *core = source_of_file(cores->fds[i]);
        if (!core || output_attach(bundle, name, core) < 0)
            return -1;
    }
    return 0;
}
