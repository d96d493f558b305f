/* Google's generateContent. */
#include "agent/llm/dialect.h"

#include "base/error.h"

#define OUTPUT_LIMIT 8192 /* its thinking counts too */

static char *endpoint(const char *url, const char *model)
{
    return xprintf("%s%s/models/%s:generateContent", url, ends_with(url, "/v1beta") ? "" : "/v1beta", model);
}

static json_t *message(bool from_model, json_t *text)
{
    return json_pack("{sss[{so}]}", "role", from_model ? "model" : "user", "parts", "text", text);
}

static json_t *request(const char *model, const char *task, json_t *history, const struct tool_context *bench,
                       int64_t tokens_left)
{
    json_t *tools = json_array();
    tool_each(tool, bench)
        json_array_append_new(tools,
                              json_pack("{ssssso}", "name", tool->name, "description", tool->description,
                                        "parametersJsonSchema", toolbox_schema(tool, bench)));
    return json_pack("{s{s[{ss}]}sOs[{so}]s{s{ss}}s{sis{ss}}}", "systemInstruction", "parts", "text", task,
                     "contents", history, "tools", "functionDeclarations", tools, "toolConfig",
                     "functionCallingConfig", "mode", "AUTO", "generationConfig", "maxOutputTokens",
                     (int)MIN(tokens_left, OUTPUT_LIMIT), "thinkingConfig", "thinkingLevel", "LOW");
}

/* The content goes back unchanged, or the signatures of its thoughts would be lost. */
static int read_reply(json_t *reply, struct turn *turn)
{
    const json_t *candidate = json_array_get(json_object_get(reply, "candidates"), 0);
    const char *blocked = member_text(json_object_get(reply, "promptFeedback"), "blockReason"),
               *finish = member_text(candidate, "finishReason");
    if (!candidate)
        return blocked ? fail("the request was blocked (%.40s)", blocked)
                       : fail("the reply has no candidate");
    if (finish && !streq(finish, "STOP"))
        return fail("the reply was broken off (%.40s)", finish);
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

static void answer(const struct turn *turn, json_t *history)
{
    json_t *parts = json_array();
    vec_each(call, &turn->calls)
        json_array_append_new(parts, json_pack("{s{ss*sss{so}}}", "functionResponse", "id", call->id, "name",
                                               call->name, "response", call->failed ? "error" : "output",
                                               json_text(buf_bytes(&call->result))));
    json_array_append_new(history, json_pack("{ssso}", "role", "user", "parts", parts));
}

const struct dialect gemini_dialect = {.name = "gemini",
                                       .usual_model = "gemini-3.8-flash",
                                       .usual_url = "https://generativelanguage.googleapis.com",
                                       .key_variable = "GEMINI_API_KEY",
                                       .key_header = "x-goog-api-key:",
                                       .usage = "usageMetadata",
                                       .total_tokens = "totalTokenCount",
                                       .endpoint = endpoint,
                                       .message = message,
                                       .request = request,
                                       .read = read_reply,
                                       .answer = answer};
