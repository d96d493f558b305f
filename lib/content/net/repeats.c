/*
 * Counts messages and chunks in one bounded table.
 *
 * Chunks are cut with a gear hash, as in FastCDC: a chunk ends where the top CHUNK_BITS of a rolling hash are
 * zero, so equal data is cut alike at any offset. When the table is full, evict() drops the rarest messages
 * and samples fewer chunks. A chunk is sampled by its hash, so it is counted either every time or never.
 */
#include "content/net/repeats.h"

#include <zlib.h>

#include "base/units.h"
#include "content/net/fingerprint.h"

#define TABLE_LIMIT 200000
#define CHUNK_MINIMUM 64
#define CHUNK_BITS 8 /* a boundary every 256 bytes, on average */
#define BOUNDARY_BELOW (UINT64_C(1) << (64 - CHUNK_BITS))
/* Requests to one server share their headers, so less than this in common is not a repeated payload. */
#define SUBSTANTIAL KIB
/* A body up to this size is also counted as a whole. A longer one has enough chunks. */
#define MESSAGE_LIMIT (64 * KIB)
/* Messages up to this size are held until they end. Servers refuse a longer head. */
#define TEXT_LIMIT ((size_t)(16 * KIB))

#define SAMPLING_LIMIT 32 /* the bits of a sample_hash */

/* The scope of a counter. Any other value is the number of the one flow within which it counts. */
#define WHOLE_MESSAGE 0
#define CHUNK UINT64_MAX
#define SIMILAR_MESSAGE (UINT64_MAX - 1)

struct peer_repeats {
    /* The highest number of times that one thing was sent. */
    uint64_t most;          /* any payload */
    uint64_t most_requests; /* an HTTP request with a small body */
    uint64_t most_similar;  /* a message, by its loose fingerprint */
    VEC(struct repeat_counter *) chunks;
};

struct repeat_counter {
    struct peer_repeats *peer;
    uint64_t count, chunk_size; /* the size is 0 for a whole message */
    uint32_t sample_hash;
};

struct counter_key {
    const struct peer_repeats *peer;
    uint64_t content, size, scope;
};

static bool is_sampled(const struct repeats *repeats, uint32_t sample_hash)
{
    return (sample_hash & ((UINT64_C(1) << repeats->sampling) - 1)) == 0;
}

/* Makes room by sampling half as many chunks, and by forgetting the messages that were seen least. */
static void evict(struct repeats *repeats)
{
    size_t chunks = 0;
    map_each(entry, &repeats->seen)
        chunks += ((struct repeat_counter *)entry->value)->chunk_size > 0;
    repeats->sampling += chunks > TABLE_LIMIT / 4 && repeats->sampling < SAMPLING_LIMIT;

    for (uint64_t rare = 1; repeats->seen.entries.count > TABLE_LIMIT * 3 / 4; rare *= 2) {
        for (size_t i = repeats->seen.entries.count; i--;) {
            const struct map_entry *entry = &repeats->seen.entries.at[i];
            const struct repeat_counter *counter = entry->value;
            if (counter->chunk_size ? !is_sampled(repeats, counter->sample_hash) : counter->count <= rare)
                free(map_remove(&repeats->seen, (struct bytes){entry->key, entry->size}));
        }
        repeats->sampling += rare > 1 && repeats->sampling < SAMPLING_LIMIT;
    }
}

static struct repeat_counter *increment(struct repeats *repeats, const struct sender_state *sender,
                                        struct counter_key key)
{
    if (repeats->seen.entries.count >= TABLE_LIMIT)
        evict(repeats);

    struct peer_repeats *peer = map_make(&repeats->peers, KEY(sender->peer), sizeof(*peer));
    key.peer = peer;
    struct repeat_counter *counter = map_make(&repeats->seen, KEY(key), sizeof(*counter));
    counter->peer = peer;
    counter->count++;
    return counter;
}

static void count_message(struct repeats *repeats, const struct sender_state *sender, struct counter_key key)
{
    struct repeat_counter *counter = increment(repeats, sender, key);
    counter->peer->most = MAX(counter->peer->most, counter->count);
}

static void end_chunk(struct repeats *repeats, const struct sender_state *sender, uint64_t rolling_hash,
                      uint64_t size)
{
    uint32_t sample_hash = (uint32_t)(rolling_hash * 0x9e3779b97f4a7c15U >> 32);
    if (!is_sampled(repeats, sample_hash))
        return;

    struct repeat_counter *counter = increment(
        repeats, sender, (struct counter_key){.content = rolling_hash, .size = size, .scope = CHUNK});
    counter->chunk_size = size;
    counter->sample_hash = sample_hash;
}

/* A pseudo-random word for each byte, the same in every run. */
static const uint64_t *gear_table(void)
{
    static uint64_t gear[UINT8_MAX + 1];

    for (uint64_t i = 0; !gear[UINT8_MAX]; i++) {
        struct bytes shorter_key = {(const char *)&i, sizeof(i) - 1};
        gear[i] = (uint64_t)hash_bytes_stable(KEY(i)) << 32 | hash_bytes_stable(shorter_key);
    }
    return gear;
}

/* Rolls `*hash` over `data` from `at` on. Returns the offset after the next boundary, or else the end. */
static inline size_t roll_to_boundary(uint64_t *hash, const uint64_t *gear, struct bytes data, size_t at)
{
    uint64_t rolling = *hash;
#pragma GCC unroll 8
    while (at < data.size) {
        rolling = (rolling << 1) + gear[(uint8_t)data.data[at++]];
        if (rolling < BOUNDARY_BELOW)
            break;
    }
    *hash = rolling;
    return at;
}

