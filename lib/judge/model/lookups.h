/* What a process looked for in vain shortly before it failed. */
#pragma once

#include "judge/model/model.h"

/* The failed opens, execs and lookups of one name, in one or more directories. */
struct failed_search {
    const char *path; /* the first place where it looked; it belongs to the model */
    size_t places;
    uint64_t error;
    int64_t time; /* of the last attempt */
    /* One line, such as "app.conf (ENOENT)". It holds recorded text, so escape it to show it. */
    char *description;
};

typedef VEC(struct failed_search) failed_searches;

/*
 * Returns the last few, the latest first; none for a process that succeeded. It leaves out the searches that
 * found the file elsewhere, and those that the C library makes in every program. Unless
 * model->accesses.sees_lookups is set, the evidence may lack the calls of stat, access, readlink and chdir.
 */
failed_searches failed_searches_of(const struct model *model, const struct process *process);
void failed_searches_cleanup(failed_searches *list);

/* Whether the C library or the loader looks for this path by itself, and does as well without it. */
bool is_routine_lookup(const char *path);
