/* Formats events as text and as JSON, by walking their schema. */
#include "evidence/stream/render.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_ERRNO 4095
#define PID_COLUMN_WIDTH 6

/* `prefix` followed by `name`, or by `number` if `name` is NULL. */
static struct shown show_named(const char *prefix, const char *name, uint64_t number)
{
    struct shown result;
    if (name)
        snprintf(result.text, sizeof(result.text), "%s%s", prefix, name);
    else
        snprintf(result.text, sizeof(result.text), "%s%" PRIu64, prefix, number);
    return result;
}

struct shown show_errno(uint64_t number)
{
    return show_named("", number && number <= MAX_ERRNO ? strerrorname_np((int)number) : NULL, number);
}

struct shown show_signal(uint64_t number)
{
    return show_named("SIG", number < NSIG ? sigabbrev_np((int)number) : NULL, number);
}

static bool is_shown(const struct event *event, const struct field *field)
{
    for (uint32_t others = field->hidden_by; others; others &= others - 1)
        if (field_is_set(event, &schemas[event->type].fields[__builtin_ctz(others)]))
            return false;
    return !field->optional || field_is_set(event, field);
}

/*
 * Appends a value of one of the kinds that text and JSON write alike, except that JSON puts quotes round it.
 */
static void add_token(struct buf *out, const struct event *event, const struct field *field)
{
    switch (field->kind) {
    case FIELD_OCTAL:
        buf_printf(out, "%04" PRIo64, field_number(event, field));
        break;
    case FIELD_ADDRESS:
        buf_printf(out, "0x%" PRIx64, field_number(event, field));
        break;
    case FIELD_ERRNO:
        buf_puts(out, show_errno(field_number(event, field)).text);
        break;
    case FIELD_SIGNAL:
        buf_puts(out, show_signal(field_number(event, field)).text);
        break;
    case FIELD_DIGEST:
        buf_hex(out, field_bytes(event, field));
        break;
    case FIELD_BINARY:
        text_base64(out, field_bytes(event, field));
        break;
    default:
        buf_puts(out, show_date((int64_t)field_number(event, field)).text);
    }
}

static void add_text_value(struct buf *out, const struct event *event, const struct field *field)
{
    switch (field->kind) {
    case FIELD_BOOL:
        buf_puts(out, field->name);
        break;
    case FIELD_UINT:
        buf_decimal(out, field_number(event, field));
        break;
    case FIELD_INT:
        buf_printf(out, "%" PRId64, (int64_t)field_number(event, field));
        break;
    case FIELD_DURATION:
        buf_puts(out, show_duration((int64_t)field_number(event, field)).text);
        break;
    case FIELD_STRING:
        text_word(out, field_bytes(event, field).data);
        break;
    case FIELD_PROSE:
        text_escape(out, field_bytes(event, field));
        break;
    case FIELD_TEXT:
        text_quote(out, field_bytes(event, field));
        break;
    case FIELD_LIST:
        text_words(out, field_bytes(event, field));
        break;
    default:
        add_token(out, event, field);
    }
}

static const struct field *find_field(const struct schema *schema, const char *name, size_t length)
{
    const struct field *field = schema->fields;
    while (strncmp(field->name, name, length) != 0 || field->name[length])
        field++; /* A test checks that every template names only fields that exist. */
    return field;
}

/*
 * Expands the type's template. {field} is the field's value. {field:noun} is the noun, in the plural unless
 * the field is 1. A group in [...] is left out unless all its fields are shown.
 */
