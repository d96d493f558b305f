/* The dialect of OpenAI's chat completions API, as llama.cpp, Ollama and vLLM serve it. */
#include "agent/llm/dialect.h"

#include "base/error.h"

#define OUTPUT_LIMIT 1024 /* tokens */

static char *endpoint(const char *url, const char *model)
{
    if (ends_with(url, "/chat/completions"))
        return xstrdup(url);

    bool has_path = strchr(strstr(url, "://") + strlen("://"), '/');
    return xprintf("%s%s/chat/completions", url, has_path ? "" : "/v1");
}

static json_t *make_message(enum chat_role role, json_t *text)
{
    return json_pack("{s:s, s:o}", "role", role == CHAT_ROLE_MODEL ? "assistant" : "user", "content", text);
}

static json_t *make_request(const char *model, const char *instructions, json_t *history,
                            const struct tool_context *context, int64_t tokens_left)
{
    json_t *messages = json_pack("[{s:s, s:s}]", "role", "system", "content", instructions);
    json_array_extend(messages, history);

    json_t *tools = json_array();
    tool_each(tool, context) {
        json_t *function = json_pack("{s:s, s:s, s:o}", "name", tool->name, "description", tool->description,
                                     "parameters", toolbox_schema(tool, context));
        json_array_append_new(tools, json_pack("{s:s, s:o}", "type", "function", "function", function));
    }

    return json_pack("{s:s, s:o, s:o, s:i}", "model", model, "messages", messages, "tools", tools,
                     "max_tokens", (int)MIN(tokens_left, OUTPUT_LIMIT));
}

/* The arguments should be a string that holds JSON, but some servers give the object itself. A string that
 * does not parse is passed on as it is, so that the toolbox tells the model of its mistake. */
static json_t *parse_arguments(json_t *given)
{
    const char *text = json_string_value(given);
    if (!text)
        return json_incref(given);
    if (!*text)
        return NULL;
    return json_loads(text, 0, NULL) ?: json_incref(given);
}

static void read_call(const json_t *call, json_t *history_calls, struct chat_turn *turn)
{
    const json_t *function = json_object_get(call, "function");
    json_t *arguments = parse_arguments(json_object_get(function, "arguments"));

    /* The history gets a well-formed copy of the call, because some servers refuse one with broken JSON. */
    const char *id = member_text(call, "id");
    AUTO_FREE char *fallback_id = xprintf("call_%zu", turn->calls.count);
    AUTO_FREE char *arguments_text = json_is_object(arguments) ? json_dumps(arguments, JSON_COMPACT) : NULL;
    json_t *copy = json_pack("{s:s, s:s, s:{s:s, s:s}}", "id", id && *id ? id : fallback_id, "type",
                             "function", "function", "name", member_text(function, "name") ?: "", "arguments",
                             arguments_text ?: "{}");
    json_array_append_new(history_calls, copy);

    vec_push(&turn->calls,
             (struct tool_call){.id = member_text(copy, "id"),
                                .name = member_text(json_object_get(copy, "function"), "name") ?: "",
                                .arguments = arguments});
}

static int read_reply(json_t *reply, struct chat_turn *turn)
{
    const json_t *choice = json_array_get(json_object_get(reply, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    const char *finish = member_text(choice, "finish_reason") ?: "";
    if (!json_is_object(message))
        return fail("the reply has no message");
    if (streq(finish, "length") || streq(finish, "content_filter"))
        return fail("the reply was broken off (%s)", finish);

    json_t *calls = json_array();
    buf_puts(&turn->text, member_text(message, "content") ?: "");
    json_each(call, json_object_get(message, "tool_calls"))
        read_call(call, calls, turn);

    turn->message = make_message(CHAT_ROLE_MODEL, json_text(buf_bytes(&turn->text)));
    json_object_set_new(turn->message, "tool_calls", calls);
    return 0;
}

static void add_results(const struct chat_turn *turn, json_t *history)
{
    vec_each(call, &turn->calls)
        json_array_append_new(history, json_pack("{s:s, s:s, s:o}", "role", "tool", "tool_call_id", call->id,
                                                 "content", json_text(buf_bytes(&call->result))));
}

const struct dialect openai_dialect = {.name = "openai",
                                       .key_variable = "OPENAI_API_KEY",
                                       .key_header = "Authorization: Bearer",
                                       .usage_key = "usage",
                                       .total_tokens_key = "total_tokens",
                                       .endpoint = endpoint,
                                       .make_message = make_message,
                                       .make_request = make_request,
                                       .read_reply = read_reply,
                                       .add_results = add_results};
