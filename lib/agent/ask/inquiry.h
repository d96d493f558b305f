/* Questions in plain language about the live host, a database or a bundle. */
#pragma once

#include "agent/incident/agent.h"

struct inquiry_options {
    struct agent_options agent;
    const char *evidence; /* NULL for the database or, without one, the live host */
    int64_t duration;     /* of one look at the live host */
};

struct inquiry;

/* Borrows everything. `chat` may be NULL. Answers are written to `out`, as text that is safe for a terminal.
 */
struct inquiry *inquiry_open(const struct inquiry_options *options, struct chat *chat, int out);
/* Returns 1, or 0 if it has said that it cannot answer. */
int inquiry_answer(struct inquiry *inquiry, const char *question);
void inquiry_free(struct inquiry *inquiry);
DEFINE_CLEANUP(inquiry)

/* console.c: takes questions from standard input until it ends. */
int inquiry_converse(struct inquiry *inquiry);
