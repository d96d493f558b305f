/* The judging function of each kind of claim. A new kind is one of these and one entry in kinds.c. */
#pragma once

#include "judge/claims/paths.h"
#include "judge/claims/peers.h"

typedef void judge_function(struct finding *finding, const struct claim *claim);

/* about_copies.c */
judge_function judge_identical, judge_contains, judge_same_metadata;

/* about_writes.c */
judge_function judge_wrote, judge_durable;

/* about_limits.c */
judge_function judge_untouched, judge_writes_only, judge_changes_only, judge_never_reads;

/* about_commands.c */
judge_function judge_exit, judge_no_crash, judge_ran, judge_max_time;
/* Names the latest run of the same program, since a pattern that is too exact is the usual mistake. */
void mention_near_miss(struct finding *finding, const struct claim *claim);

/* about_programs.c */
judge_function judge_never_runs;

/* about_output.c */
judge_function judge_says, judge_never_says, judge_if_says;

/* about_passes.c */
judge_function judge_min_passes;

/* about_content.c */
judge_function judge_compressed, judge_looks_encrypted;
/* The comparison of the claim's SRC with its DST or, if it has none, with the flows to `address` ("" for
 * all). One that is not complete counts as skipped. */
const struct event *find_comparison(struct finding *finding, const struct claim *claim, const char *address);
void conclude_uncompared(struct finding *finding, const struct claim *claim);
/* Adds to the reason how much of `source` was found, and under which encodings. */
void describe_leak(struct finding *finding, const struct comparison_fields *compared, const char *source);

/* about_network.c */
judge_function judge_connects_only, judge_max_retries;
#define peer_each(peer, finding) \
    map_each(entry_, &(finding)->model->network.peers) \
        for (const struct peer *peer = entry_->value; (peer); (peer) = NULL)
/* The best match of the peer with any address of the claim. */
enum peer_match match_peers(const struct finding *finding, const struct claim *claim,
                            const struct peer *peer);
/* Concludes UNKNOWN for a peer that is PEER_MAYBE. */
void conclude_unresolved(struct finding *finding, const struct peer *peer);
/* Applies if the recorder saw traffic that was not captured. */
bool unknown_if_uncaptured(struct finding *finding);

/* about_payloads.c */
judge_function judge_sent, judge_no_plaintext;

/* about_tests.c */
judge_function judge_tests_pass, judge_some_tests_pass, judge_ran_tests;

/* about_sources.c */
judge_function judge_tested, judge_builds;

/* about_edits.c */
judge_function judge_edits_only, judge_unedited, judge_tests_unedited;
judge_function judge_created, judge_changed, judge_removed, judge_committed;

/* about_words.c */
judge_function judge_final_message, judge_executed;

/* about_resources.c */
judge_function judge_no_leak, judge_max_memory, judge_called;
