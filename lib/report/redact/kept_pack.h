/* A pack that ks-redact passes on as it is, since any change to it would change the replay. */
#pragma once

#include "evidence/bundle/output.h"
#include "evidence/pack/pack.h"
#include "report/redact/secrets.h"

/* Empty when zeroed. */
struct kept_pack {
    struct pack *pack; /* NULL until a member has come */
};

/* Copies a member of the pack to `output`, and keeps it for kept_pack_warn(). */
int kept_pack_take(struct kept_pack *kept, const struct member *member, struct source *contents,
                   struct output *output);
/* Learns the secrets that are in the command's environment. */
void kept_pack_learn(const struct kept_pack *kept, struct secrets *secrets);
/* Appends a warning that says where the pack has secrets that are known, or nothing if there is no pack. */
void kept_pack_warn(const struct kept_pack *kept, struct secrets *secrets, struct buf *out);
void kept_pack_cleanup(struct kept_pack *kept);
