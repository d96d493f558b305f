/* A diagnosis in words. */
#include "agent/diagnosis/diagnosis.h"

#include "base/text.h"
#include "base/units.h"
#include "signal/engine/signal_text.h"

void show_metric(struct buf *out, enum process_metric metric, double rate)
{
    if (metric == METRIC_DEMAND || metric == METRIC_RUNNING)
        buf_printf(out, "%s %.2f CPUs", metric == METRIC_DEMAND ? "wants" : "uses", rate / SECOND);
    else if (metric == METRIC_WAITING || metric == METRIC_BLOCKING)
        buf_printf(out, "%s %s ms a second", metric == METRIC_WAITING ? "waits for a CPU" : "is blocked",
                   show_count(whole_figure(rate / MILLISECOND)).text);
    else if (metric == METRIC_MEMORY)
        buf_printf(out, "works in %s", show_size(whole_figure(rate)).text);
    else if (metric == METRIC_DISK || metric == METRIC_WRITING)
        buf_printf(out, "%s %s a second", metric == METRIC_DISK ? "reads and writes" : "writes",
                   show_size(whole_figure(rate)).text);
    else
        buf_printf(out, "has %s %s a second", show_count(whole_figure(rate)).text,
                   metric == METRIC_PORTS ? "connects refused" : "segments resent");
}

static void cite(const struct diagnosis *diagnosis, const strings *names, bool family,
                 enum process_metric metric, struct buf *evidence)
{
    crowds ranked = sample_ranked(&diagnosis->seen, metric);
    vec_each(each, &ranked) {
        if (!strings_contain(names, (*each)->name) ||
            family != ((*each)->family && strings_contain(&diagnosis->offenders, (*each)->name)))
            continue;
        crowd_name(evidence, *each);
        buf_char(evidence, ' ');
        show_metric(evidence, metric, sample_rate(&diagnosis->seen, (*each)->amounts[metric]));
        buf_char(evidence, '\0');
    }
    free(ranked.at);
}

void diagnosis_explain(const struct diagnosis *diagnosis, struct buf *summary, struct buf *evidence)
{
    const struct symptom *symptom = &symptoms[diagnosis->trouble];
    const struct signal_fields *signal = &diagnosis->signal->signal;
    struct event named = {.type = EVENT_SIGNAL, .pid = diagnosis->signal->pid, .signal = *signal};
    named.signal.share = 0;
    signal_culprit(summary, &named);
    if (!summary->size || !diagnosis->trouble) {
        buf_printf(summary, "%s: %s",
                   summary->size ? " is at the centre of it" : "no one process is behind it",
                   signal->summary);
        return;
    }
    if (symptom->cause && diagnosis->load > 0) {
        buf_char(summary, ' ');
        show_metric(summary, symptom->cause, diagnosis->load);
        buf_printf(summary, ", %.0f%% of the load, so", 100 * diagnosis->share);
    } else {
        buf_puts(summary, " is the cause:");
    }
    buf_printf(summary, " %s", symptom->chain);
    if (symptom->suffering && !diagnosis->victims.count)
        buf_puts(summary, ", but no other process was seen to suffer");
    vec_each(name, &diagnosis->victims) {
        buf_puts(summary, name == diagnosis->victims.at ? "; the victims are " : ", ");
        text_word(summary, *name);
    }
    if (!symptom->suffering || diagnosis->victims.count)
        buf_printf(summary, ": %s %s", show_count(whole_figure(diagnosis->harm.figure)).text,
                   diagnosis_unit(diagnosis));
    cite(diagnosis, &diagnosis->offenders, true, symptom->cause, evidence);
    cite(diagnosis, &diagnosis->victims, false, symptom->suffering, evidence);
}

void diagnosis_foretell(const struct diagnosis *diagnosis, const struct candidate *candidate, struct buf *out)
{
    struct shown before = show_count(whole_figure(diagnosis->harm.figure));
    int64_t exhaustion = diagnosis->signal->signal.exhaustion;
    if (!candidate) {
        buf_printf(out, "it stays at %s %s",
                   diagnosis->trouble ? before.text : show_count(diagnosis->signal->signal.value).text,
                   diagnosis->trouble ? diagnosis_unit(diagnosis) : diagnosis->signal->signal.measure);
        if (exhaustion > 0)
            buf_printf(out, ", and nothing is left in %s", show_duration(exhaustion).text);
    } else if (candidate->obstacle) {
        buf_printf(out, "ruled out: %s", candidate->obstacle);
    } else {
        buf_printf(out, "from %s to %s %s; %s risk, %s be undone; confidence %u%%", before.text,
                   show_count(whole_figure(candidate->predicted)).text, diagnosis_unit(diagnosis),
                   risk_name(candidate->action->risk),
                   candidate->action->traits & TRAIT_FINAL ? "cannot" : "can", candidate->confidence);
    }
}
