/*
 * The stages of ks-run: scan the files, record the command, scan again, run the check command, scan a last
 * time, and judge. The events flow from the session through the log merger, the hash stage and the enforcer
 * into the judge, which passes them on to the output.
 */
#include "run/pipeline/run.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "judge/work/runners.h"
#include "run/jail/audit.h"
#include "run/pipeline/enforcer.h"
#include "run/pipeline/hash_worker.h"
#include "run/pipeline/logs.h"
#include "run/pipeline/rerun.h"

/* Odd numbers, so as not to fall in step with a program's own timers. */
#define DEFAULT_FREQUENCY 199
#define DENSE_FREQUENCY 1999

/* The enforcer, the recorder, the core dumper, the packet capture and the profiler. */
#define COLLECTOR_LIMIT 5

static void flush_evidence(const struct run_options *options)
{
    if (options->session.idle.call)
        options->session.idle.call(options->session.idle.context);
}

/* The check's processes get the signal, and SIGKILL at the deadline. */
static void stop_check(pid_t shell, int pidfd, struct cancellation *cancellation)
{
    AUTO(pids) pids tree = {0};
    vec_push(&tree, shell);
    processes_below(shell, NULL, &tree);
    vec_each(pid, &tree)
        kill(*pid, cancellation->signal);
    if (cancellation_wait_until_deadline(cancellation, pidfd))
        return;

    tree.count = 1;
    processes_below(shell, NULL, &tree);
    vec_each(pid, &tree)
        kill(*pid, SIGKILL);
}

/*
 * Runs the check command and returns its exit code. Both of its outputs go to our standard error, so that
 * nothing that it prints can be taken for the command's output or for a verdict.
 */
static int execute_check(const char *command, const struct credentials *credentials,
                         struct cancellation *cancellation)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    char *words[] = {"/bin/sh", "-c", (char *)command};
    struct child_setup setup = {
        .argv = &(strings){.at = words, .count = LENGTH(words)},
        .credentials = credentials,
        .output_fds = {STDERR_FILENO, STDERR_FILENO},
        .signal_mask = &cancellation->original_mask,
    };
    AUTO(child) struct child child = {.channel = -1};
    if (child_start(&setup, &child) < 0)
        return -1;
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, child.pid, 0);
    if (pidfd < 0)
        return fail_errno("cannot wait for the check command");

    child_release(&child);
    if (!cancellation_wait(cancellation, pidfd)) {
        stop_check(child.pid, pidfd, cancellation);
        return child_exit_code(cancellation->signal);
    }

    int status;
    if (waitpid(child.pid, &status, 0) < 0)
        return fail_errno("cannot wait for the check command");
    return child_exit_code(status);
}

static int run_check(const struct run_options *options, const struct credentials *credentials,
                     struct cancellation *cancellation, struct sink *sink)
{
    int code = cancellation_is_requested(cancellation)
                   ? child_exit_code(cancellation->signal)
                   : execute_check(options->check, credentials, cancellation);
    if (code < 0)
        return -1;
    if (code && !cancellation_is_requested(cancellation)) {
        AUTO_FREE char *message = xprintf("the check command ended with status %d", code);
        options->session.warn(message);
    }
    return sink_emit(sink, &(struct event){.type = EVENT_CHECK,
                                           .time = host_now(),
                                           .check = {.command = bytes_of(options->check), .status = code}});
}

static int collect(const struct run_options *options, unsigned wants, struct hash_stage *stage,
                   struct enforcer *enforcer, const sigset_t *mask, struct ending *ending)
{
    struct session_options session = options->session;
    struct profiler_options profiler = options->profiler;
    struct capture_options capture = options->capture;
    struct backend_options backend = options->backend;
    struct collector_plan plans[COLLECTOR_LIMIT];
    if (!profiler.frequency)
        profiler.frequency = wants & WANTS_SAMPLES ? DENSE_FREQUENCY : DEFAULT_FREQUENCY;
    capture.flows.keep_packets = true;
    capture.flows.tap = hash_stage_take_tap(stage);
    capture.need_payload = capture.flows.keep_payload || wants & WANTS_PAYLOAD;
    session.target.signal_mask = mask;
    session.plans = plans;
    session.plan_count = 0;
    session.cores = options->cores;
    backend.make_stage = jail_audit_new;
    backend.recorder.cores = options->cores;

