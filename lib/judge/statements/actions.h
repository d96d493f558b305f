/* What the rules for verbs that change files share. */
#pragma once

#include "judge/statements/reader.h"

/* How a path is related to the verb. */
enum role {
    ROLE_NONE,
    ROLE_OBJECT,
    ROLE_PLACE,  /* "in" */
    ROLE_TARGET, /* "to", "into" */
    ROLE_SOURCE, /* "from" */
    ROLE_MEANS,  /* "with" */
};

struct file_action {
    const struct clause *clause;
    const struct token *verb;
    enum verb_class class;
    const struct token *object; /* the last path that was its object, or NULL */
    struct token_span thing;    /* the words between the verb and the first path */
};

/* A path in the clause of an action. */
struct mention {
    const struct token *path;
    enum role role;
    bool is_new;
    struct token_span rest; /* the words after it, or after the verb if it is the subject of a passive */
};

/* From roles.c. `gap` is the words before a path, back to the verb or to another path. */
enum role role_after(struct token_span gap);
bool is_taken(struct token_span gap);
bool is_called_new(struct token_span gap, const struct token *path);
void read_mention(struct message_reader *reader, struct file_action *action, struct mention mention);
/* Adds that the path was created, or else changed. That a directory was changed says too little to check. */
void add_change(struct message_reader *reader, const char *path, bool is_new);

/* From references.c. It finds the file of an action when that is named outside its clause. */
void read_references(struct message_reader *reader, const struct file_action *action);
/* `cited` is a parenthesis or a list that follows the words `thing`. */
void read_cited(struct message_reader *reader, const struct file_action *action, struct token_span thing,
                struct token_span cited);

/* From pronouns.c. It returns true if the action removed the files that an earlier one started from. */
bool read_pronouns(struct message_reader *reader, const struct file_action *action);

static inline bool action_is(const struct file_action *action, const char *bases)
{
    return word_listed(bases, bytes_of(action->verb->verb.base));
}
