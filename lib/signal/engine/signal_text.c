#include "signal/engine/signal_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

static bool is_cleared(const struct event *event)
{
    return signal_state_of(event->signal.state) == SIGNAL_STATE_CLEARED;
}

void signal_culprit(struct buf *out, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    const char *places[][2] = {
        {"pod", signal->pod},
        {"container", signal->container},
        {"unit", signal->unit},
        {"cgroup", *signal->unit || *signal->container || streq(signal->cgroup, "/") ? "" : signal->cgroup}};
    if (!event->pid)
        return;
    buf_printf(out, "%s (pid %u", *signal->culprit ? signal->culprit : "a process", event->pid);
    if (signal->share)
        buf_printf(out, ", %" PRIu64 "%% of the load", signal->share);
    for (size_t i = 0; i < LENGTH(places); i++)
        if (*places[i][1])
            buf_printf(out, ", %s %s", places[i][0], places[i][1]);
    buf_char(out, ')');
}

void signal_headline(struct buf *out, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    if (is_cleared(event))
        buf_printf(out, "cleared %s on %s, after %s", signal->name, signal->host,
                   show_duration(signal->lasted).text);
    else
        buf_printf(out, "%s %s on %s: %s", signal->severity, signal->name, signal->host, signal->summary);
}

static void add_line(struct buf *out, const char *label, struct buf *text)
{
    if (!text->size)
        return;
    buf_printf(out, "%8s  ", label);
    text_escape(out, buf_bytes(text));
    buf_char(out, '\n');
    text->size = 0;
}

void signal_text(struct buf *out, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    AUTO(buf) struct buf text = {0};
    AUTO_FREE char *time = xmemdup(show_date(event->time).text + 11, 8);
    signal_headline(&text, event);
    add_line(out, time, &text);
    if (is_cleared(event))
        return;
    signal_culprit(&text, event);
    add_line(out, "culprit", &text);
    list_each(victim, signal->victims)
        buf_printf(&text, "%s%s (pid %.*s)", text.size ? ", " : "",
                   strchrnul(victim, ' ') + (strchr(victim, ' ') != NULL), (int)strcspn(victim, " "), victim);
    add_line(out, "victims", &text);
    buf_printf(&text, "%" PRIu64 " %s; threshold %" PRIu64 ", baseline %" PRIu64, signal->value,
               signal->measure, signal->threshold, signal->baseline);
    add_line(out, "figure", &text);
    if (!streq(signal->group, signal->id))
        buf_puts(&text, signal->group);
    add_line(out, "with", &text);
}
