/* Whether an action helped its victims, and undoing it if it did not. */
#include "agent/incident/incident.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/host.h"

/* To count as help, the harm must fall by half of what was predicted, and by more than figures wander. */
#define PROMISE_KEPT 0.5
#define LEAST_RELIEF 0.3
#define WORSENING 1.25
/* A victim that waits less because it does less has not been helped. */
#define LEAST_WORK 0.7

static const char *judge(const struct incident *incident, struct harm after, const char **why)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct host_process *culprit = focus_process(&diagnosis->focus, diagnosis->host);
    double before = diagnosis->harm.figure, relief = before - after.figure;
    *why = "";
    if (!(incident->chosen->action->traits & TRAIT_FINAL) && (!culprit || culprit->gone_at))
        return *why = ", but the culprit has ended by itself", "unverified";
    if (diagnosis_lost_victims(diagnosis))
        return *why = ", but the victims have ended", "unverified";
    if (after.work < LEAST_WORK * diagnosis->harm.work)
        return *why = ", but the victims get less done", "worse";
    if (after.figure > WORSENING * before)
        return "worse";
    return relief >= PROMISE_KEPT * (before - incident->chosen->predicted) && relief >= LEAST_RELIEF * before
               ? "helped"
               : "useless";
}

static int keep(struct incident *incident, const char *outcome, struct buf *summary)
{
    struct station *station = incident->station;
    unsigned traits = incident->chosen->action->traits;
    if (traits & TRAIT_TEMPORARY) {
        vec_push(&station->pauses,
                 (struct pause){.action = incident->action,
                                .until = host_now() + MIN(station->policy.pause, 1000 * HOUR),
                                .signal = event_clone(incident->diagnosis->signal)});
        buf_printf(summary, "; it goes on after %s, or when the agent ends",
                   show_duration(station->policy.pause).text);
    }
    if (!(traits & TRAIT_FINAL))
        buf_printf(summary, "; to undo: ks-agent%s%s --undo %" PRId64,
                   station->options->database ? " --db " : "", station->options->database ?: "",
                   incident->action);
    return journal_settle(station->journal, incident->action, outcome);
}

const char *incident_verify(struct incident *incident, bool early, struct buf *summary)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct candidate *chosen = incident->chosen;
    struct harm after = diagnosis_measure(diagnosis, &incident->fresh);
    const char *why = "", *outcome = early ? "unverified" : judge(incident, after, &why);
    bool stays = streq(outcome, "helped") || chosen->action->traits & TRAIT_FINAL;
    if (early)
        buf_puts(summary, "the stream ended before its effect was measured");
    else
        buf_printf(summary, "from %s to %s %s, where %s was predicted%s",
                   show_count(whole_figure(diagnosis->harm.figure)).text,
                   show_count(whole_figure(after.figure)).text, diagnosis_unit(diagnosis),
                   show_count(whole_figure(chosen->predicted)).text, why);
    buf_puts(summary, stays ? "" : "; undoing it: ");
    if ((stays ? keep(incident, outcome, summary)
               : journal_undo(incident->station->journal, incident->action, outcome, summary)) < 0) {
        buf_printf(summary, "; %s", error_message());
        outcome = stays ? outcome : "stuck";
    }
    incident_emit(incident, (struct phase_fields){.phase = "verify",
                                                  .summary = buf_text(summary),
                                                  .action = chosen->action->name,
                                                  .outcome = outcome,
                                                  .measure = diagnosis_unit(diagnosis),
                                                  .before = whole_figure(diagnosis->harm.figure),
                                                  .predicted = whole_figure(chosen->predicted),
                                                  .measured = early ? 0 : whole_figure(after.figure),
                                                  .undo = (uint64_t)incident->action});
    return outcome;
}

void station_resume(struct station *station, int64_t now)
{
    for (size_t i = station->pauses.count; i--;) {
        struct pause pause = station->pauses.at[i];
        AUTO(buf) struct buf summary = {0};
        if (pause.until > now)
            continue;
        station->pauses.at[i] = station->pauses.at[--station->pauses.count];
        buf_puts(&summary, "the pause is over: ");
        bool failed = journal_undo(station->journal, pause.action, NULL, &summary) < 0;
        buf_puts(&summary, failed ? error_message() : "");
        station_emit(station, pause.signal, host_now(),
                     (struct phase_fields){.phase = "execute",
                                           .summary = buf_text(&summary),
                                           .action = "resume",
                                           .outcome = failed ? "stuck" : "done",
                                           .undo = (uint64_t)pause.action},
                     NULL);
        free(pause.signal);
    }
}
