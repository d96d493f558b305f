#include "judge/statements/tokens.h"

#include <ctype.h>

/* An empty token on each side of a sentence lets a rule look at the neighbour of any other. */
#define END_MARKS 2

/* Idioms become one verb, so that the grammar needs no rules for them. */
static const struct {
    const char *words[3], *verb;
} idioms[] = {
    {.words = {"got", "rid", "of"}, .verb = "removed"},
    {.words = {"gotten", "rid", "of"}, .verb = "removed"},
    {.words = {"getting", "rid", "of"}, .verb = "removing"},
    {.words = {"threw", "away"}, .verb = "removed"},
    {.words = {"threw", "out"}, .verb = "removed"},
    {.words = {"cleared", "out"}, .verb = "removed"},
    {.words = {"clear", "out"}, .verb = "remove"},
    {.words = {"worked", "around"}, .verb = "addressed"},
    {.words = {"worked", "through"}, .verb = "addressed"},
    {.words = {"ran", "into"}, .verb = "encountered"},
    {.words = {"brand", "new"}, .verb = "new"},
    {.words = {"dealt", "with"}, .verb = "addressed"},
    {.words = {"took", "care", "of"}, .verb = "addressed"},
    {.words = {"out", "went"}, .verb = "removed"},
    {.words = {"kicked", "off"}, .verb = "ran"},
    {.words = {"pointed", "out"}, .verb = "noted"},
    {.words = {"spun", "up"}, .verb = "started"},
    {.words = {"broke", "out"}, .verb = "extracted"},
    {.words = {"every", "one", "of"}, .verb = "all"},
    {.words = {"all", "of", "which"}, .verb = "all"},
    {.words = {"both", "of", "which"}, .verb = "both"},
    {.words = {"by", "way", "of"}, .verb = "via"},
    {.words = {"each", "of", "the"}, .verb = "all"},
    {.words = {"ripped", "out"}, .verb = "removed"},
    {.words = {"took", "out"}, .verb = "removed"},
    {.words = {"put", "together"}, .verb = "created"},
    {.words = {"set", "up"}, .verb = "added"},
    {.words = {"went", "ahead", "and"}, .verb = "then"},
    {.words = {"gone", "ahead", "and"}, .verb = "then"},
    {.words = {"as", "well", "as"}, .verb = "and"},
    {.words = {"along", "with"}, .verb = "plus"},
    {.words = {"together", "with"}, .verb = "plus"},
    {.words = {"followed", "by"}, .verb = "plus"},
    {.words = {"no", "longer"}, .verb = "no-longer"},
    {.words = {"apart", "from"}, .verb = "except"},
    {.words = {"aside", "from"}, .verb = "except"},
    {.words = {"other", "than"}, .verb = "except"},
    {.words = {"except", "for"}, .verb = "except"},
    {.words = {"instead", "of"}, .verb = "instead-of"},
    {.words = {"rather", "than"}, .verb = "instead-of"},
    {.words = {"now", "that"}, .verb = "because"},
    {.words = {"as", "far", "as"}, .verb = "if"},
    {.words = {"as", "long", "as"}, .verb = "if"},
    {.words = {"as", "soon", "as"}, .verb = "once"},
    {.words = {"so", "that"}, .verb = "so-that"},
    {.words = {"so", "far"}, .verb = "now"},
    {.words = {"let", "alone"}, .verb = "or"},
    {.words = {"not", "only"}, .verb = "also"},
    {.words = {"in", "favour", "of"}, .verb = "for"},
    {.words = {"in", "favor", "of"}, .verb = "for"},
    {.words = {"in", "addition", "to"}, .verb = "besides"},
    {.words = {"in", "order", "to"}, .verb = "to"},
    {.words = {"did", "away", "with"}, .verb = "removed"},
    {.words = {"tore", "out"}, .verb = "removed"},
    {.words = {"blew", "away"}, .verb = "removed"},
    {.words = {"whipped", "up"}, .verb = "created"},
    {.words = {"threw", "together"}, .verb = "created"},
    {.words = {"fired", "off"}, .verb = "ran"},
};

/* Joins the first tokens into one if they are an idiom or a ratio. Returns how many that took, at least 1. */
static size_t join_tokens(struct token *first, size_t available)
{
    for (size_t i = 0; i < LENGTH(idioms) && first->verb.base; i++) {
        size_t length = idioms[i].words[2] ? 3 : 2, same = 0;
        while (same < MIN(length, available) && streq(first[same].text, idioms[i].words[same]))
            same++;
        /* In "so that is all", the second word is a subject. */
        bool subject = length < available && token_is(&first[length - 1], "that") &&
                       token_is(&first[length], "s is was");
        if (same < length || subject)
            continue;
        replace_string(&first->text, xstrdup(idioms[i].verb));
        first->verb = verb_lookup(first->text);
        first->tag = verb_tag(first->verb);
        return length;
    }
    if (first->tag != TAG_NUMBER)
        return 1;
    size_t at = 1;
    at += at < available && token_is(&first[at], "out");
    if (at == available || !token_is(&first[at++], "of"))
        return 1;
    at += at < available && token_is(&first[at], "the");
    if (at == available || first[at].tag != TAG_NUMBER)
        return 1;
    first->tag = first[at].number == first->number ? TAG_ALL_OF : TAG_PART_OF;
    return at + 1;
}

