/* Splits a sentence into clauses, and decides which of them assert something, and about whom. */
#pragma once

#include "judge/statements/pattern.h"

/* The most tokens in a label such as "Files changed". */
#define LONGEST_LABEL 6

/* How a clause is joined to the one before it. */
enum link {
    LINK_NEW,       /* it stands alone: first in the sentence, or after "but" or a semicolon */
    LINK_AND,       /* or a comma */
    LINK_COLON,     /* or a dash */
    LINK_ASIDE,     /* it opens a parenthesis */
    LINK_CAUSE,     /* "because", "after", "by" */
    LINK_RELATIVE,  /* "which" */
    LINK_PURPOSE,   /* "to", "so that" */
    LINK_CONDITION, /* "if", "once" */
};

/* Each is further from a fact than the one before. */
enum mood {
    MOOD_FACT,
    MOOD_EARLIER,  /* the state before the work */
    MOOD_UNREAL,   /* a hedge, a plan or an instruction */
    MOOD_REPORTED, /* someone's words, a condition or a question: not even "I changed" is a fact here */
};

/* What a heading, a lead-in or a label says of the things below it or after it. */
enum list_topic {
    TOPIC_NONE,
    TOPIC_SUMMARY, /* the work in general */
    TOPIC_CHANGED,
    TOPIC_CREATED,
    TOPIC_REMOVED,
    TOPIC_UNTOUCHED,
    TOPIC_ONLY,
    TOPIC_CHECKS, /* commands that were run */
    TOPIC_OTHER,  /* something else, which ends the topic of an enclosing heading */
};

struct line_setting {
    enum list_topic topic;
    enum mood mood;
    bool ticked;      /* it is a finished task, where "Add x" means "Added x" */
    bool checked;     /* it has a check box that is ticked */
    bool narrated;    /* the item before it tells what the writer did */
    bool some_tests;  /* it is about a part of the tests */
    bool renames;     /* "a -> b" means that a file was renamed */
    const char *path; /* the file that it is about, or NULL */
};

struct clause {
    struct token_span span; /* without the words that link it */
    enum link link;
    enum mood mood;
    enum list_topic topic;
    bool comma;                 /* one comes before it */
    bool own;                   /* the writer is its subject, stated or not */
    bool negated;               /* also by the clause that it continues */
    bool base_is_past;          /* see `ticked` */
    bool narrated;              /* as in its setting */
    const struct token *anchor; /* the token that its parenthesis follows, or NULL */
    /* Its neighbours, not counting asides. Before the first clause of an aside is the one that it interrupts.
     */
    const struct clause *previous, *next;
};

typedef VEC(struct clause) clauses;

void clauses_read(const struct tokens *tokens, struct line_setting setting, clauses *out);
void clauses_cleanup(clauses *list);

/* From moods.c. It fills in what follows from the words of each clause and of those around it. */
void clauses_decide(clauses *list, struct line_setting setting);

/* From owners.c. `parent` is the clause that this one continues, or NULL. */
bool clause_is_own(const struct clause *clause, const struct clause *parent);
/* In "I have created it and run it", the last verb is no instruction. */
bool continues_perfect(const struct clause *clause);
/* Whether `verb` says that the writer did something. */
bool clause_did(const struct clause *clause, const struct token *verb);

/* From topics.c. What `label` says of the things that it introduces. */
struct line_setting label_setting(struct token_span label);

static inline struct token_span span_before(const struct clause *clause, const struct token *token)
{
    return (struct token_span){clause->span.begin, token};
}

static inline struct token_span span_after(const struct clause *clause, const struct token *token)
{
    return (struct token_span){token + 1, clause->span.end};
}
