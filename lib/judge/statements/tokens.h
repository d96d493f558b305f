/* Splits a line of prose into sentences, and those into tokens. */
#pragma once

#include "judge/statements/names.h"
#include "judge/statements/verbs.h"

/* A longer sentence is not analysed. That bounds what any pattern can cost. */
#define MOST_TOKENS 160

/* The values are the letters that stand for them in the shape of a sentence; see pattern.h. */
enum tag {
    TAG_WORD = 'w', /* or punctuation */
    TAG_PATH = 'P',
    TAG_COMMAND = 'C',
    TAG_TEST = 'T',    /* the name of a test */
    TAG_CODE = 'X',    /* any other code span or identifier */
    TAG_QUOTE = 'Q',   /* all of a quotation */
    TAG_HASH = 'H',    /* of a commit */
    TAG_NUMBER = 'N',  /* not 0 */
    TAG_ALL_OF = 'A',  /* "42/42" */
    TAG_PART_OF = 'F', /* "40 of 42" */
    TAG_SYMBOL = 'S',  /* an emoji; its word says what it means */
    TAG_EDITED = 'e',  /* the past of a verb that changes a file */
    TAG_PAST = 'd',    /* the past of any other verb */
    TAG_GERUND = 'g',
    TAG_BASE = 'b',
    TAG_PRESENT = 's',
};

/* The tokens from `begin` up to `end`. The tokens just outside them can be read as well. */
struct token_span {
    const struct token *begin, *end;
};

#define span_each(item, span) for (const struct token *item = (span).begin; (item) < (span).end; (item)++)

struct token {
    enum tag tag;
    char *text; /* a word in lower case, or anything else as it was written */
    struct verb verb;
    int64_t number;
    bool marked;             /* it was set as code */
    struct token_span aside; /* what follows it in parentheses */
    const char *shape;       /* its place in the shape of the sentence */
};

/* Asides are moved out of the way, so that "the suite (42 tests) passes" reads "the suite passes". */
struct tokens {
    VEC(struct token) list; /* the main tokens and the asides, between two that only mark the ends */
    struct token_span main, all;
    struct buf shape;
    struct bytes source;
    const char *symbol; /* the meaning of an emoji before the first word, or "" */
    bool question;
};

/* Reads one sentence from `*text`, which is valid UTF-8, and moves past it. */
void tokens_read(const char **text, struct tokens *tokens);
void tokens_cleanup(struct tokens *tokens);

static inline bool token_is(const struct token *token, const char *words)
{
    return token->verb.base && word_listed(words, bytes_of(token->text));
}

static inline bool span_empty(struct token_span span)
{
    return span.begin == span.end;
}

/* What lexer.c gives tokens.c. It appends the tokens of one sentence in the order in which they are written.
 */
void lex_sentence(const char **text, struct tokens *tokens);
enum tag verb_tag(struct verb verb);
/* From interruptions.c. `commas` begins and ends with one. */
bool find_interruption(struct token_span sentence, struct token_span *commas);
