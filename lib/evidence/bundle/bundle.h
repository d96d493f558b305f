/* Reads a bundle in one pass, holding every member to the manifest. */
#pragma once

#include "evidence/bundle/manifest.h"
#include "evidence/bundle/signature.h"
#include "evidence/stream/source.h"

struct bundle;

/* Whether a decompressed source begins like a tar archive. */
bool bundle_detect(struct source *source);
/* Borrows the decompressed `source` and reads the manifest. */
struct bundle *bundle_open(struct source *source);
const struct manifest *bundle_manifest(const struct bundle *bundle);
/*
 * Checks the current member and moves to the next: 1 with its contents (borrowed until the next call), 0 when
 * all were there and whole, -1 at the first thing that is not as the manifest says.
 */
int bundle_next(struct bundle *bundle, const struct member **member, struct source **contents);
/* After a failure: whether data is there but wrong, as opposed to merely cut off. */
bool bundle_altered(const struct bundle *bundle);
struct bytes bundle_manifest_text(const struct bundle *bundle);
/* Valid once bundle_next() has been called. */
struct bytes bundle_signature(const struct bundle *bundle);
bool bundle_is_signed(const struct bundle *bundle);
bool bundle_signed_by(const struct bundle *bundle, const struct key *key);
void bundle_free(struct bundle *bundle);
DEFINE_CLEANUP(bundle)
