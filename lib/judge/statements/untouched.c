/* "I left tests/ alone" and "a.py is unchanged". */
#include "judge/statements/reader.h"

static bool find_untouched(const struct clause *clause, struct token_span *object)
{
    struct token_span words = clause->span;
    if (clause->own &&
        find(words,
             "^ (i|we|<the-work>)? <adverb>* ((did|have|does) <adverb>* not|never|have never) <adverb>* "
             "((need|have) to|end up)? (<change>|<changed>|go near|(make|made) any <changes> (to|in)) "
             "((anything|any files|any file) <in>)? [_*?] "
             "(at all|after all|yet|itself|either|in any way|here)? $ | "
             "^ i? <did> left [<paths>] (be|out of (this|the) (change|diff|patch|pr)) $ | "
             "^ i (did|have) not _{1,4} or (<change>|<changed>) [<paths>] $ | "
             "^ (i|we)? <did> (left|kept|leaving) [_+?] (completely|entirely|exactly)? <unchanged> | "
             "^ (i|we)? <did> (avoided <change>|(made sure|was careful|took care) not to <change>|"
             "stayed (out of|away from)|kept my hands off) [<paths>] $ | ^ (i|we)? <did> (made no "
             "<changes> (to|in|under)|<changed> (nothing <in>|neither)) [_+]",
             object))
        return true;
    return find(words,
                "^ ((there (are|were|is|was))? no (<changes>|diff) (were|was)? (made|needed|necessary|"
                "required)? (to|in|under)) [_+?] ((were|was)? (made|needed|necessary|required))? $ | "
                "^ (nothing|no (file|files)) (<be>|has|have)* <changed> <in> [<paths>] $ | "
                "^ (nothing|no <noun-word>? (file|files|code)|"
                "none of the <noun-word>? (files|code|tests)) <in> [_+?] (<be>|has|have|needed to|"
                "had to)* (<changed>|change) (or "
                "<changed>)? $ | ^ (neither|no|none of) [_+?] (<be>|has|have)* <changed> $ | "
                "^ (there was)? no need to <change> [<paths>] $ | "
                "^ (nowhere <in>|at no point) (did i <change>)? [<paths>] (did i <change> anything)? $ | "
                "(without (my|having to)? (touching|modifying|changing|editing|<change>)|"
                "leaving (?= _+ <unchanged>)) ((anything|any files?|a single? line) "
                "(<in>|of))? [<paths>|the tests] | ^ [_+?] itself? <left-alone>",
                object);
}

/*
 * The subject of a clause that has none. It is that of the clause before, or is cut off from its verb: "a.py,
 * which I suspected, is unchanged".
 */
static struct token_span carried_subject(const struct clause *clause)
{
    struct token_span subject = {0};
    const struct clause *at = clause->previous;
    if (at && at->comma && clause->comma && at->previous &&
        (at->link == LINK_RELATIVE || has(at->span, "^ (<preposition>|despite)")))
        at = at->previous;
    if (at && clause->link == LINK_AND && !has(at->span, "EDITED"))
        find(at->span, "^ [<paths>] ($|<adverb>* <finite> (?! _* PATH))", &subject);
    return subject;
}

/* "a.json, which I did not regenerate", "a.rs, a file I have not touched". */
static bool is_relative(const struct clause *clause, struct token_span *object)
{
    if (find(clause->span, "[PATH] , a file that? i <adverb>* (did|have) not (<change>|<changed>) $", object))
        return true;
    return clause->previous && !clause->anchor &&
           (clause->link == LINK_RELATIVE || has(clause->span, "^ a file")) &&
           has(clause->span, "^ (is|was|remains) (unchanged|untouched|unmodified) $ | "
                             "^ (a file that?)? i <adverb>* (did|have) <adverb>* not "
                             "(<change>|<changed>|regenerate|regenerated) $") &&
           find(clause->previous->span, "[PATH] $", object);
}

static void add_untouched(struct message_reader *reader, const struct clause *clause,
                          struct token_span object)
{
    bool referred = has(object, "^ (that file|this file|the file)$") ||
                    (has(object, "^ it $") &&
                     (reader->path_sentence == reader->sentence ||
                      (clause->own && (!clause->previous || has(clause->previous->span, "^ it"))))) ||
                    (span_empty(object) && clause->link == LINK_RELATIVE && clause->previous &&
                     has(clause->previous->span, "PATH $"));
    if (clause->anchor && clause->anchor->tag == TAG_PATH && (referred || span_empty(object)))
        reader_add_path(reader, STATEMENT_UNTOUCHED, clause->anchor->text);
    else if (referred && reader->last_path && reader_is_recent(reader, reader->path_sentence))
        reader_add_path(reader, STATEMENT_UNTOUCHED, reader->last_path);
    read_counted(reader, object, STATEMENT_UNTOUCHED);
    if (has(object,
            "^ (any of|any)? (the|your)? existing? (tests|test files|test file|test suite|test code|test) "
            "($|or|and|themselves)"))
        reader_add(reader, STATEMENT_UNTOUCHED);
    /* "With --dry-run, a.db is left untouched" tells what the program does. */
    if (has(object, "PRESENT PATH") ||
        (clause->previous && has(clause->previous->span, "^ (with|on|by default|in (dry-run|that|this))") &&
         has(clause->span, "is|are|stays|remains")))
        return;
    /* "The API of a.py is unchanged" is about a part of the file. */
    struct token_span kept;
    if (find(object, "^ [_+?] ,? (only|just|or (BASE|PAST) (<determiner>|<name>|it|anything))", &kept))
        object = kept;
    /* "The other backends (a.go, b.go) were not modified." */
    if (!span_empty(object) && has(object.end[-1].aside, "^ <paths> $") &&
        has(object, "(backends|crates|files|modules|packages|directories|headers|scripts) $"))
        object = object.end[-1].aside;
    if (!has(object, "^ (((everything|anything|(the|any|all|(?= production|generated|"
                     "vendored)) <noun-word>? (files|code|frontend|backend|tests|fixtures|data|sources|"
                     "headers|migrations|docs|snapshots)) <in>|"
                     "the contents of)? <determiner>? <noun-word>{1,4}+ ($|<conjunction>))++ $"))
        return;
    span_each(path, object)
        if (path->tag == TAG_PATH && (path + 1 == object.end || has((struct token_span){path + 1, object.end},
                                                                    "^ (<file>|<conjunction>)")))
            reader_add_path(reader, STATEMENT_UNTOUCHED, path->text);
}

bool read_untouched(struct message_reader *reader, const struct clause *clause)
{
    struct token_span object;
    bool unverified =
        clause->mood == MOOD_UNREAL && has(clause->span, "^ i (did|have) not (verif~|confirm~|check~) _? or");
    if ((clause->mood != MOOD_FACT && !unverified) ||
        !has(clause->span, "<negation>|<unchanged>|avoided|left|stayed|hands|same|only read|original state"))
        return false;
    object = has(clause->span, "^ <left-alone>") ? carried_subject(clause) : (struct token_span){0};
    /* "That changed a.py but not b.py." */
    if (clause->link == LINK_NEW && clause->previous && has(clause->previous->span, "<changed> <paths> $"))
        find(clause->span, "^ not [<paths>] $", &object);
    if (clause->previous && has(clause->previous->span, "^ <paths> (was|were) <changed> $"))
        find(clause->span, "^ [<paths>] (was|were) not $", &object);
    if (span_empty(object) && !is_relative(clause, &object) && !find_untouched(clause, &object))
        return false;
    add_untouched(reader, clause, object);
    return !has(clause->span, "without|leaving|keeping|a file");
}
