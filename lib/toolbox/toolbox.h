/* The tools that a model can call, each with its parameters and one function. All of them only read. */
#pragma once

#include "base/json.h"

#define PARAMETER_LIMIT 8

struct parameter {
    const char *name;
    enum {
        PARAMETER_TEXT,
        PARAMETER_NUMBER,
        PARAMETER_LIST /* of text */
    } kind;
    const char *description;
    bool required;
};

/* What the tools work on. */
struct workbench {
    const char *bundles; /* a directory, without links */
    size_t reply_limit;
};

struct model_tool {
    const char *name, *description;
    struct parameter parameters[PARAMETER_LIMIT];
    int (*run)(const struct workbench *bench, const json_t *arguments, struct buf *reply);
};

/* Ends with an entry that has no name. */
extern const struct model_tool model_tools[];

const struct model_tool *toolbox_find(const char *name);
/* The parameters as a JSON Schema, which the caller owns. */
json_t *toolbox_schema(const struct model_tool *tool);
/* Checks the arguments and runs it. The reply is UTF-8 within the limit; on failure it is the error. */
int toolbox_call(const struct model_tool *tool, const struct workbench *bench, const json_t *arguments,
                 struct buf *reply);

/* bundles.c */
int tool_list_bundles(const struct workbench *bench, const json_t *arguments, struct buf *reply);
int tool_summary(const struct workbench *bench, const json_t *arguments, struct buf *reply);
int tool_query(const struct workbench *bench, const json_t *arguments, struct buf *reply);
int tool_verify(const struct workbench *bench, const json_t *arguments, struct buf *reply);
int tool_diff(const struct workbench *bench, const json_t *arguments, struct buf *reply);
