/* The sentences of the explain and simulate phases. */
#include "agent/diagnosis/explain.h"

#include "agent/diagnosis/symptoms.h"
#include "base/text.h"
#include "base/units.h"
#include "signal/engine/signal_text.h"

void format_process_metric(struct buf *out, enum process_metric metric, double rate)
{
    switch (metric) {
    case METRIC_DEMAND:
        buf_printf(out, "wants %.2f CPUs", rate / SECOND);
        break;
    case METRIC_RUNNING:
        buf_printf(out, "uses %.2f CPUs", rate / SECOND);
        break;
    case METRIC_WAITING:
        buf_printf(out, "waits for a CPU %s ms a second", show_count(round_figure(rate / MILLISECOND)).text);
        break;
    case METRIC_BLOCKING:
        buf_printf(out, "is blocked %s ms a second", show_count(round_figure(rate / MILLISECOND)).text);
        break;
    case METRIC_MEMORY:
        buf_printf(out, "works in %s", show_size(round_figure(rate)).text);
        break;
    case METRIC_DISK:
        buf_printf(out, "reads and writes %s a second", show_size(round_figure(rate)).text);
        break;
    case METRIC_WRITING:
        buf_printf(out, "writes %s a second", show_size(round_figure(rate)).text);
        break;
    case METRIC_PORTS:
        buf_printf(out, "has %s connects refused a second", show_count(round_figure(rate)).text);
        break;
    default: /* METRIC_RETRANSMITS; no caller passes another */
        buf_printf(out, "has %s segments resent a second", show_count(round_figure(rate)).text);
        break;
    }
}

static void add_evidence(const struct diagnosis *diagnosis, const struct comm_group *group,
                         enum process_metric metric, struct buf *evidence)
{
    format_comm_group(evidence, group);
    buf_char(evidence, ' ');
    format_process_metric(evidence, metric, measurement_rate(&diagnosis->measured, group->amounts[metric]));
    buf_char(evidence, '\0');
}

/* Lists each offender's load, and then each victim's harm. */
static void list_evidence(const struct diagnosis *diagnosis, struct buf *evidence)
{
    const struct symptom *symptom = &symptoms[diagnosis->problem];

    AUTO(comm_groups) comm_groups by_load = measurement_ranked(&diagnosis->measured, symptom->load_metric);
    vec_each(group, &by_load)
        if (diagnosis_is_offender(diagnosis, *group))
            add_evidence(diagnosis, *group, symptom->load_metric, evidence);

    AUTO(comm_groups) comm_groups by_harm = measurement_ranked(&diagnosis->measured, symptom->harm_metric);
    vec_each(group, &by_harm)
        if (!diagnosis_is_offender(diagnosis, *group) && strings_contain(&diagnosis->victims, (*group)->name))
            add_evidence(diagnosis, *group, symptom->harm_metric, evidence);
}

static void format_harm(const struct diagnosis *diagnosis, struct buf *out)
{
    if (symptoms[diagnosis->problem].harm_metric != METRIC_NONE && !diagnosis->victims.count) {
        buf_puts(out, ", but no other process was seen to suffer");
        return;
    }

    vec_each(name, &diagnosis->victims) {
        buf_puts(out, name == diagnosis->victims.at ? "; the victims are " : ", ");
        text_word(out, *name);
    }
    buf_printf(out, ": %s %s", show_count(round_figure(diagnosis->harm.figure)).text,
               diagnosis_unit(diagnosis));
}

void diagnosis_explain(const struct diagnosis *diagnosis, struct buf *summary, struct buf *evidence)
{
    const struct symptom *symptom = &symptoms[diagnosis->problem];
    const struct signal_fields *signal = &diagnosis->signal->signal;

    /* The culprit is named without the signal's share, since the diagnosis has measured its own. */
    struct event without_share = {.type = EVENT_SIGNAL, .pid = diagnosis->signal->pid, .signal = *signal};
    without_share.signal.share = 0;
    signal_culprit(summary, &without_share);
    if (!summary->size) {
        buf_printf(summary, "no one process is behind it: %s", signal->summary);
        return;
    }
    if (diagnosis->problem == PROBLEM_OTHER) {
        buf_printf(summary, " is at the centre of it: %s", signal->summary);
        return;
    }

    if (symptom->load_metric != METRIC_NONE && diagnosis->load > 0) {
        buf_char(summary, ' ');
        format_process_metric(summary, symptom->load_metric, diagnosis->load);
        buf_printf(summary, ", %.0f%% of the load, so %s", 100 * diagnosis->share, symptom->mechanism);
    } else {
        buf_printf(summary, " is the cause: %s", symptom->mechanism);
    }
    format_harm(diagnosis, summary);
    list_evidence(diagnosis, evidence);
}

static void format_doing_nothing(const struct diagnosis *diagnosis, struct buf *out)
{
    const struct signal_fields *signal = &diagnosis->signal->signal;
    if (diagnosis->problem == PROBLEM_OTHER)
        buf_printf(out, "it stays at %s %s", show_count(signal->value).text, signal->measure);
    else
        buf_printf(out, "it stays at %s %s", show_count(round_figure(diagnosis->harm.figure)).text,
                   diagnosis_unit(diagnosis));

    if (signal->exhaustion > 0)
        buf_printf(out, ", and nothing is left in %s", show_duration(signal->exhaustion).text);
}

void diagnosis_format_prediction(const struct diagnosis *diagnosis, const struct candidate *candidate,
                                 struct buf *out)
{
    if (!candidate)
        format_doing_nothing(diagnosis, out);
    else if (candidate->obstacle)
        buf_printf(out, "ruled out: %s", candidate->obstacle);
    else
        buf_printf(out, "from %s to %s %s; %s risk, %s be undone; confidence %u%%",
                   show_count(round_figure(diagnosis->harm.figure)).text,
                   show_count(round_figure(candidate->predicted)).text, diagnosis_unit(diagnosis),
                   risk_name(candidate->action->risk),
                   action_is_reversible(candidate->action) ? "can" : "cannot", candidate->confidence);
}
