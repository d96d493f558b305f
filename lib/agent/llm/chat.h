/* A language model that may call the toolbox. What is sent to it is redacted, and what it costs is bounded.
 */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "base/units.h"

#define TOOL_REPLY_LIMIT 3000 /* small models have a context of 4,000 tokens */

struct chat_options {
    const char *model, *url;
    int64_t max_steps, max_tokens, timeout;
    bool print;
};

/* clang-format off */
#define CHAT_DEFAULTS {.max_steps = 8, 100000, MINUTE}
#define CHAT_OPTIONS(chat) \
    {"model", 0, OPTION_TEXT, &(chat).model, "MODEL", "rules (default; built in), gemini[:ID] or openai:ID"}, \
    {"url", 0, OPTION_TEXT, &(chat).url, "URL", "of the model's server, such as http://localhost:8080/v1"}, \
    {"max-steps", 0, OPTION_NUMBER, &(chat).max_steps, "N", "at most N requests for one answer (8)"}, \
    {"max-tokens", 0, OPTION_NUMBER, &(chat).max_tokens, "N", "and N tokens, in and out (100000)"}, \
    {"model-timeout", 0, OPTION_DURATION, &(chat).timeout, "TIME", "and so long (1m)"}, \
    {"print-requests", 0, OPTION_FLAG, &(chat).print, NULL, "copy all that is sent to the model to standard error"}
/* clang-format on */

struct chat;

/* Leaves NULL in `*opened` for the rules. */
int chat_open(const struct chat_options *options, struct chat **opened);

/* As it was given to --model. */
const char *chat_name(const struct chat *chat);

struct reply {
    struct buf text;  /* not escaped; it may be empty if something was proposed */
    struct buf shown; /* all that the model was told, to hold its figures against */
};

/* `facts` is recorded text, and is fenced as such. With `remembering`, later questions know of this one and
 * its answer. */
int chat_ask(struct chat *chat, const char *task, const char *question, struct bytes facts,
             const struct tool_context *bench, bool remembering, struct reply *reply);
/* Appends the numbers in the text that are nowhere in what was shown, separated by commas. */
void reply_unfounded_figures(const struct reply *reply, struct buf *out);
void reply_cleanup(struct reply *reply);
void chat_free(struct chat *chat);
DEFINE_CLEANUP(chat)
