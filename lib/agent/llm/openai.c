/* Chat completions, as llama.cpp, Ollama and vLLM serve them. */
#include "agent/llm/dialect.h"

#include "base/error.h"

#define OUTPUT_LIMIT 1024

static char *endpoint(const char *url, const char *model)
{
    bool has_path = strchr(strstr(url, "://") + 3, '/');
    return xprintf("%s%s", url,
                   ends_with(url, "/chat/completions") ? ""
                   : has_path                          ? "/chat/completions"
                                                       : "/v1/chat/completions");
}

static json_t *message(bool from_model, json_t *text)
{
    return json_pack("{ssso}", "role", from_model ? "assistant" : "user", "content", text);
}

static json_t *request(const char *model, const char *task, json_t *history, const struct tool_context *bench,
                       int64_t tokens_left)
{
    json_t *tools = json_array(), *messages = json_pack("[{ssss}]", "role", "system", "content", task);
    json_array_extend(messages, history);
    tool_each(tool, bench)
        json_array_append_new(tools, json_pack("{sss{ssssso}}", "type", "function", "function", "name",
                                               tool->name, "description", tool->description, "parameters",
                                               toolbox_schema(tool, bench)));
    return json_pack("{sssososi}", "model", model, "messages", messages, "tools", tools, "max_tokens",
                     (int)MIN(tokens_left, OUTPUT_LIMIT));
}

/* Arguments come as a string, an object or broken JSON. Some servers refuse a history that holds the last. */
static void read_call(const json_t *call, json_t *history_calls, struct turn *turn)
{
    const json_t *function = json_object_get(call, "function");
    json_t *given = json_object_get(function, "arguments");
    const char *text = json_string_value(given), *id = member_text(call, "id");
    json_t *arguments = text && *text ? json_loads(text, 0, NULL) ?: json_incref(given)
                        : text ? NULL
                                      : json_incref(given);
    AUTO_FREE char *spelled = json_is_object(arguments) ? json_dumps(arguments, JSON_COMPACT) : NULL;
    AUTO_FREE char *invented = xprintf("call_%zu", turn->calls.count);
    json_t *kept = json_pack("{sssss{ssss}}", "id", id && *id ? id : invented, "type", "function", "function",
                             "name", member_text(function, "name") ?: "", "arguments", spelled ?: "{}");
    json_array_append_new(history_calls, kept);
    vec_push(&turn->calls,
             (struct tool_call){.id = member_text(kept, "id"),
                                .name = member_text(json_object_get(kept, "function"), "name") ?: "",
                                .arguments = arguments});
}

static int read_reply(json_t *reply, struct turn *turn)
{
    const json_t *choice = json_array_get(json_object_get(reply, "choices"), 0),
                 *said = json_object_get(choice, "message");
    const char *finish = member_text(choice, "finish_reason") ?: "";
    if (!json_is_object(said))
        return fail("the reply has no message");
    if (streq(finish, "length") || streq(finish, "content_filter"))
        return fail("the reply was broken off (%s)", finish);
    json_t *calls = json_array();
    buf_puts(&turn->text, member_text(said, "content") ?: "");
    json_each(call, json_object_get(said, "tool_calls"))
        read_call(call, calls, turn);
    turn->message = message(true, json_text(buf_bytes(&turn->text)));
    json_object_set_new(turn->message, "tool_calls", calls);
    return 0;
}

static void answer(const struct turn *turn, json_t *history)
{
    vec_each(call, &turn->calls)
        json_array_append_new(history, json_pack("{ssssso}", "role", "tool", "tool_call_id", call->id,
                                                 "content", json_text(buf_bytes(&call->result))));
}

const struct dialect openai_dialect = {.name = "openai",
                                       .key_variable = "OPENAI_API_KEY",
                                       .key_header = "Authorization: Bearer",
                                       .usage = "usage",
                                       .total_tokens = "total_tokens",
                                       .endpoint = endpoint,
                                       .message = message,
                                       .request = request,
                                       .read = read_reply,
                                       .answer = answer};
