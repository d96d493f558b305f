/* pprof's profile.proto, gzipped. The numbers here are its field tags. */
#include "report/export/profile.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"
#include "base/text.h"

struct encoder {
    struct buf profile, message;
    struct map strings, locations;
};

static void put_number(struct buf *out, unsigned tag, uint64_t value)
{
    buf_varint(out, tag << 3);
    buf_varint(out, value);
}

/* Moves `inner` into `out` as one field. */
static void put_nested(struct buf *out, unsigned tag, struct buf *inner)
{
    buf_varint(out, tag << 3 | 2);
    buf_varint(out, inner->size);
    buf_add(out, inner->data, inner->size);
    inner->size = 0;
}

static uint64_t string_index(struct encoder *encoder, const char *text)
{
    uint64_t *number = map_make(&encoder->strings, bytes_of(text), sizeof(*number));
    if (!*number) {
        AUTO(buf) struct buf escaped = {0};
        text_escape(&escaped, bytes_of(text));
        put_nested(&encoder->profile, 6, &escaped);
        *number = encoder->strings.entries.count;
    }
    return *number - 1;
}

static void put_value_type(struct encoder *encoder, unsigned tag, const char *type, const char *unit)
{
    put_number(&encoder->message, 1, string_index(encoder, type));
    put_number(&encoder->message, 2, string_index(encoder, unit));
    put_nested(&encoder->profile, tag, &encoder->message);
}

/* Each function has one location, with the same id. */
static uint64_t location_id(struct encoder *encoder, const char *function, const char *library)
{
    uint64_t *id =
        map_make(&encoder->locations, (struct bytes){function, (size_t)(strchr(library, '\0') - function)},
                 sizeof(*id));
    AUTO(buf) struct buf line = {0};
    if (*id)
        return *id;
    *id = encoder->locations.entries.count;
    put_number(&encoder->message, 1, *id);
    put_number(&encoder->message, 2, string_index(encoder, function));
    put_number(&encoder->message, 4, string_index(encoder, library));
    put_nested(&encoder->profile, 5, &encoder->message);
    put_number(&line, 1, *id);
    put_number(&encoder->message, 1, *id);
    put_nested(&encoder->message, 4, &line);
    put_nested(&encoder->profile, 4, &encoder->message);
    return *id;
}

static void put_sample(struct encoder *encoder, struct bytes stack, uint64_t count, int64_t period)
{
    VEC(uint64_t) ids = {0};
    AUTO(buf) struct buf label = {0};
    for (const char *function = strchr(stack.data, '\0') + 1, *library; function < stack.data + stack.size;
         function = strchr(library, '\0') + 1) {
        library = strchr(function, '\0') + 1;
        vec_push(&ids, location_id(encoder, function, library));
    }
    while (ids.count--)
        put_number(&encoder->message, 1, ids.at[ids.count]);
    free(ids.at);
    put_number(&encoder->message, 2, count);
    put_number(&encoder->message, 2, count * (uint64_t)period);
    put_number(&label, 1, string_index(encoder, "command"));
    put_number(&label, 2, string_index(encoder, stack.data));
    put_nested(&encoder->message, 3, &label);
    put_nested(&encoder->profile, 2, &encoder->message);
}

static int gzip(struct buf *out, struct bytes data)
{
    z_stream stream = {.next_in = (const Bytef *)data.data, .avail_in = (uInt)data.size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        return fail("cannot compress the profile");
    stream.avail_out = (uInt)deflateBound(&stream, data.size);
    stream.next_out = (Bytef *)buf_reserve(out, stream.avail_out);
    int result = deflate(&stream, Z_FINISH);
    out->size += stream.total_out;
    deflateEnd(&stream);
    return result == Z_STREAM_END ? 0 : fail("cannot compress the profile");
}

int profile_pprof(struct buf *out, const struct samples *samples)
{
    struct encoder encoder = {0};
    string_index(&encoder, "");
    put_value_type(&encoder, 1, "samples", "count");
    put_value_type(&encoder, 1, "cpu", "nanoseconds");
    put_value_type(&encoder, 11, "cpu", "nanoseconds");
    put_number(&encoder.profile, 12, (uint64_t)samples->period);
    map_each(entry, &samples->stacks)
        put_sample(&encoder, (struct bytes){entry->key, entry->size}, *(const uint64_t *)entry->value,
                   samples->period);
    int result = gzip(out, buf_bytes(&encoder.profile));
    buf_cleanup(&encoder.profile);
    buf_cleanup(&encoder.message);
    map_cleanup(&encoder.strings);
    map_cleanup(&encoder.locations);
    return result;
}
