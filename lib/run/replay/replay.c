/* Every replay gets a new root, so one cannot influence the next. */
#include "run/replay/replay.h"

#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/error.h"
#include "run/replay/debugger.h"
#include "run/replay/shell.h"

/* A run that was ended from outside may have been hanging, so its replay is ended too, with this to spare. */
#define UNFINISHED_RUN_MARGIN (2 * SECOND)
#define EVIDENCE_MARGIN (30 * SECOND)

static int check_architecture(const struct pack *pack)
{
    struct utsname host;

    if (uname(&host) == 0 && !streq(host.machine, pack->start->pack.architecture))
        return fail("it was recorded on %.64s, and this machine is %s", pack->start->pack.architecture,
                    host.machine);
    return 0;
}

/* The recording's limits apply only if they ended it. Otherwise they would be in the way on a slower machine.
 */
static void choose_limits(struct replay *replay, const struct replay_options *options)
{
    const struct pack_fields *start = &replay->pack->start->pack;
    const struct end_fields *end = &replay->recorded.end->end;
    enum end_reason reason = end_reason_of(end->reason);

    if (options->gdb)
        return;
    if (options->timeout || options->shell)
        replay->plan.timeout = options->timeout;
    else if (reason == END_REASON_TIMEOUT && !end->stalled)
        replay->plan.timeout = start->timeout;
    else if (reason != END_REASON_FINISHED && !end->stalled)
        replay->plan.timeout = start->duration + UNFINISHED_RUN_MARGIN;
    if (end->stalled && !options->shell)
        replay->plan.stall = start->stall;

    /* A stranger's grace period may be years, and a sparse file may take years to hash. Neither is to put off
     * the user's own --timeout. */
    replay->plan.grace = start->grace;
    if (options->timeout) {
        replay->plan.grace = MIN(start->grace, MAX(options->timeout, UNFINISHED_RUN_MARGIN));
        replay->plan.time_limit = options->timeout + replay->plan.grace + EVIDENCE_MARGIN;
    }
}

static int set_variable(strings *environment, const char *variable)
{
    size_t length = strcspn(variable, "=");
    if (!length || !variable[length])
        return fail("--env takes NAME=VALUE, not '%s'", variable);

    vec_each(old, environment) {
        if (*old && strncmp(*old, variable, length + 1) == 0) {
            replace_string(old, xstrdup(variable));
            return 0;
        }
    }
    environment->at[environment->count - 1] = xstrdup(variable);
    vec_push(environment, NULL);
    return 0;
}

static int plan_debugging(struct replay *replay, const struct replay_options *options)
{
    struct replay_plan *plan = &replay->plan;

    plan->gdb_arguments = &options->gdb_arguments;
    plan->gdb = debugger_find();
    if (plan->gdb)
        plan->debugged = debuggees_choose(&replay->debuggees, options->gdb, replay->pack, options->warn);
    return plan->debugged ? 0 : -1;
}

int replay_open(struct replay *replay, const char *path, const struct replay_options *options)
{
    struct replay_plan *plan = &replay->plan;

    replay->pack = pack_new(true);
    replay->recorded.debuggees = options->gdb ? &replay->debuggees : NULL;
    if (compared_run_read(&replay->recorded, path, &options->diff, replay->pack) < 0)
        return -1;
    if (pack_check(replay->pack) < 0 || check_architecture(replay->pack) < 0)
        return fail_in("%s cannot be replayed", path);
    if (!replay->recorded.end)
        return fail("%s cannot be replayed: its events have no end to compare with", path);

    replay_plan_init(plan, replay->pack);
    plan->warn = options->warn;
    plan->interactive = options->shell;
    plan->keeps_contents = options->evidence != NULL;
    choose_limits(replay, options);

    vec_each(fix, &options->fixes)
        if (replay_plan_add_fix(plan, *fix) < 0)
            return -1;
    vec_each(variable, &options->variables) {
        if (set_variable(&plan->environment, *variable) < 0)
            return -1;
        vec_push(&plan->set_variables, xmemdup(*variable, strcspn(*variable, "=")));
    }
    if (options->shell)
        return shell_plan(plan);
    return options->gdb ? plan_debugging(replay, options) : 0;
}

