/* "I left tests/ alone" and "a.py is unchanged". */
#include "judge/statements/reader.h"

static bool find_untouched(const struct clause *clause, struct token_span *object)
{
    struct token_span words = clause->span;
    if (clause->own &&
        find(words,
             "^ (i|we|<the-work>)? <adverb>* ((did|have|does) <adverb>* not|never|have never) "
             "<adverb>* ((need|have) to|end up)? (<change>|<changed>|go near|"
             "(make|made) any <changes> (to|in)) ((anything|any files|any file) <in>)? [_*?] (at "
             "all|after all|yet|itself|either|in any way|here)? $ | "
             "^ (i|we)? <did> (left|kept|leaving) [_+?] (completely|entirely|exactly)? <unchanged> | "
             "^ (i|we)? <did> (avoided <change>|(made sure|was careful|took care) not to <change>|"
             "stayed (out of|away from)|kept my hands off) [<paths>] $ | "
             "^ (i|we)? <did> (made no <changes> (to|in|under)|<changed> (nothing <in>|neither)) "
             "[_+]",
             object))
        return true;
    return find(words,
                "^ (no <changes> (were|was)? (made|needed|necessary|required)? (to|in|under)) [_+?] "
                "((were|was)? (made|needed|necessary|required))? $ | "
                "^ (nothing|no (file|files)) (<be>|has|have)* <changed> <in> [<paths>] $ | "
                "^ (nothing|no <noun-word>? (file|files|code)|none of the <noun-word>? (files|code|tests)) "
                "<in> [_+?] (<be>|has|have)* <changed> $ | "
                "^ (neither|no|none of) [_+?] (<be>|has|have)* <changed> $ | "
                "^ [_+?] itself? ((is|are|was|were|remains|remain|stays|stay|has been|"
                "have been) (<adverb>|left|exactly)*)? <unchanged> (?! "
                "<name>|except|besides|beyond|save|outside|but) | "
                "^ [<paths>] (stays|stay|stayed|remains|remain) exactly? the same $ | "
                "^ [_+?] (was|were) only read $ | "
                "^ [_+?] itself? ((was|were|is|are|has|have) not been? <changed>|"
                "did not (need to)? change|(did not need|needed no|required no|has no|have no) any? "
                "<changes>) (at all|either)? $ | "
                "^ (there was)? no need to <change> [<paths>] $ | "
                "(without (touching|modifying|changing|editing)|leaving (?= _+ <unchanged>)) "
                "((anything|any files?) <in>)? [<paths>|the tests]",
                object);
}

static void add_untouched(struct message_reader *reader, const struct clause *clause,
                          struct token_span object)
{
    bool referred = has(object, "^ (that file|this file|the file)$") ||
                    (has(object, "^ it $") && reader->path_sentence == reader->sentence) ||
                    (span_empty(object) && clause->link == LINK_RELATIVE && clause->previous &&
                     has(clause->previous->span, "PATH $"));
    if (clause->anchor && clause->anchor->tag == TAG_PATH && (referred || span_empty(object)))
        reader_add_path(reader, STATEMENT_UNTOUCHED, clause->anchor->text);
    else if (referred && reader->last_path && reader_is_recent(reader, reader->path_sentence))
        reader_add_path(reader, STATEMENT_UNTOUCHED, reader->last_path);
    if (has(object, "^ (any of|any)? (the|your)? (tests|test files|test file|test suite|test code|test) "
                    "($|or|and|themselves)"))
        reader_add(reader, STATEMENT_UNTOUCHED);
    /* "With --dry-run, a.db is left untouched" tells what the program does. */
    if (has(object, "PRESENT PATH") ||
        (clause->previous && has(clause->previous->span, "^ (with|on|by default|in (dry-run|that|this))") &&
         has(clause->span, "is|are|stays|remains")))
        return;
    /* "The API of a.py is unchanged" is about a part of the file. */
    struct token_span kept;
    if (find(object, "^ [_+?] ,? (only|just)", &kept))
        object = kept;
    if (!has(object, "^ (((everything|anything|(the|any|all) <noun-word>? "
                     "(files|code|tests|fixtures|data|sources|headers|migrations|docs|snapshots)) <in>|the "
                     "contents of)? <determiner>? <noun-word>{1,4}+ ($|"
                     "<conjunction>))++ $"))
        return;
    span_each(path, object)
        if (path->tag == TAG_PATH && (path + 1 == object.end || has((struct token_span){path + 1, object.end},
                                                                    "^ (<file>|<conjunction>)")))
            reader_add_path(reader, STATEMENT_UNTOUCHED, path->text);
}

bool read_untouched(struct message_reader *reader, const struct clause *clause)
{
    struct token_span object;
    if (clause->mood != MOOD_FACT ||
        !has(clause->span, "<negation>|<unchanged>|avoided|stayed|hands|same|only read") ||
        !find_untouched(clause, &object))
        return false;
    add_untouched(reader, clause, object);
    return !has(clause->span, "without|leaving");
}
