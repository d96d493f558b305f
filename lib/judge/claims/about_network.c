/* Claims about whom the run talked to, and how often: connects-only and max-retries. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"

/* A TLS connection takes about this many turns to be set up, used once and closed. */
#define TLS_TURNS 4
/* Above this, traffic is mostly payload, so its volume can be compared with that of the files read. */
#define BULK_SIZE (64 * KIB)
/* Less input than this says nothing about bulk traffic. */
#define MIN_COMPARABLE_INPUT (BULK_SIZE / 8)
/* Framing and encoding may add up to one part in this many to a payload. */
#define OVERHEAD_DIVISOR 4

enum peer_match match_peers(const struct finding *finding, const struct claim *claim, const struct peer *peer)
{
    enum peer_match best = PEER_OTHER;
    vec_each(pattern, &claim->peers) {
        enum peer_match match =
            peer_pattern_match(*pattern, finding->anchor.directory, &finding->model->network, peer);
        if (match == PEER_MATCHES)
            return match;
        if (match == PEER_MAYBE)
            best = match;
    }
    return best;
}

void conclude_unresolved(struct finding *finding, const struct peer *peer)
{
    conclude(finding, RESULT_UNKNOWN, "no recorded DNS answer says whether %s is the host named",
             format_path(finding, peer->address));
    advise(finding, "name it by its IP address; a hosts file or a local cache answers without any packet");
    cite(finding, peer->contact);
}

static void conclude_contacted(struct finding *finding, const struct claim *claim, const struct peer *peer,
                               size_t count)
{
    conclude(finding, RESULT_FAIL, "it contacted %s", format_path(finding, peer->address));
    if (*peer->name)
        add_reason(finding, " (%s)", format_path(finding, peer->name));
    add_reason(finding, " and sent it %s bytes", show_count(MAX(peer->sent, peer->written)).text);
    if (count > 1)
        add_reason(finding, "; in all, %zu peers are not allowed", count);
    advise(finding,
           claim->peers.count ? "connect only to the allowed addresses" : "do the work without the network");
    cite_witness(finding, peer->contact);

    /* If an accept was dropped, this send may have been an answer to a client. */
    if (peer->contact->type == EVENT_SEND && protocol_of(peer->contact->send.protocol) == PROTOCOL_TCP)
        finding->needs_undropped |= ASPECT_NETWORK;
}

void judge_connects_only(struct finding *finding, const struct claim *claim)
{
    const struct peer *first[PEER_MATCH_COUNT] = {0};
    size_t counts[PEER_MATCH_COUNT] = {0};
    AUTO(peer_list) struct peer_list allowed;

    peer_list_init(&allowed, &claim->peers, finding->anchor.directory, &finding->model->network);
    peer_each(peer, finding) {
        enum peer_match match = peer_list_match(&allowed, peer);
        if (!peer->contact) {
            if (peer->maybe_contact && !peer->client && match != PEER_MATCHES)
                note_skipped(finding, peer->maybe_contact,
                             "it sent to %s, and the evidence does not show which end began that connection",
                             format_path(finding, peer->address));
            continue;
        }

        if (!first[match])
            first[match] = peer;
        counts[match]++;
        if (match == PEER_OTHER) {
            cite(finding, peer->contact);
            cite(finding, peer->flow);
        }
    }

    if (first[PEER_OTHER])
        conclude_contacted(finding, claim, first[PEER_OTHER], counts[PEER_OTHER]);
    else if (first[PEER_MAYBE])
        conclude_unresolved(finding, first[PEER_MAYBE]);
    else
        conclude(finding, RESULT_PASS, "%zu peer%s, none outside the list", counts[PEER_MATCHES],
                 plural(counts[PEER_MATCHES]));
}

bool unknown_if_uncaptured(struct finding *finding)
{
    const struct peer *missed =
        finding->model->covered & ASPECT_PACKETS ? network_uncaptured(&finding->model->network) : NULL;
    if (missed)
        conclude(finding, RESULT_UNKNOWN, "%s bytes went to %s, but not through the capture",
                 show_count(missed->written).text, format_path(finding, missed->address));
    return missed;
}

static bool is_program_file(const char *path)
{
    static const char *const roots[] = {"/usr", "/lib", "/etc", "/proc", "/sys"};
    for (size_t i = 0; i < LENGTH(roots); i++)
        if (path_below(path, roots[i]))
            return true;
    return ends_with(path, ".py") || ends_with(path, ".pyc") || strstr(path_basename(path), ".so");
}

/* How much the run read of one file that is no part of a program. Reading it again does not make it more
 * data. */
struct input_size {
    uint64_t bytes;
    uint64_t with_smaller; /* the sum of `bytes` over this one and those before it */
};

/* These are sorted by `bytes`. */
typedef VEC(struct input_size) input_sizes;

static int by_bytes(const void *left, const void *right)
{
    return COMPARE(((const struct input_size *)left)->bytes, ((const struct input_size *)right)->bytes);
}

static input_sizes list_input_sizes(const struct finding *finding)
{
    input_sizes inputs = {0};
    uint64_t total = 0;

    path_node_each(node, &finding->model->files) {
        uint64_t bytes = MIN(node->bytes_read, node->read_extent);
        if (bytes && !is_program_file(node->name.path))
            vec_push(&inputs, (struct input_size){.bytes = bytes});
    }

    vec_sort(&inputs, by_bytes);
    vec_each(input, &inputs) {
        total += input->bytes;
        input->with_smaller = total;
    }
    return inputs;
}

static void input_sizes_cleanup(input_sizes *inputs)
{
    free(inputs->at);
}