void render_summary(struct buf *out, const struct event *event)
{
    const struct schema *schema = schema_of(event->type);
    if (!schema)
        return;
    buf_puts(out, schema->name);
    buf_char(out, ' ');

    size_t group_start = 0; /* the size of `out` at the open bracket, or 0 outside a group */
    for (const char *at = schema->text; *at; at++) {
        if (*at == '[') {
            group_start = out->size;
        } else if (*at == ']') {
            group_start = 0;
        } else if (*at != '{') {
            buf_char(out, *at);
        } else {
            const char *name = at + 1;
            const char *name_end = name + strcspn(name, ":}");
            const struct field *field = find_field(schema, name, (size_t)(name_end - name));
            at = strchr(name, '}');

            if (group_start && !is_shown(event, field)) {
                out->size = group_start;
                group_start = 0;
                at = strchr(name, ']');
            } else if (*name_end == ':') {
                buf_add(out, name_end + 1, (size_t)(at - name_end - 1));
                buf_puts(out, plural(field_number(event, field)));
            } else {
                add_text_value(out, event, field);
            }
        }
    }
}

void render_text(struct buf *out, const struct event *event)
{
    if (!schema_of(event->type))
        return;

    buf_add(out, show_date(event->time).text + strlen("2026-01-02T"), strlen("03:04:05.000006"));
    buf_char(out, ' ');

    size_t column_end = out->size + PID_COLUMN_WIDTH;
    if (event->pid)
        buf_decimal(out, event->pid);
    else
        buf_char(out, '-');
    if (event->tid) {
        buf_char(out, '/');
        buf_decimal(out, event->tid);
    }
    do
        buf_char(out, ' ');
    while (out->size <= column_end);

    render_summary(out, event);
    buf_char(out, '\n');
}

static void add_key(struct buf *out, const char *name, const char *suffix)
{
    buf_puts(out, ",\"");
    buf_puts(out, name);
    buf_puts(out, suffix);
    buf_puts(out, "\":");
}

static void add_json_list(struct buf *out, struct bytes list)
{
    buf_char(out, '[');
    list_each(item, list) {
        if (item != list.data)
            buf_char(out, ',');
        text_json(out, bytes_of(item));
    }
    buf_char(out, ']');
}

/* JSON cannot hold bytes that are not UTF-8, so the exact bytes then go in a second key, NAME_base64. */
static void add_json_text(struct buf *out, const struct field *field, struct bytes bytes)
{
    if (field->kind == FIELD_LIST)
        add_json_list(out, bytes);
    else
        text_json(out, bytes);
    if (!utf8_valid(bytes)) {
        add_key(out, field->name, "_base64");
        buf_char(out, '"');
        text_base64(out, bytes);
        buf_char(out, '"');
    }
}

static void add_json_value(struct buf *out, const struct event *event, const struct field *field)
{
    switch (field->kind) {
    case FIELD_BOOL:
        buf_puts(out, field_number(event, field) ? "true" : "false");
        break;
    case FIELD_UINT:
        buf_decimal(out, field_number(event, field));
        break;
    case FIELD_INT:
    case FIELD_DURATION:
        buf_printf(out, "%" PRId64, (int64_t)field_number(event, field));
        break;
    case FIELD_STRING:
    case FIELD_PROSE:
    case FIELD_TEXT:
    case FIELD_LIST:
        add_json_text(out, field, field_bytes(event, field));
        break;
    default:
        buf_char(out, '"');
        add_token(out, event, field);
        buf_char(out, '"');
    }
}

void render_json(struct buf *out, const struct event *event)
{
    const struct schema *schema = schema_of(event->type);
    if (!schema)
        return;

    buf_puts(out, "{\"type\":\"");
    buf_puts(out, schema->name);
    buf_puts(out, "\",\"time\":\"");
    buf_puts(out, show_date(event->time).text);
    buf_char(out, '"');

    if (event->pid) {
        add_key(out, "pid", "");
        buf_decimal(out, event->pid);
    }
    if (event->tid) {
        add_key(out, "tid", "");
        buf_decimal(out, event->tid);
    }

    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count; field++) {
        if (is_shown(event, field)) {
            add_key(out, field->name, "");
            add_json_value(out, event, field);
        }
    }
    buf_puts(out, "}\n");
}
