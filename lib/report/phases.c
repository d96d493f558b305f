#include "report/phases.h"

#include "base/text.h"
#include "base/units.h"

void phase_headline(struct buf *out, const struct event *event)
{
    const struct phase_fields *phase = &event->phase;
    const char *outcome = streq(phase->outcome, "excluded") ? "" : phase->outcome;
    bool modelled = *phase->model && !streq(phase->model, "rules");
    buf_printf(out, "%s%s%s%s%s%s%s", modelled ? phase->model : "", modelled ? ": " : "", phase->action,
               *outcome ? ", " : "", outcome, *phase->action ? ": " : "", phase->summary);
}

bool phase_is_idle(const struct event *event)
{
    return streq(event->phase.outcome, "untouched") || streq(event->phase.outcome, "reported");
}

void phase_text(struct buf *out, const struct event *event)
{
    AUTO(buf) struct buf headline = {0};
    if (phase_is_idle(event))
        return;
    phase_headline(&headline, event);
    buf_printf(out, "%.8s  ", show_date(event->time).text + 11);
    text_escape(out, bytes_of(event->phase.phase));
    buf_printf(out, "%*s", 10 - (int)strnlen(event->phase.phase, 9), "");
    text_escape(out, buf_bytes(&headline));
    buf_char(out, '\n');
    list_each(item, event->phase.evidence) {
        buf_printf(out, "%22s", "");
        text_escape(out, bytes_of(item));
        buf_char(out, '\n');
    }
}
