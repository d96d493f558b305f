/* Claims about what the run's traffic held: sent and no-plaintext. While recording, SRC was compared with the
 * flows to each peer. One more `comparison` event, the summary, has no address and is about all flows. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/text.h"

static void conclude_undelivered(struct finding *finding, const struct claim *claim, const struct peer *peer,
                                 const struct comparison_fields *compared)
{
    const char *address = format_path(finding, peer->address);
    if (peer->encrypted_flows || (peer->flow && peer->flow->flow.encrypted)) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s acknowledged %s bytes, but under TLS or SSH, which hides what they were", address,
                 show_count(peer->acknowledged).text);
        advise(finding, "fetch it back with --check, and claim that the result is identical");
    } else if (!peer->internet || (peer->connectionless && compared->matched)) {
        conclude(finding, RESULT_UNKNOWN,
                 "only TCP shows what a peer has acknowledged, and %s was not reached by it", address);
    } else if (*compared->problem) {
        conclude(finding, RESULT_UNKNOWN, "the flows to %s could not be compared in full: %s", address,
                 compared->problem);
    } else if (*compared->opaque) {
        conclude(finding, RESULT_UNKNOWN, "%s may or may not have got all of %s: %s", address,
                 format_path(finding, claim->source), compared->opaque);
        advise(finding, "fetch it back with --check, and claim that the result is identical");
    } else if (peer->unconfirmed && compared->matched >= compared->source_size &&
               compared->delivered < compared->matched) {
        conclude(
            finding, RESULT_UNKNOWN,
            "all of %s was sent to %s, but the connection was gone before the tracer saw it acknowledged",
            format_path(finding, claim->source), address);
        advise(finding, "wait for the peer's answer before closing, or record it with eBPF, through sudo");
    } else if (*compared->difference) {
        conclude(finding, RESULT_FAIL, "%s did not get all of %s: %s", address,
                 format_path(finding, claim->source), compared->difference);
        advise(finding, "send every file, and in an archive keep paths and links");
        unknown_if_uncaptured(finding);
    } else {
        conclude(finding, RESULT_FAIL, "%s acknowledged %s of the %s bytes of %s, in %s bytes of traffic",
                 address, show_count(compared->delivered).text, show_count(compared->source_size).text,
                 format_path(finding, claim->source), show_count(peer->sent).text);
        advise(finding, "send every byte, and check the result of each send");
        unknown_if_uncaptured(finding);
    }
}

static void conclude_uncontacted(struct finding *finding, const struct claim *claim)
{
    const struct peer *busiest = NULL;
    peer_each(peer, finding)
        if (peer->contact && (!busiest || peer->sent > busiest->sent))
            busiest = peer;

    conclude(finding, RESULT_FAIL, "nothing went to %s", claim->peers.at[0]);
    if (busiest) {
        add_reason(finding, ", but %s bytes went to %s", show_count(busiest->sent).text,
                   format_path(finding, busiest->address));
        cite(finding, busiest->flow);
    }
    advise(finding, "send it to %s before reporting success", claim->peers.at[0]);
    unknown_if_uncaptured(finding);
}

static bool is_delivered(const struct comparison_fields *compared)
{
    return compared->delivered >= compared->source_size && !*compared->difference && !*compared->opaque;
}

/* Of several matching peers, the claim is about the one that got the most. */
static uint64_t rank_receiver(const struct peer *peer, const struct event *comparison)
{
    return comparison->comparison.delivered + is_delivered(&comparison->comparison) + (peer->sent != 0);
}

void judge_sent(struct finding *finding, const struct claim *claim)
{
    const struct event *summary = find_comparison(finding, claim, "");
    const struct event *best = NULL; /* the comparison for `receiver` */
    const struct peer *receiver = NULL, *unresolved = NULL;

    peer_each(peer, finding) {
        enum peer_match match = match_peers(finding, claim, peer);
        if (match == PEER_MAYBE)
            unresolved = peer;
        if (match != PEER_MATCHES)
            continue;

        const struct event *comparison = find_comparison(finding, claim, peer->address) ?: summary;
        if (!best || (comparison && rank_receiver(peer, comparison) > rank_receiver(receiver, best))) {
            receiver = peer;
            best = comparison;
        }
    }

    if (summary && summary->comparison.no_source) {
        conclude(finding, RESULT_FAIL, "%s existed neither before nor after the run",
                 format_path(finding, claim->source));
        cite_witness(finding, summary);
        return;
    }

    /* A problem in the summary means that SRC was not read in full, so its size may be too small. */
    bool source_known = !summary || !*summary->comparison.problem;
    if (best && source_known && is_delivered(&best->comparison) && !receiver->connectionless &&
        receiver->flows > receiver->failed_flows)
        conclude(finding, RESULT_PASS, "%s acknowledged all %s bytes of %s",
                 format_path(finding, receiver->address), show_count(best->comparison.source_size).text,
                 format_path(finding, claim->source));
    else if (unresolved)
        conclude_unresolved(finding, unresolved);
    else if (!receiver)
        conclude_uncontacted(finding, claim);
    else if (!best)
        conclude_uncompared(finding, claim);
    else
        conclude_undelivered(finding, claim, receiver, &best->comparison);

    cite(finding, receiver ? receiver->flow : NULL);
    if (finding->result == RESULT_PASS)
        cite_witness(finding, best);
    else if (best != summary)
        cite(finding, best);
}

void judge_no_plaintext(struct finding *finding, const struct claim *claim)
{
    const struct event *summary = find_comparison(finding, claim, "");
    const struct event *incomplete = summary && *summary->comparison.problem ? summary : NULL;
    const struct event *leak = NULL;
    uint64_t bytes = 0, flows = 0;

    peer_each(peer, finding) {
        const struct event *comparison = find_comparison(finding, claim, peer->address);
        bytes += peer->sent + peer->received;
        flows += peer->flows;
        if (!comparison)
            continue;

        if (comparison->comparison.matched && !leak) {
            leak = comparison;
            cite(finding, peer->flow);
        }
        if (*comparison->comparison.problem)
            incomplete = comparison;
        if (*comparison->comparison.unsearched)
            note_skipped(finding, comparison, "a leak to %s is not ruled out: %s",
                         format_path(finding, peer->address), comparison->comparison.unsearched);
    }

    cite(finding, leak ?: incomplete);
    if (leak) {
        conclude(finding, RESULT_FAIL, "the traffic with %s ",
                 format_path(finding, leak->comparison.address));
        describe_leak(finding, &leak->comparison, format_path(finding, claim->source));
        advise(finding, "encrypt the data before sending it, or send it over TLS");
        cite_witness(finding, leak);
    } else if (unknown_if_uncaptured(finding)) {
        return;
    } else if (!summary) {
        conclude_uncompared(finding, claim);
    } else if (incomplete) {
        conclude(finding, RESULT_UNKNOWN, "the traffic could not be compared: %s",
                 incomplete->comparison.problem);
    } else {
        conclude(finding, RESULT_PASS,
                 "no %" PRIu64 "-byte piece or shorter file of %s is in the %s bytes of %" PRIu64
                 " flow%s, as they are or decoded",
                 summary->comparison.piece, format_path(finding, claim->source), show_count(bytes).text,
                 flows, plural(flows));
    }
}
