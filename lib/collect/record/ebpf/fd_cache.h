/* The files that the BPF program has described once, and from then on only refers to. */
#pragma once

#include "base/map.h"
#include "collect/record/tracker/call.h"

/* `memos` is by thread. Keeps the call's file or fills it in, as the record says. */
void memos_apply(struct map *memos, const struct record *record, struct call *call);
void memos_forget(struct map *memos, uint32_t tid);
void memos_clear(struct map *memos);
