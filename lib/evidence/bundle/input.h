/* Evidence as every tool reads it: bundles and streams, told apart by content and merged by time. */
#pragma once

#include "evidence/bundle/manifest.h"
#include "evidence/stream/event.h"
#include "evidence/stream/source.h"

struct input;

/* Claims as they were typed, with the NAME=VALUE definitions that go with them. */
struct claim_text {
    struct buf text;
    strings defines;
};

void claim_text_cleanup(struct claim_text *claims);

struct input_hooks {
    struct idle_hook idle;
    /* Called for each attachment when it is reached in the bundle; may be NULL. */
    int (*attachment)(void *context, const struct member *member, struct source *contents);
    void *context;
};

/* An empty list of paths means standard input, and so does "-". */
struct input *input_open(const strings *paths);
/* The caller may fill these in before the first input_next(). */
struct input_hooks *input_hooks(struct input *input);
/* The claims of the first bundle that has any, or NULL. */
const struct claim_text *input_claims(const struct input *input);
/*
 * Returns 1 and an event that is valid until the next call, 0 at the end, or -1. Damage is returned as an
 * event, not as a failure.
 */
int input_next(struct input *input, const struct event **event);
/* Gives every remaining event to `sink`. */
int input_drain(struct input *input, struct sink *sink);
/* The reasons of the damage events so far (the first few, if there are many). */
const strings *input_damage(const struct input *input);
void input_free(struct input *input);
DEFINE_CLEANUP(input)
