/* Finds data that is embedded in other data: HTTP bodies, and streams or archives at any offset. */
#pragma once

#include "content/match/layers.h"
#include "content/match/survey.h"

/* Searches the payload of a chunked HTTP body or a WebSocket stream, from which the framing is removed. */
typedef void payload_searcher(struct unwrapper *unwrapper, const struct stored *payload);

/*
 * Scans `stored` from `start` on for magic numbers and for the ends of HTTP headers, and unwraps what begins
 * at each. A framed payload can itself hold anything, so it is handed to `search_payload`. `survey` is
 * that of the bytes from `start` on.
 */
void search_embedded(struct unwrapper *unwrapper, const struct stored *stored, uint64_t start,
                     struct survey *survey, payload_searcher *search_payload);
