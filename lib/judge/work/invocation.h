/* Reads what a test runner was told to do, from its arguments, its environment and its directory. */
#pragma once

#include "evidence/stream/event.h"
#include "judge/work/runners.h"

struct selection {
    char *word;
    enum operand_kind kind;
    bool may_be_value; /* it follows an option that the table does not know, and may belong to that */
};

/* Each word is as it was given, with the name of its variable if it came from one; or NULL. */
struct invocation {
    char *directory; /* absolute; "" if the evidence does not say */
    char *narrowing, *ignoring, *running_none;
    bool redacted;  /* an option or a variable that it reads has been */
    bool selective; /* see runner.selects */
    bool recursive; /* see runner.recurses */
    VEC(struct selection) selections;
    strings loaded; /* see runner.loads */
    strings passed; /* the words that a wrapper may pass on: those after -- and in NAME=VALUE */
};

/* The program that a command runs in effect, with its arguments: pytest for python -m pytest. */
struct bytes effective_command(const struct exec_fields *exec);
/* That as runner.command takes it. The caller frees it. */
char *command_line_of(struct bytes argv);
/* Returns the entry of `runners` for the command, or NULL. `*argv` becomes the runner with its arguments, or
 * else the effective command. */
const struct runner *runner_of_command(const struct exec_fields *exec, struct bytes *argv);

/* `argv` is the effective command of `exec`. */
void invocation_read(struct invocation *invocation, const struct runner *runner,
                     const struct exec_fields *exec, struct bytes argv);
/* Adds what the environment of `exec` tells this runner, which may be one that it started. */
void invocation_read_variables(struct invocation *invocation, const struct runner *runner,
                               const struct exec_fields *exec);
/* Adds what the words that it passed on mean to an inner runner, whose effective command is `argv`. */
void invocation_read_passed(struct invocation *invocation, const struct runner *runner, struct bytes argv);
void invocation_cleanup(struct invocation *invocation);
