/* SHA-256, by OpenSSL. */
#pragma once

#include "base/buf.h"

struct digest {
    char bytes[32];
};

struct hasher;

struct hasher *hasher_new(void);
void hasher_add(struct hasher *hasher, const void *data, size_t size);
/* Returns the digest of what was added, and resets the hasher for the next input. */
struct digest hasher_finish(struct hasher *hasher);
void hasher_free(struct hasher *hasher);
DEFINE_CLEANUP(hasher)

/* This is cheaper than a hasher, which hasher_finish() makes ready for more. */
struct digest digest_of(struct bytes data);

static inline struct bytes digest_bytes(const struct digest *digest)
{
    return (struct bytes){digest->bytes, sizeof(digest->bytes)};
}

/* The digest in hexadecimal. The caller frees it. */
char *digest_text(const struct digest *digest);
