#include "agent/toolbox/toolbox.h"

#include "base/error.h"
#include "base/text.h"

#define CUT_NOTE "\n[cut: the reply was too long; ask for less]\n"

#define parameter_each(parameter, tool, bench) \
    for (const struct parameter *parameter = \
             (tool)->parameters + ((bench)->bundle && (tool)->parameters->kind == PARAMETER_BUNDLE); \
         parameter < (tool)->parameters + PARAMETER_LIMIT && parameter->name; parameter++)

static const char *const type_names[] = {[PARAMETER_TEXT] = "string",
                                         [PARAMETER_NUMBER] = "integer",
                                         [PARAMETER_LIST] = "array",
                                         [PARAMETER_BUNDLE] = "string"};

const struct model_tool *toolbox_next(const struct model_tool *tool, const struct tool_context *bench)
{
    const bool met[] = {[NEEDS_DIRECTORY] = bench->bundles,
                        [NEEDS_BUNDLE] = bench->bundles || bench->bundle,
                        [NEEDS_SIGNALS] = bench->scene || bench->database,
                        [NEEDS_SCENE] = bench->scene,
                        [NEEDS_DIAGNOSES] = bench->diagnoses,
                        [NEEDS_PROPOSAL] = bench->proposal};
    while (tool->name && !met[tool->need])
        tool++;
    return tool->name ? tool : NULL;
}

const struct model_tool *toolbox_find(const char *name, const struct tool_context *bench)
{
    tool_each(tool, bench)
        if (streq(tool->name, name))
            return tool;
    return NULL;
}

json_t *toolbox_schema(const struct model_tool *tool, const struct tool_context *bench)
{
    json_t *properties = json_object(), *required = json_array();
    parameter_each(parameter, tool, bench) {
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ssssso*}", "type", type_names[parameter->kind], "description", parameter->description,
                      "items",
                      parameter->kind == PARAMETER_LIST ? json_pack("{ss}", "type", "string") : NULL));
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{sssoso}", "type", "object", "properties", properties, "required", required);
}

/* Models often give one value where a list is asked for, or numbers in it. */
static bool has_kind(const json_t *value, const struct parameter *parameter)
{
    if (parameter->kind == PARAMETER_NUMBER)
        return json_is_number(value) && json_number_value(value) >= 0 && json_number_value(value) < 1e15;
    json_each(item, value)
        if (!json_is_string(item) && !json_is_integer(item))
            return false;
    return json_is_string(value) || (parameter->kind == PARAMETER_LIST && json_is_array(value));
}

static int check_arguments(const struct model_tool *tool, const struct tool_context *bench,
                           const json_t *arguments)
{
    const char *name;
    const json_t *value;
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return fail("the arguments must be an object");
    json_object_foreach((json_t *)arguments, name, value)
    {
        struct suggestion suggestion = {.typed = name};
        bool known = false;
        parameter_each(parameter, tool, bench) {
            known |= streq(parameter->name, name);
            suggestion_offer(&suggestion, parameter->name);
        }
        if (!known)
            return fail("%s has no parameter '%.80s'%s%s", tool->name, name,
                        suggestion.best ? "; it has " : "", suggestion.best ?: "");
    }
    parameter_each(parameter, tool, bench) {
        value = json_object_get(arguments, parameter->name);
        if (value && !json_is_null(value) ? !has_kind(value, parameter) : parameter->required)
            return fail("%s needs '%s' to be of type %s", tool->name, parameter->name,
                        type_names[parameter->kind]);
    }
    return 0;
}

int toolbox_call(const struct model_tool *tool, const struct tool_context *bench, const json_t *arguments,
                 struct buf *reply)
{
    int result = check_arguments(tool, bench, arguments) < 0 ? -1 : tool->run(bench, arguments, reply);
    if (result < 0) {
        reply->size = 0;
        text_escape(reply, bytes_of(error_message()));
    }
    if (reply->size > bench->reply_limit) {
        reply->size = utf8_prefix(buf_bytes(reply), bench->reply_limit - strlen(CUT_NOTE)).size;
        buf_puts(reply, CUT_NOTE);
    }
    buf_text(reply);
    return result;
}
