/* Formats the agent's `phase` events for people. */
#include "report/phases.h"

#include "base/text.h"
#include "report/format.h"

#define NAME_WIDTH 9
#define EVIDENCE_INDENT 22

void phase_headline(struct buf *out, const struct event *event)
{
    const struct phase_fields *phase = &event->phase;

    if (*phase->model && !streq(phase->model, RULES_MODEL_NAME))
        buf_printf(out, "%s: ", phase->model);

    buf_puts(out, phase->action);
    if (*phase->outcome && agent_outcome_of(phase->outcome) != AGENT_OUTCOME_EXCLUDED)
        buf_printf(out, ", %s", phase->outcome);
    if (*phase->action)
        buf_puts(out, ": ");
    buf_puts(out, phase->summary);
}

bool phase_is_idle(const struct event *event)
{
    enum agent_outcome outcome = agent_outcome_of(event->phase.outcome);

    return outcome == AGENT_OUTCOME_UNTOUCHED || outcome == AGENT_OUTCOME_REPORTED;
}

void phase_text(struct buf *out, const struct event *event)
{
    const char *name = event->phase.phase;
    AUTO(buf) struct buf headline = {0};

    if (phase_is_idle(event))
        return;

    phase_headline(&headline, event);
    buf_printf(out, "%s  ", show_time_of_day(event->time).text);
    text_escape(out, bytes_of(name));
    buf_printf(out, "%*s ", NAME_WIDTH - (int)strnlen(name, NAME_WIDTH), "");
    text_escape(out, buf_bytes(&headline));
    buf_char(out, '\n');

    list_each(item, event->phase.evidence) {
        buf_printf(out, "%*s", EVIDENCE_INDENT, "");
        text_escape(out, bytes_of(item));
        buf_char(out, '\n');
    }
}
