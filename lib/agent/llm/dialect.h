/* A dialect is the JSON format in which one family of model servers takes and answers a conversation. */
#pragma once

#include "agent/toolbox/toolbox.h"

#define CALL_LIMIT 16 /* of tools in one turn */

enum chat_role {
    CHAT_ROLE_USER,
    CHAT_ROLE_MODEL
};

struct tool_call {
    const char *id; /* may be NULL */
    const char *name;
    json_t *arguments; /* any JSON value, or NULL */
    struct buf result;
    bool failed;
};

/* One reply of a model. */
struct chat_turn {
    json_t *message; /* as it goes back into the history; each call's id and name point into it */
    struct buf text;
    VEC(struct tool_call) calls;
};

struct dialect {
    const char *name;
    const char *default_model, *default_url;  /* NULL if the user must give one */
    const char *key_variable;                 /* the environment variable that holds the API key */
    const char *key_header;                   /* the text of the HTTP header before the key */
    const char *usage_key, *total_tokens_key; /* reply[usage_key][total_tokens_key] counts the tokens used */

    char *(*endpoint)(const char *url, const char *model);
    /* Takes over `text`. */
    json_t *(*make_message)(enum chat_role role, json_t *text);
    json_t *(*make_request)(const char *model, const char *instructions, json_t *history,
                            const struct tool_context *context, int64_t tokens_left);
    /* `reply` comes from the server, and may be any JSON at all. */
    int (*read_reply)(json_t *reply, struct chat_turn *turn);
    /* Appends the results of all the turn's calls to the history. */
    void (*add_results)(const struct chat_turn *turn, json_t *history);
};

extern const struct dialect gemini_dialect, openai_dialect;

static inline void chat_turn_cleanup(struct chat_turn *turn)
{
    vec_each(call, &turn->calls) {
        json_decref(call->arguments);
        buf_cleanup(&call->result);
    }
    free(turn->calls.at);
    buf_cleanup(&turn->text);
    json_decref(turn->message);
}
