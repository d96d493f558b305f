/*
 * Secrets are first learned, from their shape or from the name beside them, and then replaced wherever they
 * stand. So a password that is recognisable in one place also goes from the places where it is not.
 */
#pragma once

#include "base/map.h"

struct secrets;

struct secrets *secrets_new(void);
/* A NUL in `text` separates arguments. A private key may go on in the next call. */
void secrets_learn(struct secrets *secrets, struct bytes text);
/* Only the NAME=VALUE entries whose name says that they are secret. */
void secrets_learn_environment(struct secrets *secrets, char *const *environment);
void secrets_add(struct secrets *secrets, const char *secret);
/* One a line: the secret itself, or NAME=SECRET. */
int secrets_load(struct secrets *secrets, const char *path);
/* -1 if there are more than can be held. Call it between learning and scrubbing. */
int secrets_check(const struct secrets *secrets);
/*
 * Appends `text` with a marker for each secret. With `more` to come, it stops where a secret might be cut
 * off. Returns how much of `text` it took.
 */
size_t secrets_scrub(struct secrets *secrets, struct buf *out, struct bytes text, bool more);
/* How many distinct secrets were replaced (uint64_t), by kind. */
const struct map *secrets_replaced(const struct secrets *secrets);
void secrets_free(struct secrets *secrets);
DEFINE_CLEANUP(secrets)
