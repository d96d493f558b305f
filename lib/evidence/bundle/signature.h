/* Ed25519 signatures of a manifest, with keys in PEM files. */
#pragma once

#include "base/buf.h"

#define SIGNATURE_SIZE 64

struct key;

struct key *key_load_private(const char *path);
struct key *key_load_public(const char *path);
int key_sign(const struct key *key, struct bytes message, struct buf *signature);
bool key_verifies(const struct key *key, struct bytes message, struct bytes signature);
void key_free(struct key *key);
DEFINE_CLEANUP(key)
