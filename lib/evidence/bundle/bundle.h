/* Reads a bundle in one pass, and verifies every member against the manifest. */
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
 * Verifies the current member and moves to the next. Returns 1 with its contents, which are borrowed until
 * the next call, 0 if all members were present and intact, or -1 at the first difference from the manifest.
 */
int bundle_next(struct bundle *bundle, const struct member **member, struct source **contents);
/* After a failure: whether data is present but wrong, as opposed to merely truncated. */
bool bundle_altered(const struct bundle *bundle);
struct bytes bundle_manifest_text(const struct bundle *bundle);
/* These three are valid once bundle_next() has been called. */
struct bytes bundle_signature(const struct bundle *bundle);
bool bundle_is_signed(const struct bundle *bundle);
bool bundle_signed_by(const struct bundle *bundle, const struct key *key);
void bundle_free(struct bundle *bundle);
DEFINE_CLEANUP(bundle)
