#include "run/run.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "hash/examiner.h"
#include "run/logs.h"

/* Odd numbers, so as not to fall in step with a program's own timers. */
#define USUAL_FREQUENCY 199
#define DENSE_FREQUENCY 1999

static int make_plan(const struct run_options *options, const struct identity *identity, const claims *list,
                     struct hash_plan *plan)
{
    CLEANUP(heap) char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");
    claims_plan(list, (struct anchor){directory, identity->home}, plan);
    return plan_patterns(plan, &options->hash, WHEN_BEFORE | WHEN_CHECKED, DETAIL_HASH);
}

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
                   struct ending *ending)
{
    struct session_options session = options->session;
    struct profiler_options profiler = {options->profiler.frequency
                                            ?: wants & WANTS_SAMPLES ? DENSE_FREQUENCY
                                                                     : USUAL_FREQUENCY};
    struct capture_options capture = options->capture;
    struct collector_plan plans[4];
    capture.flows.keep_packets = true;
    capture.flows.tap = examiner_take_tap(examiner);
    capture.need_payload = capture.flows.keep_payload || wants & WANTS_PAYLOAD;
    session.plans = plans;
    session.plan_count = 0;
    /* These two come first, while there are no threads to lose in their forks. */
    plans[session.plan_count++] = backend_plan(&options->backend);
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
    return list->count && (ending->wait_status || !ending->has_status || streq(ending->reason, "timeout"));
}

int run_command(const struct run_options *options, struct claim_set *set, struct judge *judge,
                struct ending *ending)
{
    CLEANUP(identity) struct identity identity = {0};
    CLEANUP(hash_plan) struct hash_plan plan = {0};
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    if (identity_find(options->session.target.user, &identity) < 0 ||
        make_plan(options, &identity, &set->list, &plan) < 0)
        return -1;
    CLEANUP(examiner) struct examiner *examiner = examiner_new(&plan, judge_sink(judge), true);
    if (examiner_look(examiner, WHEN_BEFORE) < 0 ||
        collect(options, claims_wants(&set->list), examiner, ending) < 0 ||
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
