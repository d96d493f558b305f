/* CPU time by function, library and kind of work. */
#pragma once

#include "judge/model/late_names.h"

enum work {
    WORK_COMPRESSION,
    WORK_CRYPTOGRAPHY,
    WORK_HASHING,
    WORK_KERNEL,
    WORK_OTHER,
    WORK_COUNT
};

/* The samples of one function or library. */
struct cost {
    const char *name, *library;
    uint64_t self;        /* samples in which it is the innermost frame, not counting helpers */
    uint64_t total;       /* samples in which it is any frame */
    uint64_t last_sample; /* the last stack that was added to `total`, so that recursion counts once */
    bool in_script;       /* it is a function or a file of Python, or of code that a JIT compiler made */
    enum work work;       /* WORK_OTHER if its name says nothing */
};

typedef VEC(const struct cost *) costs;

struct samples {
    uint64_t count, by_work[WORK_COUNT];
    int64_t period;
    struct map functions; /* struct cost, by name and library */
    struct map libraries; /* struct cost, by name */
    bool keep_stacks;
    /* With `keep_stacks`, a count for each stack. The key is a list: the command, and then each function and
     * its library, outermost first. The helpers of an interpreter are left out. */
    struct map stacks;
    VEC(struct event *)
    notes; /* the first `unnamed` events, which say why functions of scripts are missing */
    struct late_names late_names;
    uint64_t stacks_counted;
    struct buf key; /* scratch space */
};

void samples_observe(struct samples *samples, const struct event *event);
/* The entries of `functions` or `libraries` that have samples of their own, costliest first. The caller frees
 * `at`. */
costs samples_ranked(const struct map *table);
const char *work_name(enum work work);
/* One of `notes` as a line for people, not yet escaped. The caller frees it. */
char *samples_note_text(const struct event *note);
void samples_cleanup(struct samples *samples);
