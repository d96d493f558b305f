/* The host names that traffic reveals: DNS answers and TLS hellos. */
#pragma once

#include "base/buf.h"

/* For a DNS response, appends the name asked for and, as a list, the addresses. False if it has none. */
bool dns_parse_answer(struct bytes message, struct buf *name, struct buf *addresses);

/* Whether a stream begins as TLS or SSH does. */
bool stream_is_encrypted(struct bytes start);
/* Appends the server name from the start of a TLS stream, if that is a client's hello and has one. */
void tls_server_name(struct bytes start, struct buf *name);
