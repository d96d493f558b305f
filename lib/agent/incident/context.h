/* The state that all of an agent's incidents share. */
#pragma once

#include "agent/incident/options.h"
#include "agent/llm/chat.h"
#include "agent/remedy/policy.h"
#include "evidence/bundle/output.h"

enum approval {
    APPROVE_ASK,
    APPROVE_NEVER,
    APPROVE_AUTO
};

/* A pause that helped, and that has yet to be undone. It outlives its incident. */
struct active_pause {
    int64_t journal_id, until;
    struct event *signal;
};

struct agent_context {
    const struct agent_options *options;
    struct policy policy;
    enum approval approval;
    struct proposal requested_action; /* see agent_reset() */
    struct chat *chat;                /* NULL without a language model */
    struct database *journal;         /* without --db, it is NULL until it is needed */
    struct host_state host_state;
    struct sink *next;
    /* The incident that is getting an action approved, taken or verified, or NULL. Only one does so at a
     * time, since otherwise no verification could tell which action helped. */
    struct incident *acting;
    VEC(struct active_pause) pauses;
    int emit_result; /* -1 once `next` has refused a phase event */
};

/* Sends a phase event about `signal` to context->next, and to `bundle` unless that is NULL. */
void agent_context_emit(struct agent_context *context, const struct event *signal, int64_t time,
                        struct phase_fields phase, struct output *bundle);
/* Ensures that context->journal is open. Without --db it is the default one, which is created if need be. */
int agent_context_open_journal(struct agent_context *context);
/* Undoes what earlier agents have left unfinished, if there is a journal. */
int agent_context_recover(struct agent_context *context);
/* Undoes the pauses that are due by `now`. */
void agent_context_end_pauses(struct agent_context *context, int64_t now);
