/* Files that one process read while, or before, another wrote them, as when make -j lacks a dependency. */
#pragma once

#include "judge/model/model.h"

enum race_kind {
    RACE_MISSING, /* the reader did not find the file, and the writer made it later */
    RACE_STALE,   /* the reader got what the file held before the writer replaced that */
    RACE_PARTIAL, /* the reader opened the file while it was being written */
};

/* The pointers other than `description` belong to the model. */
struct race {
    enum race_kind kind;
    const char *path;
    struct path_use reader, writer;
    /* One line with the file and both commands. It holds recorded text, so escape it to show it. */
    char *description;
};

typedef VEC(struct race) races;

/* At most one for each file. Those whose reader failed come first, and otherwise they are in the order of
 * time. */
races races_find(const struct model *model);
void races_cleanup(races *list);
