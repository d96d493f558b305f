/* The addresses that claims name. */
#pragma once

#include "judge/model/network.h"

enum peer_match {
    PEER_OTHER,
    PEER_MAYBE,
    PEER_MATCHES
};

int peer_pattern_check(const char *pattern);
/* PEER_MAYBE is for a host name of which no DNS answer was recorded. `directory` anchors a unix path. */
enum peer_match peer_pattern_match(const char *text, const char *directory, const struct network *network,
                                   const struct peer *peer);
