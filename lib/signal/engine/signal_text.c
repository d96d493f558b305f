/* Formats a `signal` event for people. */
#include "signal/engine/signal_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

static bool is_cleared(const struct event *event)
{
    return signal_state_of(event->signal.state) == SIGNAL_STATE_CLEARED;
}

static void add_location(struct buf *out, const char *kind, const char *name)
{
    if (*name)
        buf_printf(out, ", %s %s", kind, name);
}

void signal_culprit(struct buf *out, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    if (!event->pid)
        return;

    buf_printf(out, "%s (pid %u", *signal->culprit ? signal->culprit : "a process", event->pid);
    if (signal->share)
        buf_printf(out, ", %" PRIu64 "%% of the load", signal->share);

    add_location(out, "pod", signal->pod);
    add_location(out, "container", signal->container);
    add_location(out, "unit", signal->unit);
    if (!*signal->unit && !*signal->container && !streq(signal->cgroup, "/"))
        add_location(out, "cgroup", signal->cgroup);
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

/* Each item of `victims` is "PID NAME". */
static void format_victims(struct buf *out, struct bytes victims)
{
    list_each(victim, victims) {
        const char *space = strchrnul(victim, ' ');
        const char *name = *space ? space + 1 : "";

        buf_printf(out, "%s%s (pid %.*s)", victim == victims.data ? "" : ", ", name, (int)(space - victim),
                   victim);
    }
}

/* Appends `text` as a labelled line, unless it is empty, and empties it for the next line. */
static void flush_line(struct buf *out, const char *label, struct buf *text)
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
    struct shown date = show_date(event->time);
    AUTO_FREE char *time_of_day = xmemdup(date.text + strlen("YYYY-MM-DDT"), strlen("hh:mm:ss"));

    signal_headline(&text, event);
    flush_line(out, time_of_day, &text);
    if (is_cleared(event))
        return;

    signal_culprit(&text, event);
    flush_line(out, "culprit", &text);

    format_victims(&text, signal->victims);
    flush_line(out, "victims", &text);

    buf_printf(&text, "%" PRIu64 " %s; threshold %" PRIu64 ", baseline %" PRIu64, signal->value,
               signal->measure, signal->threshold, signal->baseline);
    flush_line(out, "figure", &text);

    if (!streq(signal->group, signal->id))
        buf_puts(&text, signal->group);
    flush_line(out, "with", &text);
}
