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
