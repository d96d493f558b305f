/*
 * Secrets are first learned, from their format or from the name beside them, and then replaced wherever they
 * occur. So a password that is recognisable in one place is also removed from the places where it is not.
 */
#pragma once

#include "base/map.h"
#include "base/units.h"

/* Only so much of a longer secret is looked for. */
#define SECRET_SIZE_LIMIT (16 * KIB)

struct secrets;

struct secrets *secrets_new(void);
/* A NUL in `text` separates arguments. A private key may continue in the next call. */
void secrets_learn(struct secrets *secrets, struct bytes text);
/* Learns from each NAME=VALUE entry of a list that ends with NULL. */
void secrets_learn_environment(struct secrets *secrets, char *const *environment);
/* How many have been learned. */
size_t secrets_count(const struct secrets *secrets);
void secrets_add(struct secrets *secrets, const char *secret);
/* Reads a file in which each line is a secret, or NAME=SECRET. */
int secrets_load(struct secrets *secrets, const char *path);
/* Fails if there were more secrets than can be held. Call it between learning and scrubbing. */
int secrets_check(const struct secrets *secrets);
/*
 * Appends `text` with a marker in place of each secret, and returns how much of `text` it has consumed. If
 * `more` text is to come, it stops before anything that might be the beginning of a secret.
 */
size_t secrets_scrub(struct secrets *secrets, struct buf *out, struct bytes text, bool more);
/* The kind of the first secret in `text`, or NULL if it has none that has been learned. */
const char *secrets_find(const struct secrets *secrets, struct bytes text);
/* How many distinct secrets were replaced (uint64_t), by kind. */
const struct map *secrets_replaced(const struct secrets *secrets);
void secrets_free(struct secrets *secrets);
DEFINE_CLEANUP(secrets)
