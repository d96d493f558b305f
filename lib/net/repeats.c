#include "net/repeats.h"

#include <zlib.h>

#include "base/units.h"

#define TABLE_LIMIT 200000
#define CHUNK_MINIMUM 64
#define CHUNK_BITS 8 /* a boundary every 256 bytes, on average */
/* Requests to one server share their headers, so less than this in common is not a repeated payload. */
#define SUBSTANTIAL KIB
/* Longer messages have enough chunks. */
#define MESSAGE_LIMIT (64 * KIB)

struct peer {
    uint64_t most; /* times that one payload was sent */
    VEC(struct sighting *) chunks;
};

struct sighting {
    struct peer *peer;
    uint64_t count, chunk_size; /* the size is 0 for a whole message */
    uint32_t lot;
};

struct key {
    const struct peer *peer;
    uint64_t content, size, flow;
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
    struct sighting *sighting = sight(repeats, sending, (struct key){NULL, window, size, UINT64_MAX});
    sighting->chunk_size = size;
    sighting->lot = lot;
}

void repeats_add(struct repeats *repeats, struct sending *sending, struct bytes data)
{
    static uint64_t gear[256];
    for (uint64_t i = 0; !gear[255]; i++)
        gear[i] = (uint64_t)hash_bytes_stable(KEY(i)) << 32 |
                  hash_bytes_stable((struct bytes){(const char *)&i, 7});
    if (data.size && sending->message_size + data.size <= MESSAGE_LIMIT)
        sending->message_sum =
            (uint32_t)crc32(sending->message_sum, (const Bytef *)data.data, (uInt)data.size);
    sending->message_size += data.size;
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

void repeats_end_message(struct repeats *repeats, struct sending *sending)
{
    /* A long message is told by its end and its length, which also serves for one without any boundary. */
    bool is_short = sending->message_size <= MESSAGE_LIMIT;
    if (sending->message_size && (is_short || sending->chunk_size == sending->message_size))
        count_message(
            repeats, sending,
            (struct key){NULL, is_short ? sending->message_sum : sending->window, sending->message_size});
    *sending = (struct sending){sending->peer, sending->flow};
}

void repeats_add_unanswered(struct repeats *repeats, const struct sending *sending, struct bytes data)
{
    count_message(
        repeats, sending,
        (struct key){NULL, crc32(0, (const Bytef *)data.data, (uInt)data.size), data.size, sending->flow});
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
        if (peer->most > 1 && sink_emit(sink, &(struct event){EVENT_REPEATS, .time = time,
                                                              .repeats = {address.text, peer->most - 1}}) < 0)
            return -1;
    }
    return 0;
}

void repeats_cleanup(struct repeats *repeats)
{
    map_cleanup(&repeats->peers);
    map_cleanup(&repeats->seen);
}
