/* The verify phase judges whether an action has helped its victims, and undoes it if it has not. */
#include "agent/incident/phases.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/host.h"

/* An action has helped if the harm fell by this fraction of the predicted relief, and also by this fraction
 * of the harm itself, which is more than such figures vary without any action. */
#define MIN_FRACTION_OF_PREDICTED 0.5
#define MIN_RELIEF 0.3
/* It has made things worse if the harm grew by this factor. */
#define WORSE_HARM 1.25
/* Or if the victims' throughput fell below this fraction: waiting less because of doing less is no relief. */
#define WORSE_THROUGHPUT 0.7
#define LONGEST_PAUSE (1000 * HOUR) /* keeps the end of a pause from overflowing */

/* Where the figures alone do not explain the outcome, the reason is appended to `summary`. */
static enum agent_outcome judge_effect(const struct incident *incident, struct harm after,
                                       struct buf *summary)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct host_process *culprit = focus_process(&diagnosis->focus, diagnosis->host);
    if (action_is_reversible(incident->chosen->action) && (!culprit || culprit->gone_at)) {
        buf_puts(summary, ", but the culprit has ended by itself");
        return AGENT_OUTCOME_UNVERIFIED;
    }
    if (diagnosis_victims_ended(diagnosis)) {
        buf_puts(summary, ", but the victims have ended");
        return AGENT_OUTCOME_UNVERIFIED;
    }
    if (after.throughput < WORSE_THROUGHPUT * diagnosis->harm.throughput) {
        buf_puts(summary, ", but the victims get less done");
        return AGENT_OUTCOME_WORSE;
    }

    double before = diagnosis->harm.figure;
    double relief = before - after.figure;
    double predicted_relief = before - incident->chosen->predicted;
    if (after.figure > WORSE_HARM * before)
        return AGENT_OUTCOME_WORSE;
    if (relief >= MIN_FRACTION_OF_PREDICTED * predicted_relief && relief >= MIN_RELIEF * before)
        return AGENT_OUTCOME_HELPED;
    return AGENT_OUTCOME_USELESS;
}

static int keep_action(struct incident *incident, enum agent_outcome outcome, struct buf *summary)
{
    struct agent_context *context = incident->context;
    const struct action_spec *action = incident->chosen->action;
    if (action->traits & TRAIT_TEMPORARY) {
        vec_push(&context->pauses,
                 (struct active_pause){.journal_id = incident->journal_id,
                                       .until = host_now() + MIN(context->policy.pause, LONGEST_PAUSE),
                                       .signal = event_clone(incident->diagnosis->signal)});
        buf_printf(summary, "; it goes on after %s, or when the agent ends",
                   show_duration(context->policy.pause).text);
    }

    if (action_is_reversible(action)) {
        buf_puts(summary, "; to undo: ks-agent");
        if (context->options->database)
            buf_printf(summary, " --db %s", context->options->database);
        buf_printf(summary, " --undo %" PRId64, incident->journal_id);
    }
    return journal_keep(context->journal, incident->journal_id, outcome);
}

/* Keeps or undoes the action, and emits the phase. Returns `outcome`, or AGENT_OUTCOME_STUCK if the undo
 * failed. */
static enum agent_outcome keep_or_undo(struct incident *incident, enum agent_outcome outcome, double measured,
                                       struct buf *summary)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct candidate *chosen = incident->chosen;
    if (outcome == AGENT_OUTCOME_HELPED || !action_is_reversible(chosen->action)) {
        if (keep_action(incident, outcome, summary) < 0)
            buf_printf(summary, "; %s", error_message());
    } else {
        buf_puts(summary, "; undoing it: ");
        if (journal_undo(incident->context->journal, incident->journal_id, outcome, summary) < 0) {
            buf_printf(summary, "; %s", error_message());
            outcome = AGENT_OUTCOME_STUCK;
        }
    }

    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_VERIFY),
                                                  .summary = buf_text(summary),
                                                  .action = chosen->action->name,
                                                  .outcome = agent_outcome_name(outcome),
                                                  .measure = diagnosis_unit(diagnosis),
                                                  .before = round_figure(diagnosis->harm.figure),
                                                  .predicted = round_figure(chosen->predicted),
                                                  .measured = round_figure(measured),
                                                  .undo = (uint64_t)incident->journal_id});
    return outcome;
}

enum agent_outcome incident_verify(struct incident *incident, struct buf *summary)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    struct harm after = diagnosis_harm_in(diagnosis, &incident->latest);
    buf_printf(summary, "from %s to %s %s, where %s was predicted",
               show_count(round_figure(diagnosis->harm.figure)).text,
               show_count(round_figure(after.figure)).text, diagnosis_unit(diagnosis),
               show_count(round_figure(incident->chosen->predicted)).text);

    enum agent_outcome outcome = judge_effect(incident, after, summary);
    return keep_or_undo(incident, outcome, after.figure, summary);
}

enum agent_outcome incident_abandon_action(struct incident *incident, struct buf *summary)
{
    buf_puts(summary, "the stream ended before its effect was measured");
    return keep_or_undo(incident, AGENT_OUTCOME_UNVERIFIED, 0, summary);
}