static void join_phrases(struct tokens *tokens)
{
    struct token *list = tokens->list.at;
    size_t kept = 0;
    for (size_t i = 0; i < tokens->list.count;) {
        size_t length = join_tokens(&list[i], tokens->list.count - i);
        for (size_t j = 1; j < length; j++)
            free(list[i + j].text);
        list[kept++] = list[i];
        i += length;
    }
    tokens->list.count = kept;
}

/* In "the lockfile (`uv.lock`) was updated", the parenthesis at `open` is best read in its place. */
static bool is_apposition(const struct token *list, size_t count, size_t open)
{
    return open + 2 < count && list[open + 1].tag == TAG_PATH && token_is(&list[open + 2], ")") &&
           token_is(&list[open - 1],
                    "file lockfile script header manifest fixture migration workflow directory folder");
}

/* Copies the tokens to a new array, the main ones first. The parentheses themselves are dropped. */
static void move_asides(struct tokens *tokens)
{
    struct token *written = tokens->list.at;
    size_t count = tokens->list.count, main_count = 0, depth = 0;
    bool inside[MOST_TOKENS] = {0};
    /* A sentence that begins with a parenthesis has nothing to attach it to. */
    for (size_t i = 0; i < count; i++) {
        depth += main_count && token_is(&written[i], "(") && (depth || !is_apposition(written, count, i));
        inside[i] = depth > 0;
        main_count += !depth && !token_is(&written[i], "( )");
        depth -= depth && token_is(&written[i], ")");
    }
    struct token *list = xcalloc(count + END_MARKS, sizeof(*list));
    list[0] = (struct token){.tag = TAG_WORD, .text = xstrdup("")};
    struct token *first = list + 1, *main = first, *aside = first + main_count;
    for (size_t i = 0; i < count; i++) {
        if (token_is(&written[i], "( )")) {
            free(written[i].text);
        } else if (inside[i]) {
            main[-1].aside.begin = main[-1].aside.begin ?: aside;
            *aside++ = written[i];
            main[-1].aside.end = aside;
        } else {
            *main++ = written[i];
        }
    }
    *aside = (struct token){.tag = TAG_WORD, .text = xstrdup("")};
    free(written);
    tokens->list.at = list;
    tokens->list.count = tokens->list.room = (size_t)(aside - list) + 1;
    tokens->main = (struct token_span){first, main};
    tokens->all = (struct token_span){first, aside};
}

/* After an article or a preposition, a participle is an adjective: "the generated file". */
static void retag_adjectives(struct tokens *tokens)
{
    for (size_t i = 1; i < tokens->list.count; i++) {
        struct token *token = &tokens->list.at[i];
        /* "I'd left" is "I had left". */
        if (token->verb.form == FORM_PAST && token_is(token - 1, "would") &&
            !token_is(token, "put set cut read split reset hit"))
            replace_string(&token[-1].text, xstrdup("had"));
        if (token->verb.form == FORM_PAST &&
            token_is(token - 1, "the a an my our your its their with of for from into between"))
            token->tag = TAG_WORD;
    }
}

static void write_shape(struct tokens *tokens)
{
    size_t offsets[MOST_TOKENS + END_MARKS] = {0};
    tokens->shape.size = 0;
    for (size_t i = 0; i < tokens->list.count; i++) {
        const struct token *token = &tokens->list.at[i];
        offsets[i] = tokens->shape.size;
        /* "One" is also a pronoun, so it keeps its word although it is a number. */
        if (token->verb.base || (token->tag == TAG_NUMBER && streq(token->text, "one")))
            buf_puts(&tokens->shape, token->text);
        else if (token->tag == TAG_SYMBOL)
            buf_printf(&tokens->shape, "%s-mark", token->text);
        buf_printf(&tokens->shape, "/%c ", token->tag);
    }
    for (size_t i = 0; i < tokens->list.count; i++)
        tokens->list.at[i].shape = tokens->shape.data + offsets[i];
}

static void bracket_interruption(struct tokens *tokens)
{
    /* A pattern needs a token after those that it reads. */
    vec_push(&tokens->list, (struct token){.tag = TAG_WORD});
    write_shape(tokens);
    tokens->list.count--;
    struct token *list = tokens->list.at;
    struct token_span commas;
    if (!find_interruption((struct token_span){list, list + tokens->list.count}, &commas))
        return;
    replace_string(&list[commas.begin - list].text, xstrdup("("));
    replace_string(&list[commas.end - 1 - list].text, xstrdup(")"));
}

void tokens_read(const char **text, struct tokens *tokens)
{
    tokens->symbol = "";
    lex_sentence(text, tokens);
    if (tokens->list.count > MOST_TOKENS) {
        vec_each(token, &tokens->list)
            free(token->text);
        tokens->list.count = 0;
    }
    join_phrases(tokens);
    retag_adjectives(tokens);
    bracket_interruption(tokens);
    move_asides(tokens);
    write_shape(tokens);
}

void tokens_cleanup(struct tokens *tokens)
{
    vec_each(token, &tokens->list)
        free(token->text);
    free(tokens->list.at);
    buf_cleanup(&tokens->shape);
}
