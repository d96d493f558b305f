/* Writes CPU samples in pprof's format: the protocol buffer that profile.proto defines, gzipped. */
#include "report/export/profile.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"
#include "base/text.h"

/* Adding 16 to the window's bits makes zlib write a gzip header. */
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define DEFAULT_MEMORY_LEVEL 8

#define PROTO_WIRE_BITS 3
#define PROTO_WIRE_VARINT 0
#define PROTO_WIRE_LENGTH_DELIMITED 2

/* The field numbers of profile.proto, each named for its message and field. */
enum pprof_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,

    VALUE_TYPE_TYPE = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_STR = 2,

    LOCATION_ID = 1,
    LOCATION_LINE = 4,

    LINE_FUNCTION_ID = 1,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILENAME = 4,
};

struct pprof_encoder {
    struct buf profile;
    struct buf message;   /* the field of `profile` that is being built */
    struct map strings;   /* each string's index in the string table, plus one */
    struct map locations; /* each location's id, by its function and library */
};

static void put_number(struct buf *out, enum pprof_field field, uint64_t value)
{
    buf_varint(out, field << PROTO_WIRE_BITS | PROTO_WIRE_VARINT);
    buf_varint(out, value);
}

/* Moves `inner` into `out` as one field. */
static void put_nested(struct buf *out, enum pprof_field field, struct buf *inner)
{
    buf_varint(out, field << PROTO_WIRE_BITS | PROTO_WIRE_LENGTH_DELIMITED);
    buf_varint(out, inner->size);
    buf_add(out, inner->data, inner->size);
    inner->size = 0;
}

/* Adds the text to the string table if it is new. */
static uint64_t string_index(struct pprof_encoder *encoder, const char *text)
{
    uint64_t *number = map_make(&encoder->strings, bytes_of(text), sizeof(*number));

    if (!*number) {
        AUTO(buf) struct buf escaped = {0};

        text_escape(&escaped, bytes_of(text));
        put_nested(&encoder->profile, PROFILE_STRING_TABLE, &escaped);
        *number = encoder->strings.entries.count;
    }
    return *number - 1;
}

static void put_value_type(struct pprof_encoder *encoder, enum pprof_field field, const char *type,
                           const char *unit)
{
    put_number(&encoder->message, VALUE_TYPE_TYPE, string_index(encoder, type));
    put_number(&encoder->message, VALUE_TYPE_UNIT, string_index(encoder, unit));
    put_nested(&encoder->profile, field, &encoder->message);
}

/* Adds the function if it is new. Each function has one location, which has the same id. */
static uint64_t location_id(struct pprof_encoder *encoder, const char *function, const char *library)
{
    /* In a stack, the library directly follows the function. */
    struct bytes key = {function, strlen(function) + 1 + strlen(library)};
    uint64_t *id = map_make(&encoder->locations, key, sizeof(*id));
    AUTO(buf) struct buf line = {0};

    if (*id)
        return *id;
    *id = encoder->locations.entries.count;

    put_number(&encoder->message, FUNCTION_ID, *id);
    put_number(&encoder->message, FUNCTION_NAME, string_index(encoder, function));
    put_number(&encoder->message, FUNCTION_FILENAME, string_index(encoder, library));
    put_nested(&encoder->profile, PROFILE_FUNCTION, &encoder->message);

    put_number(&line, LINE_FUNCTION_ID, *id);
    put_number(&encoder->message, LOCATION_ID, *id);
    put_nested(&encoder->message, LOCATION_LINE, &line);
    put_nested(&encoder->profile, PROFILE_LOCATION, &encoder->message);
    return *id;
}

static const char *next_item(const char *item)
{
    return item + strlen(item) + 1;
}

/* `stack` is a list: the command, and then each function and its library, the outermost first. */
static void put_sample(struct pprof_encoder *encoder, struct bytes stack, uint64_t count, int64_t period)
{
    const char *command = stack.data;
    VEC(uint64_t) ids = {0};
    AUTO(buf) struct buf label = {0};

    for (const char *function = next_item(command); function < stack.data + stack.size;) {
        const char *library = next_item(function);

        vec_push(&ids, location_id(encoder, function, library));
        function = next_item(library);
    }

    /* pprof wants the innermost first. */
    for (size_t i = ids.count; i--;)
        put_number(&encoder->message, SAMPLE_LOCATION_ID, ids.at[i]);
    free(ids.at);

    put_number(&encoder->message, SAMPLE_VALUE, count);
    put_number(&encoder->message, SAMPLE_VALUE, count * (uint64_t)period);

    put_number(&label, LABEL_KEY, string_index(encoder, "command"));
    put_number(&label, LABEL_STR, string_index(encoder, command));
    put_nested(&encoder->message, SAMPLE_LABEL, &label);
    put_nested(&encoder->profile, PROFILE_SAMPLE, &encoder->message);
}

static int gzip(struct buf *out, struct bytes data)
{
    z_stream stream = {.next_in = (const Bytef *)data.data, .avail_in = (uInt)data.size};

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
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
    struct pprof_encoder encoder = {0};

    /* The string table must begin with the empty string. */
    string_index(&encoder, "");

    put_value_type(&encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(&encoder, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    put_value_type(&encoder, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_number(&encoder.profile, PROFILE_PERIOD, (uint64_t)samples->period);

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
