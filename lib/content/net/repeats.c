#include "content/net/repeats.h"

#include <zlib.h>

#include "base/units.h"
#include "content/net/fingerprint.h"

#define TABLE_LIMIT 200000
#define CHUNK_MINIMUM 64
#define CHUNK_BITS 8 /* a boundary every 256 bytes, on average */
/* Requests to one server share their headers, so less than this in common is not a repeated payload. */
#define SUBSTANTIAL KIB
/* Longer messages have enough chunks. */
#define MESSAGE_LIMIT (64 * KIB)
/* Messages up to this size are held until they end. Servers refuse a longer head. */
#define TEXT_LIMIT ((size_t)(16 * KIB))

/* What a sighting is of. Any other value is the number of the one flow within which it counts. */
#define WHOLE_MESSAGE 0
#define CHUNK UINT64_MAX
#define SIMILAR_MESSAGE (UINT64_MAX - 1)

struct peer {
    uint64_t most; /* times that one payload was sent */
    uint64_t most_requests, most_similar;
    VEC(struct sighting *) chunks;
};

struct sighting {
    struct peer *peer;
    uint64_t count, chunk_size; /* the size is 0 for a whole message */
    uint32_t lot;
};

struct key {
    const struct peer *peer;
    uint64_t content, size, scope;
};

static bool is_followed(const struct repeats *repeats, uint32_t lot)
{
    return (lot & ((UINT64_C(1) << repeats->sampling) - 1)) == 0;
}

/* Makes room by following half as many chunks, and by forgetting the messages that were seen least. */
static void thin_out(struct repeats *repeats)
{
    size_t chunks = 0;
    map_each(entry, &repeats->seen)
        chunks += ((struct sighting *)entry->value)->chunk_size > 0;
    repeats->sampling += chunks > TABLE_LIMIT / 4 && repeats->sampling < 32;
    for (uint64_t rare = 1; repeats->seen.entries.count > TABLE_LIMIT * 3 / 4; rare *= 2) {
        for (size_t i = repeats->seen.entries.count; i--;) {
            const struct map_entry *entry = &repeats->seen.entries.at[i];
            const struct sighting *sighting = entry->value;
            if (sighting->chunk_size ? !is_followed(repeats, sighting->lot) : sighting->count <= rare)
                free(map_remove(&repeats->seen, (struct bytes){entry->key, entry->size}));
        }
        repeats->sampling += rare > 1 && repeats->sampling < 32;
    }
}

static struct sighting *sight(struct repeats *repeats, const struct sending *sending, struct key key)
{
    if (repeats->seen.entries.count >= TABLE_LIMIT)
        thin_out(repeats);
    struct peer *peer = map_make(&repeats->peers, KEY(sending->peer), sizeof(*peer));
    key.peer = peer;
    struct sighting *sighting = map_make(&repeats->seen, KEY(key), sizeof(*sighting));
    sighting->peer = peer;
    sighting->count++;
    return sighting;
}

static void count_message(struct repeats *repeats, const struct sending *sending, struct key key)
{
    struct sighting *sighting = sight(repeats, sending, key);
    sighting->peer->most = MAX(sighting->peer->most, sighting->count);
}

static void end_chunk(struct repeats *repeats, const struct sending *sending, uint64_t window, uint64_t size)
{
    uint32_t lot = (uint32_t)(window * 0x9e3779b97f4a7c15U >> 32);
    if (!is_followed(repeats, lot))
        return;
    struct sighting *sighting =
        sight(repeats, sending, (struct key){.content = window, .size = size, .scope = CHUNK});
    sighting->chunk_size = size;
    sighting->lot = lot;
}

static void add_body(struct repeats *repeats, struct sending *sending, struct bytes data)
{
    static uint64_t gear[256];
    for (uint64_t i = 0; !gear[255]; i++)
        gear[i] = (uint64_t)hash_bytes_stable(KEY(i)) << 32 |
                  hash_bytes_stable((struct bytes){(const char *)&i, 7});
    if (data.size && sending->body_size + data.size <= MESSAGE_LIMIT)
        sending->body_sum = (uint32_t)crc32(sending->body_sum, (const Bytef *)data.data, (uInt)data.size);
    sending->body_size += data.size;
    uint64_t window = sending->window, size = sending->chunk_size;
    for (size_t i = 0; i < data.size; i++) {
        window = (window << 1) + gear[(uint8_t)data.data[i]];
        size++;
        if (window >> (64 - CHUNK_BITS) || size < CHUNK_MINIMUM)
            continue;
        end_chunk(repeats, sending, window, size);
        size = 0;
    }
    sending->window = window;
    sending->chunk_size = size;
}

