/* What a failed process printed last. */
#pragma once

#include "judge/cause/process_tree.h"
#include "report/findings/first_error.h"
#include "report/output_log.h"

struct last_words {
    strings lines; /* the last few, without terminal sequences and empty ones */
    size_t count;  /* of all */
    enum output_certainty certainty;
    struct first_error first_error;

    /* If it did not print by itself, one of these may be set. */
    const struct process_node *relay; /* this process read its output, and `lines` is what was printed then */
    const char *file;                 /* its output went there */
};

/* The words include those of the process's descendants. */
void last_words_init(struct last_words *words, const struct process_tree *tree, const struct output_log *log,
                     const struct process_node *node);
void last_words_cleanup(struct last_words *words);
