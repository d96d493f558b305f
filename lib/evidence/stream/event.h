/*
 * An event in memory, and the sinks that events are passed to.
 *
 * The types and their fields are generated from formats/events.schema: a struct for each type, which `struct
 * event` holds in a union, and a `struct schema` that describes it. The codec, the renderers and ks-redact
 * walk the schema, so they need no code for any particular type.
 */
#pragma once

#include "generated/events.h"

#define EVENT_TYPE_LIMIT 128
#define FIRST_FIELD_TAG 8

/* The prefix of the text that replaces a secret. */
#define REDACTED_MARK "<redacted:"
/* A shorter value is never treated as a secret. */
#define SHORTEST_SECRET 6

/* The prefix of the path of a file on a tmpfs that only some of the recorded processes have mounted. */
#define PRIVATE_MARK "private:"

/* The kinds of behaviour that evidence can cover or be blind to, and that claims depend on. */
enum aspect {
    ASPECT_READS = 1 << 0,
    ASPECT_CHANGES = 1 << 1,
    ASPECT_COMMANDS = 1 << 2,
    ASPECT_OUTPUT = 1 << 3,
    ASPECT_NETWORK = 1 << 4,
    ASPECT_MEMORY = 1 << 5,
    ASPECT_SAMPLES = 1 << 6,
    ASPECT_PACKETS = 1 << 7,
    ASPECT_COUNT = 8,
    ASPECT_ALL = (1 << ASPECT_COUNT) - 1,
};

/* Groups of event types. The schema gives each type its classes. */
enum event_class {
    EVENT_CLASS_META = 1 << 0,      /* describes the evidence itself, so removing it would hide a gap */
    EVENT_CLASS_MAPPING = 1 << 1,   /* changes an address space */
    EVENT_CLASS_SOCKET = 1 << 2,    /* a system call on a socket */
    EVENT_CLASS_DERIVED = 1 << 3,   /* what one of our tools concluded from other events */
    EVENT_CLASS_TELEMETRY = 1 << 4, /* the figures of a host that the signal engine reads */
};

/* The kinds of value in the schema, which ks-format(5) defines. A kind decides how a value is stored and
 * shown. */
enum field_kind {
    FIELD_BOOL,
    FIELD_UINT,
    FIELD_OCTAL,
    FIELD_ERRNO,
    FIELD_SIGNAL,
    FIELD_ADDRESS,
    FIELD_INT,
    FIELD_DATE,
    FIELD_MOMENT,
    FIELD_DURATION,
    FIELD_STRING,
    FIELD_PROSE,
    FIELD_TEXT,
    FIELD_DIGEST,
    FIELD_BINARY,
    FIELD_LIST,
};

/* How a value is stored. The numbers are part of the format. */
enum wire {
    WIRE_UNSIGNED = 0, /* a uint64_t or a bool in memory */
    WIRE_SIGNED = 1,   /* an int64_t */
    WIRE_STRING = 2,   /* a const char *, stored once in the chunk's string table */
    WIRE_BYTES = 3,    /* a struct bytes, stored inline */
};

struct field {
    const char *name;
    enum field_kind kind;
    uint16_t offset;    /* within the event's body */
    bool optional;      /* text and JSON leave it out when it is zero or empty */
    uint32_t hidden_by; /* they also leave it out if fields[i] is set, for any bit i in this mask */
};

struct schema {
    const char *name;
    const char *text;           /* the template for render_summary() */
    unsigned aspects;           /* enum aspect: what the evidence is blind to if such an event is dropped */
    unsigned classes;           /* enum event_class */
    const struct field *fields; /* in the order of their tags */
    size_t field_count;
    const void *blank; /* the body with every field absent */
    size_t size;       /* of the body */
};

extern const struct schema schemas[EVENT_TYPE_LIMIT];

/* A field from a later release, held as it was stored so that filters can pass it on. */
struct unknown_field {
    uint64_t key, number;
    struct bytes bytes;
};

/*
 * An event borrows its strings: one from a reader is valid until the next is read. In an event from a reader,
 * a sink or event_clone(), an absent string is "", never NULL.
 */
struct DESIGNATED_INIT event {
    uint32_t type, pid, tid; /* tid is 0 for a process's first thread */
    uint32_t unknown_count;
    int64_t time;
    const struct unknown_field *unknown;
    union {
        char body[1];
        EVENT_BODIES
    };
};