    AUTO(strings) strings variables = {0};
    AUTO_FREE char *line_pattern = runners_line_pattern();
    if (options->watches_tests || wants & WANTS_PROJECT) {
        runners_variables(&variables);
        backend.recorder.variables = &variables;
        backend.recorder.line_pattern = line_pattern;
    }

    /* The verdicts on contents mention the samples. */
    bool lean = backend.recorder.lean;
    bool captures = !options->no_pcap && (!lean || capture.need_payload || wants & WANTS_PEER_NAMES);
    bool profiles = !options->no_profile &&
                    (!lean || options->profiler.frequency || wants & (WANTS_SAMPLES | WANTS_CONTENT));

    /* The lineage of a project's files follows reads, through pipes too. Reads are also progress. */
    backend.recorder.needs_reads =
        backend.recorder.line_pattern || wants & WANTS_READS || session.target.stall;
    backend.recorder.needs_memory = wants & WANTS_MEMORY;
    if (captures)
        backend.recorder.flows = &capture.flows;

    if (enforcer) {
        backend.recorder.forbidden = enforcer_forbidden(enforcer);
        plans[session.plan_count++] = enforcer_plan(enforcer);
    }
    /* The backend and the core dumper fork, so they start before any collector has made a thread. */
    plans[session.plan_count++] = backend_plan(&backend);
    if (options->cores)
        plans[session.plan_count++] = core_dumper_plan(options->cores);
    if (captures)
        plans[session.plan_count++] = capture_tree_plan(&capture);
    if (profiles)
        plans[session.plan_count++] = profiler_plan(&profiler);

    if (!options->logs.count)
        return session_run(&session, hash_stage_sink(stage), ending);

    AUTO(logs) struct logs *logs = logs_new(&options->logs, options->evidence);
    if (!logs || session_run(&session, logs_sink(logs), ending) < 0)
        return -1;
    return logs_merge(logs, hash_stage_sink(stage), session.warn);
}

/* Whether the command failed although no claim says how it should exit. */
static bool needs_exit_claim(const claims *list, const struct ending *ending)
{
    vec_each(claim, list)
        if (streq((*claim)->kind->name, "exit"))
            return false;
    return list->count && (ending->wait_status || !ending->has_status ||
                           end_reason_of(ending->reason) == END_REASON_TIMEOUT ||
                           end_reason_of(ending->reason) == END_REASON_ENFORCED);
}

/* A claim inside if-says depends on what the command has yet to print, so only the outer ones count. */
static int check_enforcing(const struct run_options *options, const claims *list)
{
    const struct claim *conditional = NULL;
    bool any = false;
    vec_each(claim, list) {
        if ((*claim)->kind->wants & WANTS_ENFORCING)
            any = true;
        for (const struct claim *inner = (*claim)->inner; inner; inner = inner->inner)
            if (inner->kind->wants & WANTS_ENFORCING)
                conditional = *claim;
    }

    if (!any)
        return fail(
            "--enforce needs a claim of never-reads, never-runs, untouched, writes-only or connects-only%s",
            conditional ? "; one inside if-says cannot be enforced" : "");
    if (backend_named(options->backend.name) == BACKEND_STRACE)
        return fail("--enforce needs the eBPF or the ptrace backend");
    if (conditional) {
        AUTO_FREE char *message =
            xprintf("this is judged at the end, but not enforced: %s", conditional->text);
        options->session.warn(message);
    }
    return 0;
}

/* Warns if there is no scratch space for comparing contents. The other claims can do without it. */
static void check_scratch(const struct run_options *options)
{
    AUTO_CLOSE int scratch = file_large_scratch();
    if (scratch >= 0)
        return;
    error_prefix("contents cannot be compared");
    options->session.warn(error_message());
}

static int scan_afterwards(const struct run_options *options, const struct credentials *credentials,
                           struct hash_worker *worker, struct cancellation *cancellation, struct sink *sink)
{
    flush_evidence(options);
    if (hash_worker_scan(worker, WHEN_AFTER) < 0)
        return -1;
    flush_evidence(options);

    if (options->check) {
        if (run_check(options, credentials, cancellation, sink) < 0)
            return -1;
        /* The files that an interrupted check leaves say nothing about the command. */
        if (cancellation_is_requested(cancellation))
            return hash_worker_abandon(worker);
        hash_stage_forget(hash_worker_stage(worker));
        flush_evidence(options);
    }
    return hash_worker_scan(worker, WHEN_CHECKED);
}

