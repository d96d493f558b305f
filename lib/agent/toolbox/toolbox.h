/* The tools that a model can call, each with its parameters and one function. None changes anything. */
#pragma once

#include "agent/diagnosis/diagnosis.h"
#include "agent/diagnosis/host_state.h"
#include "signal/store/database.h"

#define PARAMETER_LIMIT 8

struct parameter {
    const char *name;
    enum {
        PARAMETER_TEXT,
        PARAMETER_NUMBER,
        PARAMETER_LIST,  /* of text */
        PARAMETER_BUNDLE /* text, and left out where there is only one */
    } kind;
    const char *description;
    bool required;
};

struct proposal {
    bool made;
    const struct action *action; /* NULL to do nothing */
    uint32_t culprit;
    uint64_t started;
};

/* What the tools work on. Only the limit must be there, and a tool is offered if what it needs is. */
struct tool_context {
    const char *bundles; /* a directory, without links */
    size_t reply_limit;
    const char *bundle; /* or just one */
    struct database *database;
    const struct scene *scene;
    const diagnoses *diagnoses;
    struct proposal *proposal;
};

enum need {
    NEEDS_DIRECTORY,
    NEEDS_BUNDLE,
    NEEDS_SIGNALS, /* a scene or a database */
    NEEDS_SCENE,
    NEEDS_DIAGNOSES,
    NEEDS_PROPOSAL,
};

struct model_tool {
    const char *name;
    enum need need;
    const char *description;
    struct parameter parameters[PARAMETER_LIMIT];
    int (*run)(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
};

/* Ends with an entry that has no name. */
extern const struct model_tool model_tools[];

/* The first tool from `tool` on that the bench can serve, or NULL. */
const struct model_tool *toolbox_next(const struct model_tool *tool, const struct tool_context *bench);

#define tool_each(tool, bench) \
    for (const struct model_tool *tool = model_tools; ((tool) = toolbox_next(tool, bench)); (tool)++)

const struct model_tool *toolbox_find(const char *name, const struct tool_context *bench);
/* The parameters as a JSON Schema, which the caller owns. */
json_t *toolbox_schema(const struct model_tool *tool, const struct tool_context *bench);
/* Checks the arguments and runs it. The reply is UTF-8 within the limit; on failure it is the error. */
int toolbox_call(const struct model_tool *tool, const struct tool_context *bench, const json_t *arguments,
                 struct buf *reply);

/* bundles.c */
int tool_list_bundles(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_summary(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_query(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_verify(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_diff(const struct tool_context *bench, const json_t *arguments, struct buf *reply);

/* hosts.c */
int tool_current_signals(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_compare_baseline(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_signal_history(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_top_processes(const struct tool_context *bench, const json_t *arguments, struct buf *reply);

/* remedies.c */
int tool_simulate(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
int tool_propose_action(const struct tool_context *bench, const json_t *arguments, struct buf *reply);