/* Returns how many of the bytes that were just added to the text belong to an HTTP head. */
static size_t take_head(struct sending *sending, size_t added)
{
    static const char blank_line[] = "\r\n\r\n";
    size_t before = sending->text.size - added, from = before - MIN(before, strlen(blank_line));
    const char *end =
        memmem(sending->text.data + from, sending->text.size - from, blank_line, strlen(blank_line));

    sending->head_size = end ? (size_t)(end - sending->text.data) + strlen(blank_line) : sending->text.size;
    sending->in_head = !end && sending->text.size < TEXT_LIMIT;
    return sending->head_size - before;
}

void repeats_add(struct repeats *repeats, struct sending *sending, struct bytes data, size_t length)
{
    sending->partial |= data.size < length;
    if (!data.size)
        return;
    if (!sending->text.size) {
        sending->in_head = http_request_begins(data);
        sending->http2 |= http2_begins(data);
    }

    size_t kept = MIN(data.size, TEXT_LIMIT - sending->text.size);
    buf_add(&sending->text, data.data, kept);
    size_t head = sending->in_head ? take_head(sending, kept) : 0;
    add_body(repeats, sending, (struct bytes){data.data + head, data.size - head});
}

static void count_fingerprints(struct repeats *repeats, const struct sending *sending)
{
    struct bytes head = {sending->text.data, sending->head_size};
    struct bytes body = {sending->text.data + head.size, sending->text.size - head.size};
    struct fingerprint print = fingerprint_message(head, body);
    if (sending->http2)
        print.loose = fingerprint_http2(body);

    struct sighting *strict =
        sight(repeats, sending, (struct key){.content = print.strict, .scope = WHOLE_MESSAGE});
    struct peer *peer = strict->peer;
    peer->most = MAX(peer->most, strict->count);
    if (head.size && body.size < SUBSTANTIAL)
        peer->most_requests = MAX(peer->most_requests, strict->count);

    if (print.loose && print.loose != print.strict) {
        struct sighting *loose =
            sight(repeats, sending, (struct key){.content = print.loose, .scope = SIMILAR_MESSAGE});
        peer->most_similar = MAX(peer->most_similar, loose->count);
    }
}

/* A long body is told by its end and its length, which also serves for one without any boundary. */
static void count_body(struct repeats *repeats, const struct sending *sending)
{
    bool is_short = sending->body_size <= MESSAGE_LIMIT;
    if (is_short || sending->chunk_size == sending->body_size)
        count_message(repeats, sending,
                      (struct key){.content = is_short ? sending->body_sum : sending->window,
                                   .size = sending->body_size,
                                   .scope = WHOLE_MESSAGE});
}

void repeats_end_message(struct repeats *repeats, struct sending *sending)
{
    bool held = sending->head_size + sending->body_size == sending->text.size;
    if (sending->text.size && !sending->partial) {
        if (held)
            count_fingerprints(repeats, sending);
        if (!held || sending->body_size >= SUBSTANTIAL)
            count_body(repeats, sending);
    }

    buf_cleanup(&sending->text);
    *sending = (struct sending){.peer = sending->peer, .flow = sending->flow, .http2 = sending->http2};
}

void repeats_add_unanswered(struct repeats *repeats, const struct sending *sending, struct bytes data)
{
    count_message(repeats, sending,
                  (struct key){.content = crc32(0, (const Bytef *)data.data, (uInt)data.size),
                               .size = data.size,
                               .scope = sending->flow});
}

static int by_count(const void *a, const void *b)
{
    return COMPARE((*(struct sighting *const *)b)->count, (*(struct sighting *const *)a)->count);
}

int repeats_report(struct repeats *repeats, int64_t time, struct sink *sink)
{
    map_each(entry, &repeats->seen) {
        struct sighting *sighting = entry->value;
        if (sighting->chunk_size && sighting->count > 1)
            vec_push(&sighting->peer->chunks, sighting);
    }
    map_each(entry, &repeats->peers) {
        struct peer *peer = entry->value;
        uint64_t bytes = 0;
        vec_sort(&peer->chunks, by_count);
        for (size_t i = 0; i < peer->chunks.count && bytes < SUBSTANTIAL; i++)
            if ((bytes += peer->chunks.at[i]->chunk_size) >= SUBSTANTIAL)
                peer->most = MAX(peer->most, peer->chunks.at[i]->count);
        free(TAKE(peer->chunks.at));
        struct address_text address = show_address(*(const struct address *)entry->key);
        struct event event = {.type = EVENT_REPEATS, .time = time};
        event.repeats = (struct repeats_fields){
            .address = address.text,
            .count = MAX(peer->most, 1) - 1,
            .requests = MAX(peer->most_requests, 1) - 1,
            .similar = peer->most_similar > peer->most ? peer->most_similar - 1 : 0,
        };
        if ((event.repeats.count || event.repeats.similar) && sink_emit(sink, &event) < 0)
            return -1;
    }
    return 0;
}

void repeats_cleanup(struct repeats *repeats)
{
    map_cleanup(&repeats->peers);
    map_cleanup(&repeats->seen);
}
