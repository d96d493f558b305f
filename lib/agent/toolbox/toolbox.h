/* The tools that a language model or an MCP client can call. None of them changes the host. */
#pragma once

#include "agent/diagnosis/diagnosis.h"
#include "agent/diagnosis/host_state.h"
#include "signal/store/database.h"

#define PARAMETER_LIMIT 8

enum parameter_kind {
    PARAMETER_TEXT,
    PARAMETER_NUMBER,
    PARAMETER_LIST,  /* of text */
    PARAMETER_BUNDLE /* a bundle's name; as a first parameter it is left out if the context has just one
                        bundle */
};

struct tool_parameter {
    const char *name;
    enum parameter_kind kind;
    const char *description;
    bool required;
};

/* What a model has asked for through the tool propose_action. */
struct proposal {
    bool made;
    const struct action_spec *action; /* NULL to do nothing */
    uint32_t culprit;
    uint64_t started; /* the culprit's start time */
};

/* What the tools work on. Only reply_limit is required. A tool is offered if what it needs is here. */
struct tool_context {
    size_t reply_limit;
    const char *bundle_directory; /* as realpath() gives it */
    const char *bundle;           /* the path of a single bundle, in place of a directory */
    struct database *database;
    const struct host_state *host_state;
    const diagnoses *diagnoses;
    struct proposal *proposal; /* where propose_action stores its result */
};

enum tool_need {
    NEEDS_DIRECTORY,
    NEEDS_BUNDLE,  /* a bundle or a directory of them */
    NEEDS_SIGNALS, /* a host state or a database */
    NEEDS_HOST_STATE,
    NEEDS_DIAGNOSES,
    NEEDS_PROPOSAL,
};

struct model_tool {
    const char *name;
    enum tool_need need;
    const char *description;
    struct tool_parameter parameters[PARAMETER_LIMIT]; /* those that are unused have no name */
    /* `arguments` have been checked against `parameters`. */
    int (*run)(const struct tool_context *context, const json_t *arguments, struct buf *reply);
};

/* Ends with an entry that has no name. */
extern const struct model_tool model_tools[];

/* Returns the first tool from `tool` on that is offered in the context, or NULL. */
const struct model_tool *toolbox_next(const struct model_tool *tool, const struct tool_context *context);

#define tool_each(tool, context) \
    for (const struct model_tool *tool = toolbox_next(model_tools, context); (tool); \
         (tool) = toolbox_next((tool) + 1, context))

/* Returns NULL if no such tool is offered in the context. */
const struct model_tool *toolbox_find(const char *name, const struct tool_context *context);
/* Returns the parameters as a JSON Schema, which the caller owns. */
json_t *toolbox_schema(const struct model_tool *tool, const struct tool_context *context);
/* Checks the arguments and runs the tool. `reply` gets its answer or, on failure, the error. Either is
 * UTF-8, and is cut to reply_limit. */
int toolbox_call(const struct model_tool *tool, const struct tool_context *context, const json_t *arguments,
                 struct buf *reply);
