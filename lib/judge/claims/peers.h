/* Matches a claim's ADDR against the peers of a run. */
#pragma once

#include "judge/model/network.h"

#define DNS_PORT 53

enum peer_match {
    PEER_OTHER,
    PEER_MAYBE,
    PEER_MATCHES,
    PEER_MATCH_COUNT
};

/* Fails if the text is not a valid ADDR. */
int peer_pattern_check(const char *pattern);
/* PEER_MAYBE is for a host name of which no DNS answer was recorded. `directory` anchors a unix path. */
enum peer_match peer_pattern_match(const char *text, const char *directory, const struct network *network,
                                   const struct peer *peer);

/* The ADDRs of a claim, indexed so that a peer is not tried against each of them. It borrows them. */
struct peer_list {
    const char *directory;
    const struct network *network;
    struct map by_address;       /* an ADDR that names one address, or that may stand for any at one port */
    VEC(const char *) unindexed; /* the rest, such as networks */
};

void peer_list_init(struct peer_list *list, const strings *patterns, const char *directory,
                    const struct network *network);
/* The best result of peer_pattern_match() for any of the ADDRs. */
enum peer_match peer_list_match(const struct peer_list *list, const struct peer *peer);
void peer_list_cleanup(struct peer_list *list);
