/*
 * An event in as little memory as possible, for a program that keeps very many similar ones. Only what
 * differs from another event of the same type, its base, is stored. The form never leaves the process.
 */
#pragma once

#include "base/arena.h"
#include "evidence/stream/event.h"

struct packed_event;

/* `base` must outlive the result. Fields from a later release are not kept. */
struct packed_event *event_pack(struct arena *arena, const struct event *event, const struct event *base);
/* The strings of `event` are borrowed from `packed` and from its base. */
void event_unpack(const struct packed_event *packed, struct event *event);