/* Anything that takes events: an output, a judge, a filter in front of either. */
struct sink {
    int (*take)(struct sink *sink, const struct event *event);
};

/* Fills in the absent strings of a newly built event and gives it to the sink. */
int sink_emit(struct sink *sink, struct event *event);

/* NULL for a type from a later release. */
static inline const struct schema *schema_of(uint32_t type)
{
    return type < EVENT_TYPE_LIMIT && schemas[type].name ? &schemas[type] : NULL;
}

/* The number of the event type with this name, or -1 with an error message that suggests a name. */
int schema_find(const char *name);

static inline enum wire field_wire(const struct field *field)
{
    switch (field->kind) {
    case FIELD_BOOL:
    case FIELD_UINT:
    case FIELD_OCTAL:
    case FIELD_ERRNO:
    case FIELD_SIGNAL:
    case FIELD_ADDRESS:
        return WIRE_UNSIGNED;
    case FIELD_INT:
    case FIELD_DATE:
    case FIELD_MOMENT:
    case FIELD_DURATION:
        return WIRE_SIGNED;
    case FIELD_STRING:
    case FIELD_PROSE:
        return WIRE_STRING;
    case FIELD_TEXT:
    case FIELD_DIGEST:
    case FIELD_BINARY:
    case FIELD_LIST:
        break;
    }
    return WIRE_BYTES;
}

static inline bool wire_is_number(enum wire wire)
{
    return wire == WIRE_UNSIGNED || wire == WIRE_SIGNED;
}

/* The address of the field's value in `event`. */
static inline void *field_in(const struct event *event, const struct field *field)
{
    return (char *)event + offsetof(struct event, body) + field->offset;
}

/* A field's value. Use field_number() if wire_is_number(), and field_bytes() otherwise. */
uint64_t field_number(const struct event *event, const struct field *field);
struct bytes field_bytes(const struct event *event, const struct field *field);
bool field_is_set(const struct event *event, const struct field *field);

/* A copy that owns its strings, in one allocation no larger than its type needs; free() it. */
struct event *event_clone(const struct event *event);
/* The same, but the allocation begins `header_size` bytes before the event, a multiple of its alignment. */
struct event *event_clone_behind(size_t header_size, const struct event *event);
/* A copy that borrows the strings. Use it in place of `*event`, which reads past the end of a clone. */
struct event event_copy(const struct event *event);
/* Stores a clone of `event` in `*slot`, and frees the one that was there. */
void event_keep(struct event **slot, const struct event *event);

/* An array that owns its events, which are clones. */
typedef VEC(struct event *) events;

void events_cleanup(events *list);

static inline bool event_has_class(const struct event *event, enum event_class class)
{
    return event->type < EVENT_TYPE_LIMIT && (schemas[event->type].classes & class);
}

/* Whether a process that dies of this signal has faulted or aborted, as opposed to being told to stop. */
bool signal_is_crash(uint64_t signal);

/* These convert between a mask of `enum aspect` and the list of names that events hold. */
void aspects_to_list(unsigned aspects, struct buf *list);
unsigned aspects_from_list(struct bytes list);

/* Something that could not be observed. See the `blind` event in ks-events(5) for the fields. */
struct blind_spot {
    int64_t time;
    uint32_t pid;
    unsigned affects; /* enum aspect */
    const char *reason, *remedy;
    struct bytes paths; /* a list */
    bool dropped, survivor, misnamed;
};

/* Emits a `blind` event. */
int sink_blind(struct sink *sink, struct blind_spot spot);
/* Emits the `collector` event for this host. `covers` is a mask of `enum aspect`. */
int sink_collector(struct sink *sink, const char *name, unsigned covers);
/* The same, naming the collector's backend. `limits` is a list of what that backend cannot see. */
int sink_backend(struct sink *sink, int64_t time, const char *name, unsigned covers, const char *backend,
                 struct bytes limits);
/* The same with every field. */
struct collector_facts {
    const char *name, *backend;
    unsigned covers;
    struct bytes limits, omits;
    bool lookups;
};

int sink_collector_facts(struct sink *sink, int64_t time, const struct collector_facts *facts);
/* Emits a `lost` event for `count` events that were dropped. */
int sink_lost(struct sink *sink, uint64_t count, unsigned affects);