static const char *first_difference(const struct outcome *outcome)
{
    return outcome->differences.count ? outcome->differences.at[0]->difference.name : "";
}

/* Takes over the outcome. */
static void count_outcome(struct replay *replay, struct outcome *outcome)
{
    replay->count++;
    vec_each(group, &replay->groups) {
        if (group->outcome.kind == outcome->kind &&
            bytes_equal(buf_bytes(&group->outcome.headline), buf_bytes(&outcome->headline)) &&
            streq(first_difference(&group->outcome), first_difference(outcome))) {
            group->count++;
            return;
        }
    }
    vec_push(&replay->groups, (struct outcome_group){*outcome, 1});
    *outcome = (struct outcome){0};
}

static int run_shell(struct replay *replay, const struct replay_options *options)
{
    AUTO(attempt) struct replay_attempt attempt = {0};
    AUTO(compared_run) struct compared_run run = {0};

    replay->plan.shows_output = true;
    if (attempt_run(&attempt, &replay->plan) < 0 ||
        (options->evidence && attempt_keep(&attempt, options->evidence) < 0))
        return -1;

    AUTO_FREE char *path = attempt_evidence_path(&attempt);
    if (compared_run_read(&run, path, &options->diff, NULL) < 0)
        return -1;
    if (run.end)
        replay->shell_status =
            child_exit_code(W_EXITCODE((uint8_t)run.end->end.status, (uint8_t)run.end->end.signal));
    return 0;
}

static int run_gdb(struct replay *replay, const struct replay_options *options)
{
    AUTO(attempt) struct replay_attempt attempt = {0};

    replay->plan.shows_output = !options->quiet;
    if (attempt_run(&attempt, &replay->plan) < 0)
        return -1;
    replay->shell_status =
        attempt.cancelled_by ? child_exit_code(W_EXITCODE(0, attempt.cancelled_by)) : attempt.gdb_exit_code;
    return options->evidence ? attempt_keep(&attempt, options->evidence) : 0;
}

int replay_run(struct replay *replay, const struct replay_options *options)
{
    AUTO(attempt) struct replay_attempt kept = {0};
    bool kept_diverged = false;
    if (options->shell)
        return run_shell(replay, options);
    if (options->gdb)
        return run_gdb(replay, options);

    for (bool cancelled = false; !cancelled && (int64_t)replay->count < options->times;) {
        AUTO(attempt) struct replay_attempt attempt = {0};
        AUTO(outcome) struct outcome outcome = {0};

        replay->plan.shows_output = !options->quiet && !replay->count;
        if (attempt_run(&attempt, &replay->plan) < 0 ||
            outcome_find(&outcome, &replay->recorded, &attempt, &options->diff) < 0)
            return -1;

        /* The evidence that is kept is that of the first replay to diverge, or else of the first. */
        cancelled = attempt.cancelled_by;
        if (options->evidence && (!kept.plan || (!kept_diverged && outcome.kind == OUTCOME_DIVERGED))) {
            attempt_cleanup(&kept);
            kept = attempt;
            kept_diverged = outcome.kind == OUTCOME_DIVERGED;
            attempt = (struct replay_attempt){0};
        }
        count_outcome(replay, &outcome);
    }
    return options->evidence ? attempt_keep(&kept, options->evidence) : 0;
}

enum outcome_kind replay_result(const struct replay *replay)
{
    enum outcome_kind result = OUTCOME_REPRODUCED;

    vec_each(group, &replay->groups)
        if (group->outcome.kind != OUTCOME_REPRODUCED && result != OUTCOME_DIVERGED)
            result = group->outcome.kind;
    return result;
}

void replay_text(struct buf *out, const struct replay *replay, bool colour)
{
    vec_each(group, &replay->groups) {
        AUTO_FREE char *tally = xprintf("%zu of %zu", group->count, replay->count);

        outcome_text(out, &group->outcome, replay->count > 1 ? tally : NULL, colour);
    }
}

void replay_cleanup(struct replay *replay)
{
    vec_each(group, &replay->groups)
        outcome_cleanup(&group->outcome);
    free(replay->groups.at);
    replay_plan_cleanup(&replay->plan);
    compared_run_cleanup(&replay->recorded);
    debuggees_cleanup(&replay->debuggees);
    pack_free(replay->pack);
}
