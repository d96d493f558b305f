/* What the rules for changes that no verb of the writer's states share. */
#pragma once

#include "judge/statements/actions.h"

/* A list of paths, and the words of its clause on each side. */
struct site {
    const struct clause *clause;
    struct token_span before, paths, after;
    bool cited; /* the paths are in parentheses, after the thing that is in them */
};

static inline bool is_place(const struct site *site)
{
    return (site->cited || has(site->before, "<within> $")) && !is_taken(site->before);
}

/* From behaviour.c. Whether the site is said to differ from how it was. */
bool behaves_anew(const struct site *site);
/* From descriptions.c. Whether the site is described where a report describes its changes. */
bool is_described(const struct message_reader *reader, const struct site *site);
/* A report may open with the new behaviour and its file: "Retries use a backoff (`socket.ts`)." */
bool is_first_citation(const struct message_reader *reader, const struct clause *clause);
