/* Access to the fields of events, copies of events, and the events that every collector emits. */
#include "evidence/stream/event.h"

#include <signal.h>
#include <strings.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"

/* In the order of the bits of `enum aspect`. */
static const char *const aspect_names[ASPECT_COUNT] = {"reads",   "changes", "commands", "output",
                                                       "network", "memory",  "samples",  "packets"};

int sink_emit(struct sink *sink, struct event *event)
{
    const struct schema *schema = schema_of(event->type);
    for (size_t i = 0; schema && i < schema->field_count; i++) {
        const char **text = field_in(event, &schema->fields[i]);
        if (field_wire(&schema->fields[i]) == WIRE_STRING && !*text)
            *text = "";
    }
    return sink->take(sink, event);
}

int schema_find(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (int type = 0; type < EVENT_TYPE_LIMIT; type++) {
        if (!schemas[type].name)
            continue;
        if (strcasecmp(schemas[type].name, name) == 0)
            return type;
        suggestion_offer(&suggestion, schemas[type].name);
    }

    if (suggestion.best)
        return fail("there is no event type '%s'; did you mean '%s'?", name, suggestion.best);
    return fail("there is no event type '%s'; ks-events(5) lists them", name);
}

uint64_t field_number(const struct event *event, const struct field *field)
{
    return field->kind == FIELD_BOOL ? *(bool *)field_in(event, field) : *(uint64_t *)field_in(event, field);
}

struct bytes field_bytes(const struct event *event, const struct field *field)
{
    if (field_wire(field) == WIRE_BYTES)
        return *(struct bytes *)field_in(event, field);
    const char *text = *(const char **)field_in(event, field);
    return bytes_of(text ? text : "");
}

bool field_is_set(const struct event *event, const struct field *field)
{
    if (wire_is_number(field_wire(field)))
        return field_number(event, field) != 0;
    return field_bytes(event, field).size > 0;
}

/* Copies `bytes` and a NUL to `*space`, and moves `*space` past them. */
static const char *copy_to(char **space, struct bytes bytes)
{
    if (!bytes.size)
        return "";
    char *copy = memcpy(*space, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    *space += bytes.size + 1;
    return copy;
}

/* The space that copy_to() needs for all strings and bytes of the event. */
static size_t strings_size(const struct event *event, const struct schema *schema)
{
    size_t size = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!wire_is_number(field_wire(&schema->fields[i])))
            size += field_bytes(event, &schema->fields[i]).size + 1;
    for (size_t i = 0; i < event->unknown_count; i++)
        size += event->unknown[i].bytes.size + 1;
    return size;
}

/* The size of the event up to the end of its own body. A clone has no more than this. */
static size_t used_size(const struct event *event)
{
    const struct schema *schema = schema_of(event->type);

    return offsetof(struct event, body) + (schema ? schema->size : 0);
}

/* The allocation holds the event up to the end of its own body, then its unknown fields, then its strings. */
struct event *event_clone_behind(size_t header_size, const struct event *event)
{
    static const struct schema empty_schema;
    const struct schema *schema = schema_of(event->type) ?: &empty_schema;
    size_t event_size = used_size(event);
    size_t unknown_offset = roundup(event_size, sizeof(void *));
    size_t strings_offset = unknown_offset + event->unknown_count * sizeof(*event->unknown);

    char *header = xrealloc(NULL, header_size + strings_offset + strings_size(event, schema), 1);
    char *memory = header + header_size;
    struct event *copy = memcpy(memory, event, event_size);
    struct unknown_field *unknown = (void *)(memory + unknown_offset);
    char *space = memory + strings_offset;

    copy->unknown = unknown;
    for (size_t i = 0; i < event->unknown_count; i++) {
        unknown[i] = event->unknown[i];
        unknown[i].bytes.data = copy_to(&space, unknown[i].bytes);
    }

    /* `data` is the first member of struct bytes, so the same store serves a string and bytes. */
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (!wire_is_number(field_wire(field)))
            *(const char **)field_in(copy, field) = copy_to(&space, field_bytes(event, field));
    }
    return copy;
}

struct event *event_clone(const struct event *event)
{
    return event_clone_behind(0, event);
}

struct event event_copy(const struct event *event)
{
    struct event copy = {.type = event->type};

    memcpy(&copy, event, used_size(event));
    return copy;
}

void events_cleanup(events *list)
{
    vec_each(event, list)
        free(*event);
    free(list->at);
    *list = (events){0};
}

void event_keep(struct event **slot, const struct event *event)
{
    struct event *copy = event_clone(event);
    free(*slot);
    *slot = copy;
}

bool signal_is_crash(uint64_t signal)
{
    return signal == SIGILL || signal == SIGTRAP || signal == SIGABRT || signal == SIGBUS ||
           signal == SIGFPE || signal == SIGSEGV || signal == SIGSYS;
}

void aspects_to_list(unsigned aspects, struct buf *list)
{
    for (unsigned i = 0; i < ASPECT_COUNT; i++)
        if (aspects & 1U << i)
            buf_item(list, aspect_names[i]);
}

unsigned aspects_from_list(struct bytes list)
{
    unsigned aspects = 0;
    list_each(name, list)
        for (unsigned i = 0; i < ASPECT_COUNT; i++)
            if (streq(name, aspect_names[i]))
                aspects |= 1U << i;
    return aspects;
}

int sink_blind(struct sink *sink, struct blind_spot spot)
{
    AUTO(buf) struct buf affects = {0};
    aspects_to_list(spot.affects, &affects);
    return sink_emit(sink, &(struct event){.type = EVENT_BLIND,
                                           .pid = spot.pid,
                                           .time = spot.time,
                                           .blind = {.affects = buf_bytes(&affects),
                                                     .reason = spot.reason,
                                                     .remedy = spot.remedy,
                                                     .dropped = spot.dropped,
                                                     .survivor = spot.survivor,
                                                     .misnamed = spot.misnamed,
                                                     .paths = spot.paths}});
}

int sink_collector_facts(struct sink *sink, int64_t time, const struct collector_facts *facts)
{
    AUTO(buf) struct buf list = {0};
    struct utsname host;
    uname(&host);
    aspects_to_list(facts->covers, &list);
    return sink_emit(sink, &(struct event){.type = EVENT_COLLECTOR,
                                           .time = time,
                                           .collector = {.name = facts->name,
                                                         .version = VERSION,
                                                         .covers = buf_bytes(&list),
                                                         .host = host.nodename,
                                                         .kernel = host.release,
                                                         .architecture = host.machine,
                                                         .boot_id = host_boot_id(),
                                                         .clock_offset = host_clock_offset(),
                                                         .backend = facts->backend,
                                                         .limits = facts->limits,
                                                         .omits = facts->omits,
                                                         .lookups = facts->lookups}});
}

int sink_backend(struct sink *sink, int64_t time, const char *name, unsigned covers, const char *backend,
                 struct bytes limits)
{
    struct collector_facts facts = {.name = name, .backend = backend, .covers = covers, .limits = limits};
    return sink_collector_facts(sink, time, &facts);
}

int sink_collector(struct sink *sink, const char *name, unsigned covers)
{
    return sink_backend(sink, host_now(), name, covers, "", (struct bytes){0});
}

int sink_lost(struct sink *sink, uint64_t count, unsigned affects)
{
    AUTO(buf) struct buf list = {0};
    aspects_to_list(affects, &list);
    return sink_emit(sink, &(struct event){.type = EVENT_LOST,
                                           .time = host_now(),
                                           .lost = {.count = count, .affects = buf_bytes(&list)}});
}