int run_record(const struct run_options *options, const claims *list, struct sink *sink,
               struct run_result *result)
{
    AUTO(credentials) struct credentials credentials = {0};
    AUTO(hash_plan) struct hash_plan plan = {0};
    AUTO(cancellation) struct cancellation cancellation = {.signals = -1};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");

    if ((options->enforce && check_enforcing(options, list) < 0) ||
        credentials_find(options->session.target.user, &credentials) < 0 ||
        cancellation_open(&cancellation, options->session.target.grace) < 0)
        return -1;

    /* A command that was asked to run as root can read everything itself, so the hashing may too. */
    WITH_RIGHTS(credentials.uid == 0 ? RIGHTS_ROOT : RIGHTS_INVOKER);
    struct anchor anchor = {directory, credentials.home};
    claims_plan(list, anchor, &plan);
    if (plan_patterns(&plan, &options->hash, WHEN_BEFORE | WHEN_CHECKED, DETAIL_HASH) < 0)
        return -1;
    if (plan.pairings.count)
        check_scratch(options);

    AUTO(enforcer) struct enforcer *enforcer = options->enforce ? enforcer_new(list, anchor, sink) : NULL;
    AUTO(hash_worker) struct hash_worker *worker =
        hash_worker_new(&plan, enforcer ? enforcer_sink(enforcer) : sink, &cancellation);
    if (options->evidence || options->fingerprints)
        hash_stage_add_fingerprints(hash_worker_stage(worker));
    if (hash_worker_scan(worker, WHEN_BEFORE) < 0)
        return -1;

    struct ending *ending = &result->ending;
    if (cancellation_is_requested(&cancellation)) {
        options->session.warn("the run was cancelled before the command had started");
        *ending =
            (struct ending){.reason = "interrupted", .has_status = true, .wait_status = cancellation.signal};
        if (hash_worker_abandon(worker) < 0)
            return -1;
    } else {
        if (collect(options, claims_wants(list), hash_worker_stage(worker), enforcer,
                    &cancellation.original_mask, ending) < 0)
            return -1;
        cancellation_note(&cancellation, ending->cancelled_by, ending->cancelled_at);
        if (scan_afterwards(options, &credentials, worker, &cancellation, sink) < 0)
            return -1;
    }
    result->left_thread = hash_worker_left_thread(worker);
    return 0;
}

static int record_project(const struct run_options *options, const claims *list, struct judge *judge,
                          struct run_result *result)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");

    AUTO(credentials) struct credentials credentials = {0};
    if (credentials_find(options->session.target.user, &credentials) < 0)
        return -1;

    AUTO(checkout) struct checkout *checkout =
        checkout_begin(directory, credentials.home, &(strings){0}, judge_sink(judge));
    if (!checkout || run_record(options, list, judge_sink(judge), result) < 0 ||
        checkout_compare(checkout, judge_sink(judge)) < 0)
        return -1;

    AUTO(rerunner) struct rerunner rerunner = {
        .checkout = checkout, .user = options->session.target.user, .warn = options->session.warn};
    return result->ending.cancelled_by ? 0 : rerun_if_needed(&rerunner, judge, -1);
}

int run_command(const struct run_options *options, struct claim_set *set, struct judge *judge,
                struct run_result *result)
{
    int recorded = claims_wants(&set->list) & WANTS_PROJECT
                       ? record_project(options, &set->list, judge, result)
                       : run_record(options, &set->list, judge_sink(judge), result);
    if (recorded < 0)
        return -1;

    if (needs_exit_claim(&set->list, &result->ending) &&
        claims_append(set, "exit 0  # implied by ks-run", "--claim") < 0)
        return -1;
    return judge_decide(judge);
}

int run_attach_cores(const struct cores *cores, struct output *bundle)
{
    for (size_t i = 0; i < CORE_LIMIT; i++) {
        if (!cores_is_complete(cores, i))
            continue;

        AUTO_FREE char *name = xprintf("cores/core.%d", cores->slots[i].pid);
        AUTO(source) struct source *core = source_of_file(cores->fds[i]);
        if (!core || output_attach(bundle, name, core) < 0)
            return -1;
    }
    return 0;
}
