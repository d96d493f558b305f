/*
 * Each output gets what its tool would have written alone: the events of its collector, with the run, its end
 * and the command's output. Tools that name the same file, or that all leave it at standard output, share one
 * output, which gets each event once.
 *
 * If there are several outputs, the `run` event of each says which parts it holds. With that, input.c knows
 * that they are of one run, and takes what they have in common only once.
 */
#include "cli/routing.h"

#include "base/file.h"

#define PART_LIMIT 3

struct destination {
    struct output *output;
    const struct collector_tool *opener;
    unsigned aspects; /* of its parts */
    struct buf names; /* a list of those of its parts' tools */
};

struct routed_part {
    const struct collector_tool *tool;
    struct destination *destination;
    struct sink *sink;
};

struct router {
    struct sink sink;
    struct routed_part parts[PART_LIMIT];
    struct destination destinations[PART_LIMIT];
    size_t part_count, destination_count;
};

/* Every part has ASPECT_OUTPUT, so what has that aspect goes to each output. */
static unsigned aspects_of(const struct event *event)
{
    const struct schema *schema = schema_of(event->type);

    switch (event->type) {
    case EVENT_RUN:
    case EVENT_END:
        return ASPECT_OUTPUT;
    case EVENT_COLLECTOR:
        return aspects_from_list(event->collector.covers);
    case EVENT_BLIND:
        return aspects_from_list(event->blind.affects);
    case EVENT_LOST:
        return aspects_from_list(event->lost.affects);
    case EVENT_PACKET:
        return ASPECT_PACKETS;
    default:
        return schema ? schema->aspects : 0;
    }
}

static int deliver(const struct router *router, const struct routed_part *part, const struct event *event)
{
    if (router->destination_count == 1 || (event->type != EVENT_RUN && event->type != EVENT_COLLECTOR))
        return part->sink->take(part->sink, event);

    AUTO(buf) struct buf covers = {0};
    struct event own = event_copy(event);
    if (event->type == EVENT_RUN) {
        own.run.parts = buf_bytes(&part->destination->names);
    } else {
        /* A tracer covers packets too, and an output that does not get them must not say so. */
        aspects_to_list(aspects_of(event) & part->destination->aspects, &covers);
        own.collector.covers = buf_bytes(&covers);
    }
    return part->sink->take(part->sink, &own);
}

static int route(struct sink *sink, const struct event *event)
{
    const struct router *router = CONTAINER_OF(sink, struct router, sink);
    unsigned aspects = aspects_of(event);
    bool served[PART_LIMIT] = {0}, any_served = false;

    for (size_t i = 0; i < router->part_count; i++) {
        const struct routed_part *part = &router->parts[i];
        ptrdiff_t destination = part->destination - router->destinations;
        if (served[destination] || !(aspects & (part->tool->aspects | ASPECT_OUTPUT)))
            continue;

        served[destination] = true;
        any_served = true;
        if (deliver(router, part, event) < 0)
            return -1;
    }
    return any_served ? 0 : deliver(router, &router->parts[0], event);
}

static bool is_same_destination(const struct collector_tool *a, const struct collector_tool *b)
{
    const char *first = tool_output_path(a->output), *second = tool_output_path(b->output);
    if (!first || !second)
        return first == second;

    AUTO_FREE char *first_resolved = file_resolve(first);
    AUTO_FREE char *second_resolved = file_resolve(second);
    return streq(first_resolved ?: first, second_resolved ?: second);
}

static enum format format_of(const struct collector_tool *tool)
{
    return tool_format(tool->output, FORMAT_EVENTS, tool->extra_formats);
}

static struct destination *destination_of(struct router *router, const struct collector_tool *tool)
{
    for (size_t i = 0; i < router->destination_count; i++) {
        const struct collector_tool *other = router->destinations[i].opener;
        if (!is_same_destination(tool, other))
            continue;

        if (format_of(tool) != format_of(other) || collector_tool_exports(tool) ||
            collector_tool_exports(other))
            usage_error("%s and %s would write different formats to %s; give one of them -o FILE",
                        other->tool->name, tool->tool->name,
                        tool_output_path(tool->output) ?: "standard output");
        return &router->destinations[i];
    }

    router->destinations[router->destination_count].opener = tool;
    return &router->destinations[router->destination_count++];
}

static void flush_outputs(void *context)
{
    const struct router *router = context;

    for (size_t i = 0; i < router->destination_count; i++) {
        struct idle_hook hook = output_idle_hook(router->destinations[i].output);

        hook.call(hook.context);
    }
}

struct router *router_open(const struct collector_tool *const *tools, size_t count,
                           struct session_options *session)
{
    AUTO(router) struct router *router = NEW(struct router);

    router->sink.take = route;
    router->part_count = MIN(count, PART_LIMIT);
    for (size_t i = 0; i < router->part_count; i++) {
        struct destination *destination = destination_of(router, tools[i]);

        router->parts[i] = (struct routed_part){.tool = tools[i], .destination = destination};
        destination->aspects |= tools[i]->aspects;
        buf_item(&destination->names, tools[i]->tool->name);
    }

    bool stdout_taken = false;
    for (size_t i = 0; i < router->destination_count; i++) {
        struct destination *destination = &router->destinations[i];
        const struct collector_tool *tool = destination->opener;

        destination->output = tool_open_output(tool->output, FORMAT_EVENTS, tool->extra_formats, NULL);
        if (!destination->output || collect_prepare(session, destination->output, false) < 0)
            return NULL;
        stdout_taken |= session->target.stdout_taken;
    }
    session->target.stdout_taken = stdout_taken;
    session->idle = (struct idle_hook){.call = flush_outputs, .context = router};

    for (size_t i = 0; i < router->part_count; i++)
        router->parts[i].sink = tools[i]->sink(router->parts[i].destination->output);
    return TAKE(router);
}

struct sink *router_sink(struct router *router)
{
    return &router->sink;
}

int router_finish(struct router *router)
{
    int result = 0;

    for (size_t i = 0; i < router->part_count; i++) {
        const struct routed_part *part = &router->parts[i];

        if (part->tool->conclude && part->tool->conclude(part->destination->output) < 0)
            result = -1;
    }

    /* An output that cannot be finished need not cost the others. */
    for (size_t i = 0; i < router->destination_count; i++)
        if (output_finish(router->destinations[i].output) < 0)
            result = -1;
    return result;
}

void router_free(struct router *router)
{
    if (!router)
        return;

    for (size_t i = 0; i < router->destination_count; i++) {
        output_free(router->destinations[i].output);
        buf_cleanup(&router->destinations[i].names);
    }
    free(router);
}
