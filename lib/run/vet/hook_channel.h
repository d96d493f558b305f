/* The connection between ks-vet and the stop hook that an agent starts, which is ks-vet --hook. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

struct hook_channel {
    int listener;  /* -1 if there is no hook */
    char *name;    /* of its abstract unix socket */
    char *address; /* as events give it */
};

int hook_channel_open(struct hook_channel *channel);
bool hook_channel_has_caller(const struct hook_channel *channel);
/* Returns the connection of a waiting hook that runs as `uid`, and reads its request; or returns -1. */
int hook_channel_accept(const struct hook_channel *channel, uid_t uid, struct buf *request);
void hook_channel_reply(int connection, struct bytes reply);
void hook_channel_cleanup(struct hook_channel *channel);

/* The hook's side: sends the request, and waits for the reply. */
int hook_channel_call(const char *name, struct bytes request, struct buf *reply);
