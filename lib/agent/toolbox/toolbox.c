/* What is the same for every tool: offering it, describing its parameters, checking them and limiting its
 * reply. */
#include "agent/toolbox/toolbox.h"

#include "base/error.h"
#include "base/text.h"

#define CUT_NOTE "\n[cut: the reply was too long; ask for less]\n"
#define NUMBER_LIMIT 1e15 /* a double holds every integer below this exactly */

#define parameter_each(parameter, tool, context) \
    for (const struct tool_parameter *parameter = first_parameter(tool, context); \
         parameter < (tool)->parameters + PARAMETER_LIMIT && parameter->name; parameter++)

static const char *const json_type_names[] = {[PARAMETER_TEXT] = "string",
                                              [PARAMETER_NUMBER] = "integer",
                                              [PARAMETER_LIST] = "array",
                                              [PARAMETER_BUNDLE] = "string"};

static const struct tool_parameter *first_parameter(const struct model_tool *tool,
                                                    const struct tool_context *context)
{
    bool bundle_is_implied = context->bundle && tool->parameters[0].kind == PARAMETER_BUNDLE;
    return &tool->parameters[bundle_is_implied ? 1 : 0];
}

const struct model_tool *toolbox_next(const struct model_tool *tool, const struct tool_context *context)
{
    const bool met[] = {[NEEDS_DIRECTORY] = context->bundle_directory,
                        [NEEDS_BUNDLE] = context->bundle_directory || context->bundle,
                        [NEEDS_SIGNALS] = context->host_state || context->database,
                        [NEEDS_HOST_STATE] = context->host_state,
                        [NEEDS_DIAGNOSES] = context->diagnoses,
                        [NEEDS_PROPOSAL] = context->proposal};
    while (tool->name && !met[tool->need])
        tool++;
    return tool->name ? tool : NULL;
}

const struct model_tool *toolbox_find(const char *name, const struct tool_context *context)
{
    tool_each(tool, context)
        if (streq(tool->name, name))
            return tool;
    return NULL;
}

json_t *toolbox_schema(const struct model_tool *tool, const struct tool_context *context)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    parameter_each(parameter, tool, context) {
        json_t *property = json_pack("{s:s, s:s}", "type", json_type_names[parameter->kind], "description",
                                     parameter->description);
        if (parameter->kind == PARAMETER_LIST)
            json_object_set_new(property, "items", json_pack("{s:s}", "type", "string"));

        json_object_set_new(properties, parameter->name, property);
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required", required);
}

static bool has_kind(const json_t *value, enum parameter_kind kind)
{
    if (kind == PARAMETER_NUMBER)
        return json_is_number(value) && json_number_value(value) >= 0 &&
               json_number_value(value) < NUMBER_LIMIT;

    /* Models often give one string where a list is asked for, or integers in a list. Both are accepted. */
    if (kind != PARAMETER_LIST || !json_is_array(value))
        return json_is_string(value);
    json_each(item, value)
        if (!json_is_string(item) && !json_is_integer(item))
            return false;
    return true;
}

static int check_parameter_name(const struct model_tool *tool, const struct tool_context *context,
                                const char *name)
{
    struct suggestion suggestion = {.typed = name};
    parameter_each(parameter, tool, context) {
        if (streq(parameter->name, name))
            return 0;
        suggestion_offer(&suggestion, parameter->name);
    }

    if (suggestion.best)
        return fail("%s has no parameter '%.80s'; it has %s", tool->name, name, suggestion.best);
    return fail("%s has no parameter '%.80s'", tool->name, name);
}

static int check_arguments(const struct model_tool *tool, const struct tool_context *context,
                           const json_t *arguments)
{
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return fail("the arguments must be an object");

    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)arguments, name, value)
    {
        if (check_parameter_name(tool, context, name) < 0)
            return -1;
    }

    parameter_each(parameter, tool, context) {
        value = json_object_get(arguments, parameter->name);
        bool given = value && !json_is_null(value);
        if ((given && !has_kind(value, parameter->kind)) || (!given && parameter->required))
            return fail("%s needs '%s' to be of type %s", tool->name, parameter->name,
                        json_type_names[parameter->kind]);
    }
    return 0;
}

int toolbox_call(const struct model_tool *tool, const struct tool_context *context, const json_t *arguments,
                 struct buf *reply)
{
    int result = check_arguments(tool, context, arguments);
    if (result == 0)
        result = tool->run(context, arguments, reply);
    if (result < 0) {
        reply->size = 0;
        text_escape(reply, bytes_of(error_message()));
    }

    if (reply->size > context->reply_limit) {
        reply->size = utf8_prefix(buf_bytes(reply), context->reply_limit - strlen(CUT_NOTE)).size;
        buf_puts(reply, CUT_NOTE);
    }
    buf_text(reply); /* callers use reply->data as a C string */
    return result;
}
