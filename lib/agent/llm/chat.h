/* A conversation with a language model that may call the toolbox. All that is sent to it is redacted, and the
 * requests, tokens and time that an answer may take are bounded. */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "base/units.h"
#include "report/phases.h"

#define TOOL_REPLY_LIMIT 3000 /* bytes; small models have a context of 4,000 tokens */

struct chat_options {
    const char *model, *url;
    int64_t max_steps, max_tokens, timeout;
    bool print_requests;
};

struct chat;

/* Sets `*opened` to NULL if the options choose the built-in rules, which need no chat. */
int chat_open(const struct chat_options *options, struct chat **opened);
/* Returns the name as it was given to --model. */
const char *chat_name(const struct chat *chat);

struct chat_question {
    const char *instructions; /* the system prompt */
    const char *text;
    struct bytes facts; /* recorded text, which is fenced as untrusted */
    const struct tool_context *tools;
    bool remember; /* later questions are sent along with this one and its answer */
};

struct chat_reply {
    struct buf text;  /* not escaped; it may be empty if an action was proposed */
    struct buf shown; /* all that the model was told, against which its figures are checked */
};

int chat_ask(struct chat *chat, const struct chat_question *question, struct chat_reply *reply);
/* Appends the numbers that are in reply->text but not in reply->shown, separated by commas. */
void chat_reply_unfounded_figures(const struct chat_reply *reply, struct buf *out);
void chat_reply_cleanup(struct chat_reply *reply);
void chat_free(struct chat *chat);
DEFINE_CLEANUP(chat)
