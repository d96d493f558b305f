/*
 * Recognises a message that is sent again although a part of it, such as a request id, is new each time.
 *
 * A message gets two fingerprints. The strict one leaves out only what is known to identify the attempt, so
 * two equal ones prove a retry. The loose one also leaves out what might identify it, such as times and
 * unknown headers, so two different ones rule a retry out.
 */
#pragma once

#include "base/buf.h"

struct fingerprint {
    uint64_t strict, loose;
};

/* Whether the bytes begin as an HTTP/1 request does. */
bool http_request_begins(struct bytes start);
bool http2_begins(struct bytes start);
/* `head` is that of an HTTP/1 request, or empty for any other message. */
struct fingerprint fingerprint_message(struct bytes head, struct bytes body);
/* The loose fingerprint of cleartext HTTP/2 frames; 0 if they hold no request. */
uint64_t fingerprint_http2(struct bytes frames);
