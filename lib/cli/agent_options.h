/* The options that ks-agent and ks-ask share: what the agent may do, and which language model it asks. */
#pragma once

#include "agent/incident/options.h"
#include "agent/llm/chat.h"
#include "cli/options.h"

/* clang-format off */
#define AGENT_DEFAULTS {.window = 2 * SECOND, .warn = notice_text}
#define AGENT_OPTIONS(agent) \
    {.name = "approve", .kind = OPTION_TEXT, .value = &(agent).approve, .argument = "WHEN", \
     .help = "ask (default; on the terminal), never, or auto (what can be undone)"}, \
    {.name = "policy", .kind = OPTION_TEXT, .value = &(agent).policy, .argument = "FILE", \
     .help = "allow only these actions and targets"}, \
    {.name = "scope", .kind = OPTION_TEXT, .value = &(agent).scope, .argument = "CGROUP", \
     .help = "touch nothing outside this cgroup"}

#define CHAT_DEFAULTS {.max_steps = 8, .max_tokens = 100000, .timeout = MINUTE}
#define CHAT_OPTIONS(chat) \
    {.name = "model", .kind = OPTION_TEXT, .value = &(chat).model, .argument = "MODEL", \
     .help = "rules (default; built in), gemini[:ID] or openai:ID"}, \
    {.name = "url", .kind = OPTION_TEXT, .value = &(chat).url, .argument = "URL", \
     .help = "of the model's server, such as http://localhost:8080/v1"}, \
    {.name = "max-steps", .kind = OPTION_NUMBER, .value = &(chat).max_steps, .argument = "N", \
     .help = "at most N requests for one answer (8)"}, \
    {.name = "max-tokens", .kind = OPTION_NUMBER, .value = &(chat).max_tokens, .argument = "N", \
     .help = "and N tokens, in and out (100000)"}, \
    {.name = "model-timeout", .kind = OPTION_DURATION, .value = &(chat).timeout, .argument = "TIME", \
     .help = "and so long (1m)"}, \
    {.name = "print-requests", .kind = OPTION_FLAG, .value = &(chat).print_requests, \
     .help = "copy all that is sent to the model to standard error"}
/* clang-format on */
