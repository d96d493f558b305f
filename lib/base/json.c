/* Helpers for jansson. */
#include "base/json.h"

#include "base/text.h"

/* A larger number is ignored, so that the conversion from double is always defined. */
#define NUMBER_LIMIT 1e18

json_t *json_text(struct bytes text)
{
    AUTO(buf) struct buf quoted = {0};
    text_json(&quoted, text);
    return json_loadb(quoted.data, quoted.size, JSON_DECODE_ANY, NULL) ?: json_string("");
}

static int append_to_buf(const char *data, size_t size, void *out)
{
    buf_add(out, data, size);
    return 0;
}

void json_line(struct buf *out, const json_t *value)
{
    json_dump_callback(value, append_to_buf, out, JSON_COMPACT);
    buf_char(out, '\n');
}

const char *member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

void member_list(const json_t *object, const char *name, strings *list)
{
    if (member_text(object, name))
        strings_add(list, member_text(object, name));

    json_each(item, json_object_get(object, name)) {
        if (json_is_string(item))
            strings_add(list, json_string_value(item));
        else
            vec_push(list, xprintf("%" JSON_INTEGER_FORMAT, json_integer_value(item)));
    }
}

uint64_t member_number(const json_t *object, const char *name, uint64_t fallback)
{
    const json_t *value = json_object_get(object, name);
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number >= NUMBER_LIMIT)
        return fallback;
    return (uint64_t)number;
}

double member_real(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}
