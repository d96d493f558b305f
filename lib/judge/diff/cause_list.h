/* The list that the finders of causes add to. Private to this folder. */
#pragma once

#include "judge/diff/differences.h"
#include "judge/diff/inputs.h"

/* From the most likely cause to the least. */
enum cause_rank {
    RANK_PROJECT, /* a file in the run's directory changed, appeared or vanished */
    RANK_LOOKUP,  /* another file appeared, vanished or was found elsewhere */
    RANK_VARIABLE,
    RANK_SYSTEM,   /* a program, a library or another file changed */
    RANK_STATE,    /* a file that the run itself goes on to write differs */
    RANK_PROBABLE, /* a file in the run's directory may have changed */
    RANK_POSSIBLE,
};

struct cause {
    const char *category;
    char *name, *values[RUN_COUNT];
    enum cause_rank rank;
    bool fed_failure; /* a process that depended on it failed */
    int64_t time;     /* from the start of the run to its first use */
};

struct cause_list {
    const struct run_inputs *runs[RUN_COUNT];
    const struct diff_options *options;
    bool has_effects;

    VEC(struct cause) causes; /* it owns their strings */
    size_t uncompared;        /* files that both runs read, and of which the evidence says too little */
    const char *uncompared_example;
    bool uncompared_variables;
};

static inline size_t other_run(size_t run)
{
    return run == BEFORE ? AFTER : BEFORE;
}

/* changed_files.c */
void find_changed_files(struct cause_list *list);
/* Whether the evidence shows that two files have the same contents. */
bool contents_are_same(const struct run_input *a, const struct run_input *b);

/* changed_lookups.c */
void find_changed_lookups(struct cause_list *list);

/* changed_variables.c */
void find_changed_variables(struct cause_list *list);
