/* The dialect of Google's generateContent API. */
#include "agent/llm/dialect.h"

#include "base/error.h"

#define OUTPUT_LIMIT 8192 /* tokens, which include the model's thinking */

static char *endpoint(const char *url, const char *model)
{
    return xprintf("%s%s/models/%s:generateContent", url, ends_with(url, "/v1beta") ? "" : "/v1beta", model);
}

static json_t *make_message(enum chat_role role, json_t *text)
{
    return json_pack("{s:s, s:[{s:o}]}", "role", role == CHAT_ROLE_MODEL ? "model" : "user", "parts", "text",
                     text);
}

static json_t *make_request(const char *model, const char *instructions, json_t *history,
                            const struct tool_context *context, int64_t tokens_left)
{
    json_t *tools = json_array();
    tool_each(tool, context)
        json_array_append_new(tools, json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                               tool->description, "parametersJsonSchema",
                                               toolbox_schema(tool, context)));

    json_t *request = json_object();
    json_object_set_new(request, "systemInstruction",
                        json_pack("{s:[{s:s}]}", "parts", "text", instructions));
    json_object_set(request, "contents", history);
    json_object_set_new(request, "tools", json_pack("[{s:o}]", "functionDeclarations", tools));
    json_object_set_new(request, "toolConfig",
                        json_pack("{s:{s:s}}", "functionCallingConfig", "mode", "AUTO"));
    json_object_set_new(request, "generationConfig",
                        json_pack("{s:i, s:{s:s}}", "maxOutputTokens", (int)MIN(tokens_left, OUTPUT_LIMIT),
                                  "thinkingConfig", "thinkingLevel", "LOW"));
    return request;
}

static int read_reply(json_t *reply, struct chat_turn *turn)
{
    const json_t *candidate = json_array_get(json_object_get(reply, "candidates"), 0);
    const char *blocked = member_text(json_object_get(reply, "promptFeedback"), "blockReason");
    const char *finish = member_text(candidate, "finishReason");
    if (!candidate && blocked)
        return fail("the request was blocked (%.40s)", blocked);
    if (!candidate)
        return fail("the reply has no candidate");
    if (finish && !streq(finish, "STOP"))
        return fail("the reply was broken off (%.40s)", finish);

    /* The content goes back into the history unchanged, so that its thought signatures are kept. */
    turn->message = json_incref(json_object_get(candidate, "content"));
    json_each(part, json_object_get(turn->message, "parts")) {
        const json_t *call = json_object_get(part, "functionCall");
        if (call)
            vec_push(&turn->calls,
                     (struct tool_call){.id = member_text(call, "id"),
                                        .name = member_text(call, "name") ?: "",
                                        .arguments = json_incref(json_object_get(call, "args"))});
        else if (!json_is_true(json_object_get(part, "thought")))
            buf_puts(&turn->text, member_text(part, "text") ?: "");
    }
    return 0;
}

static void add_results(const struct chat_turn *turn, json_t *history)
{
    json_t *parts = json_array();
    vec_each(call, &turn->calls) {
        json_t *response =
            json_pack("{s:o}", call->failed ? "error" : "output", json_text(buf_bytes(&call->result)));
        json_array_append_new(parts, json_pack("{s:{s:s*, s:s, s:o}}", "functionResponse", "id", call->id,
                                               "name", call->name, "response", response));
    }
    json_array_append_new(history, json_pack("{s:s, s:o}", "role", "user", "parts", parts));
}

const struct dialect gemini_dialect = {.name = "gemini",
                                       .default_model = "gemini-3.8-flash",
                                       .default_url = "https://generativelanguage.googleapis.com",
                                       .key_variable = "GEMINI_API_KEY",
                                       .key_header = "x-goog-api-key:",
                                       .usage_key = "usageMetadata",
                                       .total_tokens_key = "totalTokenCount",
                                       .endpoint = endpoint,
                                       .make_message = make_message,
                                       .make_request = make_request,
                                       .read_reply = read_reply,
                                       .add_results = add_results};
