/* How one family of servers spells a conversation. */
#pragma once

#include "agent/toolbox/toolbox.h"

#define CALL_LIMIT 16

struct tool_call {
    const char *id, *name; /* the first may be NULL */
    json_t *arguments;     /* anything, or NULL */
    struct buf result;
    bool failed;
};

/* One reply of a model. */
struct turn {
    json_t *message; /* as it goes back into the history; the calls borrow from it */
    struct buf text;
    VEC(struct tool_call) calls;
};

struct dialect {
    const char *name, *usual_model, *usual_url; /* the last two may be NULL */
    const char *key_variable, *key_header;
    const char *usage, *total_tokens; /* where a reply counts them */
    char *(*endpoint)(const char *url, const char *model);
    json_t *(*message)(bool from_model, json_t *text);
    json_t *(*request)(const char *model, const char *task, json_t *history, const struct tool_context *bench,
                       int64_t tokens_left);
    /* The reply may be any JSON at all. */
    int (*read)(json_t *reply, struct turn *turn);
    /* Appends the results of all the turn's calls to the history. */
    void (*answer)(const struct turn *turn, json_t *history);
};

extern const struct dialect gemini_dialect, openai_dialect;

static inline void turn_cleanup(struct turn *turn)
{
    vec_each(call, &turn->calls) {
        json_decref(call->arguments);
        buf_cleanup(&call->result);
    }
    free(turn->calls.at);
    buf_cleanup(&turn->text);
    json_decref(turn->message);
}
