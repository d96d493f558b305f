/*
 * What a run did, as facts that another run of the same thing would share. A fact has a category, a name
 * (such as a command or a path) and one value for each time that it occurred (such as an exit status or a
 * digest).
 */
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

/* The value of a change begins with this if the contents are not known. */
#define VALUE_UNHASHED "written, with no digest"
/* The value of a command whose exit was not seen. */
#define VALUE_STILL_RUNNING "still running"

struct behaviour {
    struct map facts[CATEGORY_COUNT]; /* a list of values (strings), by name */
};

/* `ignored` holds patterns for paths, which start at the run's directory, and for commands and peers. */
void behaviour_of(const struct model *model, const strings *ignored, struct behaviour *behaviour);
/* Returns the values of a fact as one text, in a fixed order, or NULL if there is no such fact. The caller
 * frees it. */
char *behaviour_value(const struct behaviour *behaviour, enum category category, const char *name);
void behaviour_cleanup(struct behaviour *behaviour);