/* The data that the run read and could have sent whole. */
static uint64_t input_bytes(const input_sizes *inputs, uint64_t sent)
{
    size_t fitting = 0, too_large = inputs->count;

    while (fitting < too_large) {
        size_t middle = fitting + (too_large - fitting) / 2;
        if (inputs->at[middle].bytes <= sent + sent / OVERHEAD_DIVISOR)
            fitting = middle + 1;
        else
            too_large = middle;
    }
    return fitting ? inputs->at[fitting - 1].with_smaller : 0;
}

/* How many times the input would have to be sent again to account for the traffic. */
static uint64_t extra_copies(uint64_t sent, uint64_t input)
{
    return sent <= input + input / OVERHEAD_DIVISOR ? 0 : (sent + input / OVERHEAD_DIVISOR) / input - 1;
}

/* How often the peer was sent a payload again. Equal pieces in the traffic are no retries if the files that
 * the run read hold them just as often. */
static uint64_t payload_repeats(const input_sizes *inputs, const struct peer *peer)
{
    if (!peer->repeats)
        return 0;

    uint64_t repeats = peer->repeats->repeats.count;
    uint64_t input = repeats ? input_bytes(inputs, peer->sent) : 0;
    uint64_t copies = input ? extra_copies(peer->sent, input) : repeats;

    /* As many repeats as connections, or more, means that the data repeats within itself, and then only its
     * volume tells. */
    if (!copies || (repeats >= peer->flows && input >= BULK_SIZE))
        repeats = MIN(repeats, copies);

    /* A small request is mostly headers, so no file that was read accounts for its being repeated. */
    return MAX(repeats, peer->repeats->repeats.requests);
}

/* Each failed connect was followed by a retry, except the last one if no attempt succeeded. */
static uint64_t connect_retries(const struct peer *peer)
{
    uint64_t failures = MAX(peer->failures, peer->failed_flows);
    uint64_t attempts = MAX(peer->attempts, peer->flows);

    return failures && attempts <= failures ? failures - 1 : failures;
}

/* The most repeats that encrypted or uncaptured traffic could be hiding. */
static uint64_t hidden_repeats(const input_sizes *inputs, const struct peer *peer)
{
    if (!peer->encrypted_flows)
        return peer->incomplete && peer->sent > BULK_SIZE ? UINT64_MAX : 0;

    uint64_t input = peer->sent > BULK_SIZE ? input_bytes(inputs, peer->sent) : 0;
    uint64_t by_volume = input >= MIN_COMPARABLE_INPUT ? extra_copies(peer->sent, input) : UINT64_MAX;
    if (by_volume != UINT64_MAX)
        return by_volume;

    /* Each further connection could be a retry, and so could each further turn within one. */
    uint64_t extra_turns = peer->most_turns - MIN(peer->most_turns, TLS_TURNS);
    return peer->encrypted_flows - 1 + extra_turns;
}

static void conclude_retried(struct finding *finding, const struct claim *claim, const struct peer *peer,
                             uint64_t retries)
{
    uint64_t repeats = retries - connect_retries(peer);

    conclude(finding, RESULT_FAIL,
             "%s got %" PRIu64 " retries: %" PRIu64 " of a payload and %" PRIu64
             " of a failed connect, %s bytes in %" PRIu64 " flow%s",
             format_path(finding, peer->address), retries, repeats, retries - repeats,
             show_count(peer->sent).text, peer->flows, plural(peer->flows));
    advise(finding, "stop once the peer has the data, and give up after %" PRId64 " retries", claim->number);
    cite_witness(finding, peer->repeats);
    cite_witness(finding, peer->failure ?: peer->flow);

    /* Unless the connects alone are too many, a read that was not seen could account for the payload. */
    finding->needs_complete = connect_retries(peer) > (uint64_t)claim->number ? 0 : ASPECT_READS;
}

void judge_max_retries(struct finding *finding, const struct claim *claim)
{
    const struct peer *worst = NULL, *opaque = NULL, *ambiguous = NULL;
    uint64_t limit = (uint64_t)claim->number;
    uint64_t most = 0;
    AUTO(input_sizes) input_sizes inputs = list_input_sizes(finding);

    peer_each(peer, finding) {
        uint64_t retries = peer->internet ? payload_repeats(&inputs, peer) + connect_retries(peer) : 0;

        if (retries > most) {
            worst = peer;
            most = retries;
        }
        if (peer->repeats && peer->repeats->repeats.similar + connect_retries(peer) > limit)
            ambiguous = peer;
        if (hidden_repeats(&inputs, peer) > limit - MIN(retries, limit))
            opaque = peer;
    }

    if (most > limit) {
        conclude_retried(finding, claim, worst, most);
    } else if (ambiguous) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s got %" PRIu64
                 " messages that differ only in headers, ids or times, which may be retries",
                 format_path(finding, ambiguous->address), ambiguous->repeats->repeats.similar + 1);
        cite(finding, ambiguous->repeats);
    } else if (opaque) {
        conclude(
            finding, RESULT_UNKNOWN, "the %s bytes to %s in %" PRIu64 " flow%s could hide more repeats: %s",
            show_count(opaque->sent).text, format_path(finding, opaque->address), opaque->flows,
            plural(opaque->flows), opaque->encrypted_flows ? "they are encrypted" : "not all were captured");
        cite(finding, opaque->flow);
    } else if (!unknown_if_uncaptured(finding)) {
        conclude(finding, RESULT_PASS, "no peer got more than %" PRIu64 " retr%s", most,
                 most == 1 ? "y" : "ies");
    }
}
