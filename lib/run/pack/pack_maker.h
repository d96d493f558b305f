/* ks-run --pack. */
#pragma once

#include "run/pack/secret_screen.h"
#include "run/pipeline/run.h"

struct pack_maker;

/* Changes `run` so that its command is packed. Call it before starting threads. */
struct pack_maker *pack_maker_new(const struct screen_options *options, struct run_options *run);
/* Attaches the pack, and says through the session's `warn` what was left out. */
int pack_maker_finish(struct pack_maker *maker, const struct ending *ending, struct output *bundle);
void pack_maker_free(struct pack_maker *maker);
DEFINE_CLEANUP(pack_maker)
