/*
 * Learns a gate for ks-verify --suggest: a claims file that honest runs of a command pass, and that a run
 * which does something new, or leaves its work out, does not.
 *
 * Each candidate is built as text, and then parsed and judged against every run like any other claim. Only
 * one that passes is printed, so the guesses in this folder need not be right.
 *
 * Passing the given runs is not enough, since the next may differ from all of them. So a claim that something
 * happens is made of what all the runs share, and a claim that nothing else happens allows what any of them
 * did, with wildcards for the names that vary (names.c) and with the caches that a colder run would fill
 * (caches.c).
 *
 * Most claims are prohibitions, which a command passes by doing nothing. A gate that has no other is refused.
 */
#include "judge/suggest/gate.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define SHOWN_COMMAND_LIMIT 200 /* bytes */
/* Fewer runs than this say little about what varies. */
#define ENOUGH_RUNS 3
#define GATED_ASPECTS \
    (ASPECT_COMMANDS | ASPECT_CHANGES | ASPECT_READS | ASPECT_OUTPUT | ASPECT_NETWORK | ASPECT_MEMORY)

static struct bytes argv_of(const struct good_run *run)
{
    return run_model(run)->run->run.argv;
}

/* The caller frees the text. */
static char *show_command(const struct good_run *run)
{
    AUTO(buf) struct buf words = {0};
    struct buf shown = {0};

    text_words(&words, argv_of(run));
    text_abridge(&shown, buf_bytes(&words), SHOWN_COMMAND_LIMIT);
    return buf_take(&shown);
}

static const char *program_of(const struct good_run *run)
{
    return argv_of(run).size ? path_basename(argv_of(run).data) : "";
}

static enum suggest_outcome check_run(const struct good_run *run)
{
    const struct model *model = run_model(run);

    if (model->run_count > 1) {
        error_set(0, "%s holds %zu runs; give each run once, in a file of its own", run->name,
                  model->run_count);
        return SUGGEST_BAD_RUNS;
    }
    if (!model->run_count || !model->end) {
        error_set(0, "%s does not hold a command from its start to its end; record one with ks-run",
                  run->name);
        return SUGGEST_NO_PROOF;
    }

    const struct end_fields *end = &model->end->end;
    if (end_reason_of(end->reason) != END_REASON_FINISHED || end->unfinished)
        error_set(0, "%s is not a good run: it did not finish (%s)", run->name, end->reason);
    else if (end->signal)
        error_set(0, "%s is not a good run: it was killed by %s", run->name, show_signal(end->signal).text);
    else
        return SUGGEST_DONE;
    return SUGGEST_BAD_RUNS;
}

static int check_alike(const struct good_run *first, const struct good_run *other)
{
    if (!streq(program_of(first), program_of(other))) {
        AUTO_FREE char *one = show_command(first);
        AUTO_FREE char *another = show_command(other);

        return fail("the runs are of different commands: %s ran %s, and %s ran %s", first->name, one,
                    other->name, another);
    }

    if (run_model(first)->end->end.status == run_model(other)->end->end.status)
        return 0;
    const struct good_run *failed = run_model(other)->end->end.status ? other : first;
    const struct good_run *rest = failed == first ? other : first;
    return fail("%s is not a good run: it ended with status %" PRIu64 ", and %s with %" PRIu64, failed->name,
                run_model(failed)->end->end.status, rest->name, run_model(rest)->end->end.status);
}

static void describe_runs(struct gate *gate)
{
    const struct good_run *first = gate->runs->at;
    AUTO_FREE char *command = show_command(first);

    gate_comment(gate, "Learnt from %zu run%s of: %s", gate->runs->count, plural(gate->runs->count), command);
    if (gate->runs->count < ENOUGH_RUNS)
        gate_comment(gate, "Three or more runs, one of them with cold caches, show better what varies.");

    vec_each(run, gate->runs) {
        if (!bytes_equal(argv_of(run), argv_of(first))) {
            AUTO_FREE char *other = show_command(run);

            gate_warn(gate, "%s had other arguments than %s, and the claims allow both: %s", run->name,
                      first->name, other);
        }

        struct gap gap = model_gap(run_model(run), GATED_ASPECTS);
        if (gap.reason)
            gate_warn(gate, "%s has a gap, so the claims that depend on it are left out: %s%s%s.", run->name,
                      gap.reason, *gap.remedy ? "; " : "", gap.remedy);
        free(gap.reason);
    }
}

static void learn_ending(struct gate *gate)
{
    uint64_t status = run_model(gate->runs->at)->end->end.status;

    if (status)
        gate_warn(gate, "The command ended with status %" PRIu64 ", so these claims expect it to fail.",
                  status);
    if (gate_offer(gate, "exit %" PRIu64, status) && status)
        gate->shows_work = true;
    if (!gate_offer(gate, "no-crash"))
        gate_warn_refused(gate, "no-crash");
}

enum suggest_outcome claims_suggest(const good_runs *runs, const claims *trusted, struct buf *out,
                                    void (*warn)(const char *message))
{
    vec_each(run, runs) {
        enum suggest_outcome outcome = check_run(run);
        if (outcome != SUGGEST_DONE)
            return outcome;
        if (check_alike(runs->at, run) < 0)
            return SUGGEST_BAD_RUNS;
    }

    struct gate gate = {.runs = runs, .out = out, .warn = warn};
    describe_runs(&gate);
    vec_each(line, trusted)
        buf_printf(out, "%s\n", (*line)->text);

    gate.heading = "It does its work.";
    learn_ending(&gate);
    learn_commands(&gate);
    learn_outputs(&gate);

    gate.heading = "It does nothing else.";
    learn_changes(&gate);
    learn_secrets(&gate);
    learn_peers(&gate);

    gate.heading = "These leave room for a slow or busy machine.";
    learn_limits(&gate);
    buf_cleanup(&gate.refusal);

    if (gate.shows_work)
        return SUGGEST_DONE;
    error_set(0,
              "no claim that holds would tell this command from one that does nothing, so none is suggested");
    return SUGGEST_NO_PROOF;
}
