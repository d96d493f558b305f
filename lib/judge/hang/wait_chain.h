/* Follows who waits for whom in a snapshot, from the command to the likeliest cause of its hang. */
#pragma once

#include "judge/model/model.h"

struct chain_link {
    const struct dumped_thread *thread;
    /* What it waits for. It is NULL if the snapshot shows no object, and then a next link is in a child. */
    const struct event *object;
    const struct dumped_process *holder; /* that of the next link, or NULL */
};

struct wait_chain {
    VEC(struct chain_link) links;
    bool is_cycle;
    size_t cycle_start; /* the link that the last one waits for */
    bool is_idle;    /* all that the cycle's threads wait for is input, as a server and its idle client may */
    bool is_certain; /* nothing but a signal can end the cycle */
};

/* The chain is empty if the snapshot has no thread. */
void wait_chain_find(struct wait_chain *chain, const struct model *model);
void wait_chain_cleanup(struct wait_chain *chain);
