/* Decides at which system calls a traced thread stops, and makes the seccomp filter that stops it there. */
#pragma once

#include "collect/record/ptrace/pack_rules.h"

/* What a recording needs besides the calls that name, change or run a file, or reach a peer. */
struct stop_choice {
    bool reads;          /* read, recv and their relatives */
    bool descriptors;    /* close, dup and the like */
    bool lookups;        /* stat, access and readlink */
    bool memory;         /* every call that changes an address space */
    bool packs, replays; /* those that make no event, but that pack_rules.h has a rule for */
};

enum stop_rule {
    STOP_NEVER,
    STOP_SOMETIMES, /* depending on its arguments */
    STOP_FOR_RACES, /* always, but it makes no event; see replacements.c */
    STOP_ALWAYS,
};

/* Calls that have no rule in the table, and that the tracer must see for its own sake. */
enum call_role {
    CALL_ROLE_NONE,
    CALL_ROLE_CLONE,  /* its flags are its first argument */
    CALL_ROLE_CLONE3, /* its flags are at the start of a struct clone_args */
    CALL_ROLE_FORK,
    CALL_ROLE_VFORK,
    CALL_ROLE_MOUNTS, /* it may change a mount table, or which one the caller has */
    CALL_ROLE_PRCTL,
    CALL_ROLE_AFFINITY, /* see pairing.c */
    CALL_ROLE_PIPE,     /* its ends get their numbers before a fork parts the tables of descriptors */
};

static inline bool call_role_makes_task(enum call_role role)
{
    return role == CALL_ROLE_CLONE || role == CALL_ROLE_CLONE3 || role == CALL_ROLE_FORK ||
           role == CALL_ROLE_VFORK;
}

/* What the tracer does about one rule. */
struct call_plan {
    const struct syscall *syscall;
    enum stop_rule stop;
    enum call_role role;
    struct pack_rule pack;
};

/* Fills in a plan for each index of a rule. */
void filter_plan_calls(const struct stop_choice *choice, struct call_plan plans[RULE_COUNT]);
/* Appends the filter's instructions to `program`. */
int filter_compile(const struct call_plan plans[RULE_COUNT], struct buf *program);
/* Appends to a list the name of each enum omitted_calls that applies. */
void filter_list_omissions(const struct stop_choice *choice, struct buf *list);