static void add_body(struct repeats *repeats, struct sender_state *sender, struct bytes data)
{
    const uint64_t *gear = gear_table();
    if (data.size && sender->body_size + data.size <= MESSAGE_LIMIT)
        sender->body_crc = (uint32_t)crc32(sender->body_crc, (const Bytef *)data.data, (uInt)data.size);
    sender->body_size += data.size;

    uint64_t rolling_hash = sender->rolling_hash, size = sender->chunk_size;
    for (size_t at = 0, next; at < data.size; at = next) {
        next = roll_to_boundary(&rolling_hash, gear, data, at);
        size += next - at;
        if (rolling_hash >= BOUNDARY_BELOW || size < CHUNK_MINIMUM)
            continue;
        end_chunk(repeats, sender, rolling_hash, size);
        size = 0;
    }
    sender->rolling_hash = rolling_hash;
    sender->chunk_size = size;
}

/* Returns how many of the bytes that were just added to the text belong to an HTTP head. */
static size_t take_head(struct sender_state *sender, size_t added)
{
    static const char blank_line[] = "\r\n\r\n";
    size_t before = sender->text.size - added, from = before - MIN(before, strlen(blank_line));
    const char *end =
        memmem(sender->text.data + from, sender->text.size - from, blank_line, strlen(blank_line));

    sender->head_size = end ? (size_t)(end - sender->text.data) + strlen(blank_line) : sender->text.size;
    sender->in_head = !end && sender->text.size < TEXT_LIMIT;
    return sender->head_size - before;
}

void repeats_add(struct repeats *repeats, struct sender_state *sender, struct bytes data, size_t length)
{
    sender->partial |= data.size < length;
    if (!data.size)
        return;
    if (!sender->text.size) {
        sender->in_head = http_request_begins(data);
        sender->http2 |= http2_begins(data);
    }

    size_t kept = MIN(data.size, TEXT_LIMIT - sender->text.size);
    buf_add(&sender->text, data.data, kept);
    size_t head = sender->in_head ? take_head(sender, kept) : 0;
    add_body(repeats, sender, (struct bytes){data.data + head, data.size - head});
}

static void count_fingerprints(struct repeats *repeats, const struct sender_state *sender)
{
    struct bytes head = {sender->text.data, sender->head_size};
    struct bytes body = {sender->text.data + head.size, sender->text.size - head.size};
    struct fingerprint fingerprint = fingerprint_message(head, body);
    if (sender->http2)
        fingerprint.loose = fingerprint_http2(body);

    struct repeat_counter *strict = increment(
        repeats, sender, (struct counter_key){.content = fingerprint.strict, .scope = WHOLE_MESSAGE});
    struct peer_repeats *peer = strict->peer;
    peer->most = MAX(peer->most, strict->count);
    if (head.size && body.size < SUBSTANTIAL)
        peer->most_requests = MAX(peer->most_requests, strict->count);

    if (fingerprint.loose && fingerprint.loose != fingerprint.strict) {
        struct repeat_counter *loose = increment(
            repeats, sender, (struct counter_key){.content = fingerprint.loose, .scope = SIMILAR_MESSAGE});
        peer->most_similar = MAX(peer->most_similar, loose->count);
    }
}

/*
 * Counts a short body by its CRC. A long one in which no chunk ended is counted by its last bytes and length.
 */
static void count_body(struct repeats *repeats, const struct sender_state *sender)
{
    bool is_short = sender->body_size <= MESSAGE_LIMIT;
    if (is_short || sender->chunk_size == sender->body_size)
        count_message(repeats, sender,
                      (struct counter_key){.content = is_short ? sender->body_crc : sender->rolling_hash,
                                           .size = sender->body_size,
                                           .scope = WHOLE_MESSAGE});
}

void repeats_end_message(struct repeats *repeats, struct sender_state *sender)
{
    bool held = sender->head_size + sender->body_size == sender->text.size;
    if (sender->text.size && !sender->partial) {
        if (held)
            count_fingerprints(repeats, sender);
        if (!held || sender->body_size >= SUBSTANTIAL)
            count_body(repeats, sender);
    }

    buf_cleanup(&sender->text);
    *sender = (struct sender_state){.peer = sender->peer, .flow = sender->flow, .http2 = sender->http2};
}

void repeats_add_unanswered(struct repeats *repeats, const struct sender_state *sender, struct bytes data)
{
    count_message(repeats, sender,
                  (struct counter_key){.content = crc32(0, (const Bytef *)data.data, (uInt)data.size),
                                       .size = data.size,
                                       .scope = sender->flow});
}

static int by_count(const void *a, const void *b)
{
    return COMPARE((*(struct repeat_counter *const *)b)->count, (*(struct repeat_counter *const *)a)->count);
}

/* Raises `most` to the number of times that at least SUBSTANTIAL bytes of the peer's chunks were sent. */
static void add_up_chunks(struct peer_repeats *peer)
{
    uint64_t bytes = 0;

    vec_sort(&peer->chunks, by_count);
    vec_each(chunk, &peer->chunks) {
        bytes += (*chunk)->chunk_size;
        if (bytes >= SUBSTANTIAL) {
            peer->most = MAX(peer->most, (*chunk)->count);
            break;
        }
    }
    free(TAKE(peer->chunks.at));
}

int repeats_report(struct repeats *repeats, int64_t time, struct sink *sink)
{
    map_each(entry, &repeats->seen) {
        struct repeat_counter *counter = entry->value;
        if (counter->chunk_size && counter->count > 1)
            vec_push(&counter->peer->chunks, counter);
    }

    map_each(entry, &repeats->peers) {
        struct peer_repeats *peer = entry->value;
        add_up_chunks(peer);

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
