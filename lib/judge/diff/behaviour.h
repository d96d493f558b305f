/* What a run did, said in a way that two runs of the same thing share: no pids, order or temporary names. */
#pragma once

#include "judge/model/model.h"

enum category {
    CATEGORY_COMMAND,
    CATEGORY_READ,
    CATEGORY_CHANGE,
    CATEGORY_PEER,
    CATEGORY_VERDICT,
    CATEGORY_COUNT
};

/* The value of a change whose contents are not known. */
#define UNHASHED "written, with no digest"

struct behaviour {
    struct map facts[CATEGORY_COUNT]; /* a list of values (strings), by name */
};

/* `ignored` holds patterns for paths, which start at the run's directory, and for commands and peers. */
void behaviour_of(const struct model *model, const strings *ignored, struct behaviour *behaviour);
/* The values as one text, in a fixed order. The caller frees it; NULL if there are none. */
char *behaviour_value(const struct behaviour *behaviour, enum category category, const char *name);
void behaviour_cleanup(struct behaviour *behaviour);
