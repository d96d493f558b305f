/* A loop's results directory. It holds the claims and every result, so that a killed loop can be resumed. */
#pragma once

#include <jansson.h>

#include "judge/claims/load.h"

struct results_dir {
    char *directory; /* without links */
    int lock;        /* the directory, open and locked */
    json_t *results; /* an array, in order */
    strings code;    /* the files that the generator has written */
};

/* Makes the directory if need be, locks it and reads the results. */
int results_dir_open(struct results_dir *results_dir, const char *directory);
/*
 * Saves the claims on the first run. Later runs get the saved ones in `set`, and `*changed` if theirs differ.
 */
int results_dir_pin_claims(struct results_dir *results_dir, struct claim_set *set, bool *changed);
/*
 * Saves the next iteration's prompt unless it is there already. `*began` is the time when it was first saved.
 */
int results_dir_begin(struct results_dir *results_dir, struct bytes prompt, int64_t *began);
/* A step cannot write to the directory, but it can rename one above it. This fails if one has. */
int results_dir_check_unmoved(const struct results_dir *results_dir);
/* The path of the next iteration's file with this suffix. The caller frees it. */
char *results_dir_path(const struct results_dir *results_dir, const char *digest, const char *suffix);
/* Saves the result of the next iteration, which completes it, and the list `code`. */
int results_dir_add(struct results_dir *results_dir, const char *digest, json_t *result);
void results_dir_cleanup(struct results_dir *results_dir);
