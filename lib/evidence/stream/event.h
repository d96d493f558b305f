/* An event in memory. The types and their fields are generated from formats/events.schema. */
#pragma once

#include "generated/events.h"

#define EVENT_TYPE_LIMIT 128
#define FIRST_FIELD_TAG 8
/* How the text that replaces a secret begins, and the length below which a value is not taken for one. */
#define REDACTED_MARK "<redacted:"
#define SHORTEST_SECRET 6

/* How the path of a file begins that is on a tmpfs which only some of the recorded processes have. */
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

/* Grouped by how they are stored: unsigned, signed, interned, inline. */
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

enum wire {
    WIRE_UNSIGNED,
    WIRE_SIGNED,
    WIRE_STRING,
    WIRE_BYTES,
};

struct field {
    const char *name;
    enum field_kind kind;
    uint16_t offset;
    bool optional;
    uint32_t unless; /* a bit for each field whose presence hides this one */
};

struct schema {
    const char *name, *text;
    unsigned aspects, classes;
    const struct field *fields; /* in the order of their tags */
    size_t field_count;
    const void *blank; /* the body with every field absent */
    size_t size;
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

/* The type's number, or -1 with a suggestion. */
int schema_find(const char *name);

static inline enum wire field_wire(const struct field *field)
{
    return field->kind >= FIELD_TEXT     ? WIRE_BYTES
           : field->kind >= FIELD_STRING ? WIRE_STRING
           : field->kind >= FIELD_INT    ? WIRE_SIGNED
                                         : WIRE_UNSIGNED;
}

static inline void *field_in(const struct event *event, const struct field *field)
{
    return (char *)event + offsetof(struct event, body) + field->offset;
}

/* The value of a field that is stored as a number, or as a string or bytes. */
uint64_t field_number(const struct event *event, const struct field *field);
struct bytes field_bytes(const struct event *event, const struct field *field);
bool field_is_set(const struct event *event, const struct field *field);

/* A copy that owns its strings, in one allocation no larger than its type needs; free() it. */
struct event *event_clone(const struct event *event);
/* Replaces the copy in `*slot`. */
void event_keep(struct event **slot, const struct event *event);

static inline bool event_has_class(const struct event *event, enum event_class class)
{
    return event->type < EVENT_TYPE_LIMIT && (schemas[event->type].classes & class);
}

/* Whether dying of it is a fault or an abort, as opposed to being told to stop. */
bool signal_is_crash(uint64_t signal);

void aspects_to_list(unsigned aspects, struct buf *list);
unsigned aspects_from_list(struct bytes list);

/* Emits a `blind` event. */
struct blind_spot {
    int64_t time;
    uint32_t pid;
    unsigned affects;
    const char *reason, *remedy;
    bool dropped, survivor, misnamed;
};

int sink_blind(struct sink *sink, struct blind_spot spot);
/* Emits the `collector` event for this host. */
int sink_collector(struct sink *sink, const char *name, unsigned covers);
/* The same for a backend other than the usual one. `limits` is a list. */
int sink_backend(struct sink *sink, int64_t time, const char *name, unsigned covers, const char *backend,
                 struct bytes limits);
int sink_lost(struct sink *sink, uint64_t count, unsigned affects);
