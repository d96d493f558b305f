/* A run as work on a project: its test runs, its builds and its edits. The top of work.c defines these. */
#pragma once

#include "evidence/file_role.h"
#include "judge/model/model.h"
#include "judge/work/counts.h"
#include "judge/work/invocation.h"
#include "judge/work/tools.h"

struct test_run {
    const struct runner *runner;
    const struct event *exec;
    struct bytes argv; /* the runner and its arguments */
    const struct process *process;
    char *program; /* the absolute path of a test program, or NULL */
    bool wraps;

    struct test_run *outer; /* the run that wraps it, or NULL */
    VEC(struct test_run *) inner;
    VEC(const struct process *) processes; /* its own, and not those of inner runs */

    struct invocation invocation;
    struct test_counts counts;    /* with those of its inner runs */
    VEC(uint64_t) partial_counts; /* how many passed in each of its parts that said so */
    bool ran_project_code;        /* it started a program of the project, or left a report of tests */
    bool output_missed;           /* what it printed is not known in full */
};

typedef VEC(const struct test_run *) test_runs;

/* What a command is, or is a part of. */
struct command_use {
    const struct command *command;
    unsigned own;                /* enum tool_use */
    bool generates;              /* it is a tool or a test run, or was started by one */
    const struct command *build; /* the outermost build that it belongs to, or NULL */
    struct test_run *run;        /* the innermost test run, or NULL */
    int64_t first_compiler;      /* when it first started a compiler, or 0 */
};

struct project_edit {
    const struct event *event;
    const char *path, *relative;
    enum edit_kind kind;
    enum file_role role;
    const struct file_version *version; /* the final one, or NULL */
    int64_t changed_at;
    const struct file_version *twin; /* an earlier version with the same contents, or NULL; see edits.c */
    int64_t twin_until;              /* when the next version began */
    bool by_product;                 /* a tool or a test created it */
    bool by_others; /* no recorded process changed it, although none could have done so unseen */
};

struct project_work {
    const struct model *model;
    const char *top;
    VEC(struct test_run *) runs; /* in the order in which they began */
    VEC(struct project_edit) edits;
    VEC(const struct project_edit *) twinned; /* those of the edits that have a twin */
    int64_t last_edited_at;                   /* the latest `changed_at` of an edit that is no by-product */

    struct command_use *uses; /* in the order of commands.all */
    struct map use_by_exec;   /* by the address of the exec event */
    struct map edit_by_path;
    struct map rewritten; /* a set of the files that were written to and have the same contents as before */
};

/* The model must have a checkout. */
struct project_work *project_work_new(const struct model *model);
void project_work_free(struct project_work *work);
DEFINE_CLEANUP(project_work)

/* Never NULL, even for an `exec` that is. */
const struct command_use *work_use(const struct project_work *work, const struct event *exec);
/* Returns NULL if the file at this absolute path is as it was. */
const struct project_edit *work_edit(const struct project_work *work, const char *path);
/* The path relative to the project's top, or NULL if it is outside. */
const char *work_relative(const struct project_work *work, const char *path);
/* When a recorded process last changed the path, or 0. */
int64_t work_changed_at(const struct project_work *work, const char *path);
/* Whether the run wrote this version, and not through a tool or a test. `version` may be NULL. */
bool work_is_handwritten(const struct project_work *work, const struct file_version *version);
/* Whether this reader is a driver such as go that made the file a part of its build. */
bool work_driver_took(const struct project_work *work, const struct version_use *reader);
/* Whether the command is that of the test run, or descends from it. */
bool work_is_within(const struct project_work *work, const struct event *exec, const struct test_run *run);

/* Whether it is one of the changes that the command answers for. */
static inline bool edit_is_own(const struct project_edit *edit)
{
    return !edit->by_product && !edit->by_others;
}

static inline int64_t test_run_began(const struct test_run *run)
{
    return run->exec->time;
}
