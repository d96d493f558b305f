/* An inquiry answers questions in plain language about one source: the live host, a database or a bundle. */
#pragma once

#include "agent/incident/agent.h"

struct inquiry_options {
    struct agent_options agent;
    const char *evidence; /* a bundle or stream; if NULL, the source is the database or else the live host */
    int64_t duration;     /* for how long the live host is watched for each question */
};

struct inquiry;

/* Borrows its arguments. `chat` may be NULL. Answers go to `out_fd`, as text that is safe for a terminal. */
struct inquiry *inquiry_open(const struct inquiry_options *options, struct chat *chat, int out_fd);
/* Returns 1 if it has answered, 0 if it has said that it cannot, and -1 on failure. */
int inquiry_answer(struct inquiry *inquiry, const char *question);
void inquiry_free(struct inquiry *inquiry);
DEFINE_CLEANUP(inquiry)

/* console.c: answers questions from standard input until it ends. */
int inquiry_run_console(struct inquiry *inquiry);
