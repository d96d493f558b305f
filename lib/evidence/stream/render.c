#include "evidence/stream/render.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

static struct shown show_named(const char *prefix, const char *name, uint64_t number)
{
    struct shown shown;
    if (name)
        snprintf(shown.text, sizeof(shown.text), "%s%s", prefix, name);
    else
        snprintf(shown.text, sizeof(shown.text), "%s%" PRIu64, prefix, number);
    return shown;
}

struct shown show_errno(uint64_t number)
{
    return show_named("", number && number < 4096 ? strerrorname_np((int)number) : NULL, number);
}

struct shown show_signal(uint64_t number)
{
    return show_named("SIG", number < 4096 ? sigabbrev_np((int)number) : NULL, number);
}

static bool is_shown(const struct event *event, const struct field *field)
{
    for (uint32_t others = field->unless; others; others &= others - 1)
        if (field_is_set(event, &schemas[event->type].fields[__builtin_ctz(others)]))
            return false;
    return !field->optional || field_is_set(event, field);
}

/* The kinds that read the same in text and, between quotes, in JSON. */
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
        field++; /* a test holds every template to its fields */
    return field;
}

/* In a template, {field} is its value, {field:noun} the noun that fits it, and [...] needs all its fields. */
void render_summary(struct buf *out, const struct event *event)
{
    const struct schema *schema = schema_of(event->type);
    if (!schema)
        return;
    buf_puts(out, schema->name);
    buf_char(out, ' ');
    size_t group = 0;
    for (const char *at = schema->text; *at; at++) {
        if (*at == '[' || *at == ']') {
            group = *at == '[' ? out->size : 0;
        } else if (*at != '{') {
            buf_char(out, *at);
        } else {
            size_t length = strcspn(++at, ":}");
            const struct field *field = find_field(schema, at, length);
            const char *end = strchr(at, '}');
            if (group && !is_shown(event, field)) {
                out->size = group;
                end = strchr(at, ']') - 1;
            } else if (at[length] == ':') {
                buf_add(out, at + length + 1, (size_t)(end - at) - length - 1);
                buf_puts(out, plural(field_number(event, field)));
            } else {
                add_text_value(out, event, field);
            }
            at = end;
        }
    }
}

void render_text(struct buf *out, const struct event *event)
{
    if (!schema_of(event->type))
        return;
    buf_add(out, show_date(event->time).text + strlen("2026-01-02T"), strlen("03:04:05.000006"));
    buf_char(out, ' ');
    size_t column_end = out->size + 6;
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

/* JSON cannot hold bytes that are not UTF-8, so the exact ones go in a second key. */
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
