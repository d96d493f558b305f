/*
 * What a run did, as facts that another run of the same thing would share. A fact has a category, a name
 * (such as a command or a path) and one value for each time that it occurred (such as an exit status or a
 * digest).
 *
 * A name or a value may also have a loose form, without the run's times, pids and the like. That could hide a
 * difference or invent one, so it is used only where the exact forms do not agree.
 */
#pragma once

#include "judge/diff/details.h"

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

struct fact_value {
    char *exact;
    char *loose;       /* NULL if it is the same */
    const char *names; /* the plain temporary names among a command's arguments, as find_names() lists them */
    struct fact_value *next;
};

struct fact {
    const char *name;
    char *loose_name; /* NULL if it is the same */
    bool bookkeeping; /* it is about a path that is_bookkeeping(), or a command of that kind */
    struct fact_value *values;
    int64_t began, ended; /* for a command or a change, when it first did */
};

typedef VEC(const struct fact *) fact_list;

struct behaviour {
    struct map facts[CATEGORY_COUNT]; /* struct fact, by name */
    struct arena arena;               /* has the facts and their strings */
};

/* `ignored` holds patterns for paths, which start at the run's directory, and for commands and peers. */
void behaviour_of(const struct model *model, const struct run_details *details, const strings *ignored,
                  struct behaviour *behaviour);
/* Returns the values of the facts as one text, in a fixed order, or NULL if there are none. The caller frees
 * it. */
char *facts_value(const fact_list *facts, bool loose);
/* The same for the exact values, each with those of its temporary names that are in `names`. */
char *facts_value_with_names(const fact_list *facts, const struct map *names);
void behaviour_cleanup(struct behaviour *behaviour);

/* Whether the run read a file that was there before it. */
bool was_read_as_input(const struct path_node *node);
/* If the path is Python's compiled copy of a source file, returns the source's path, to be freed; or NULL. */
char *source_of_compiled(const char *path);
