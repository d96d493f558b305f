/* Compares the facts of two runs. Private to this folder. */
#pragma once

#include "judge/diff/behaviour.h"
#include "judge/diff/differences.h"

struct run_facts {
    struct behaviour behaviour;
    char *gaps[CATEGORY_COUNT]; /* why facts of the category may be missing, or NULL */
};

void run_facts_of(const struct model *model, const struct run_details *details, const strings *ignored,
                  struct run_facts *facts);
void run_facts_cleanup(struct run_facts *facts);
/* `fixed_names` is the set of the temporary names that count all the same. */
void compare_facts(const struct run_facts *before, const struct run_facts *after,
                   const struct map *fixed_names, struct diff *diff);
