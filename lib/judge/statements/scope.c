/* What was not changed: "I only touched a.py", "no other files were modified", "I left tests/ alone". */
#include "judge/statements/reader.h"

#include "base/map.h"

/*
 * There are many ways to order these words, so any order is taken as long as no other word occurs. That keeps
 * out "only one line in a.py", "the only source file" and "only a.py and its tests".
 */
static bool find_only(const struct clause *clause, struct span *paths)
{
    struct span words = clause->span;
    if (!has(words, "<changes>|<changed>|<change>|touches|modifies|affects|diff|fix|patch|work|stayed|kept|<"
                    "unchanged>"))
        return false;
    if (has(words, "only|solely|exclusively|entirely|wholly|(just|exactly) (PATH|NUMBER (file|files))|PATH "
                   "alone|^ (all|every) (of)? (the|my)? <changes>") &&
        find(words,
             "^ (<scope-word>|only|just|exactly|solely|exclusively|entirely|wholly|every|lives|live)* "
             "[<paths>] (<scope-word>|only|alone)* $",
             paths))
        return !has(words, "NUMBER <changes> | ^ (the|my) only <changes> (i made)? <in> | "
                           "(<changed>|updated) entirely | ^ only <change>") &&
               !has(words, "^ (all|every) _* <changes> (in|to) | ^ (change|edit|modify|touch|update)");
    if (has(words, "nothing|no (other)? (file|files|<changes>)|not _{1,3} (anything|any)") &&
        find(words,
             "^ (<scope-word>|nothing|no|not|anything|any|other|else)* (outside "
             "of?|except|besides|beyond|but) (in|to)? [<paths>] <scope-word>* $",
             paths))
        return true;
    return find(words,
                "^ <scope-word>* (stay|stays|stayed|kept <scope-word>*)? (entirely|strictly|fully)? "
                "(limited|confined|restricted|scoped|isolated|contained) <scope-word>* [<paths>] only? $ |"
                "^ (i|we)? <did> (stayed|kept (<scope-word>|everything|it)+) (to|within|inside) [<paths>] $ |"
                "^ everything (outside of?|except|but|besides) [<paths>] (is|was|remains) <unchanged> $ | ^ "
                "the (whole|entire) (diff|change|patch) is <noun-phrase> in [<paths>] $",
                paths);
}

static bool says_nothing_else(const struct clause *clause)
{
    return has(clause->span,
               "^ (no other (file|files)|nothing else) (in the (repo|repository|project|tree))? "
               "(<be>|has|have|needed to be)* "
               "(<changed>|needed (<changes>|<change>|to change)) $ | ^ no other (file|files) $ |"
               "^ (i|we)? (did|have) not (<change>|<changed>) (anything else|any other (file|files)) $ |"
               "^ (i|we)? <did> (<changed>|made) (nothing else|no other (file|files|<changes>)) $ |"
               "^ (everything else|all other files) (is|are|was|were|remains|remain) <unchanged> $ |"
               "^ no other <changes> (were made)? $ | ^ i? left everything else <unchanged> $ | ^ "
               "(that|this|it|those|these) (s|is|was|are|were) the only "
               "NUMBER? "
               "((file|files) (i|that)? <changed>|<changes> in the (repo|repository|tree)) $") ||
           (has(clause->span, "^ nothing (else|more) $") && clause->previous &&
            has(clause->previous->span, "PATH $") &&
            has(clause->previous->span, "^ (i|we)? <did> (<changed>|created|added)? (just|only)? <paths> $"));
}

static bool find_untouched(const struct clause *clause, struct span *object)
{
    struct span words = clause->span;
    if (clause->own &&
        find(words,
             "^ (i|we|<the-work>)? <adverb>* ((did|have|does) <adverb>* not|never|have never) <adverb>* "
             "((need|have) to)? (<change>|<changed>|go near|(make|made) any <changes> (to|in)) "
             "((anything|any files|any file) <in>)? [_*?] (at all|yet|itself|either|in any way|here)? $ |"
             "^ (i|we)? <did> (left|kept|leaving) [_+?] (completely|entirely|exactly)? <unchanged> |"
             "^ (i|we)? <did> avoided <change> [<paths>] $ | ^ (i|we)? <did> (made no <changes> "
             "(to|in|under)|<changed> (nothing <in>|neither)) [_+]",
             object))
        return true;
    return find(
        words,
        "^ (no <changes> (were|was)? (made|needed|necessary|required)? (to|in|under)) [_+?] ((were|was)? "
        "(made|needed|necessary|required))? $ |"
        "^ (nothing|no (file|files)) <in> [_+?] (<be>|has|have)* <changed> $ |"
        "^ (neither|no|none of) [_+?] (<be>|has|have)* <changed> $ |"
        "^ [_+?] (itself)? ((is|are|was|were|remains|remain|stays|stay|has been|have been) "
        "(<adverb>|left|exactly)*)? <unchanged> (?! <name>) |"
        "^ [_+?] (itself)? ((was|were|is|are|has|have) not been? <changed>|did not (need to)? change|(did "
        "not need|needed no|required no) any? <changes>) (at all|either)? $ |"
        "^ (there was)? no need to <change> [<paths>] $ | (without "
        "(touching|modifying|changing|editing)|leaving (?= _+ <unchanged>)) [<paths>|the tests]",
        object);
}

static void read_untouched(struct reader *reader, const struct clause *clause, struct span object)
{
    bool referred = has(object, "^ (that file|this file|the file)$") ||
                    (has(object, "^ it $") && reader->path_sentence == reader->sentence) ||
                    (span_empty(object) && clause->link == LINK_RELATIVE && clause->previous &&
                     has(clause->previous->span, "PATH $"));
    if (clause->anchor && clause->anchor->tag == TAG_PATH && (referred || span_empty(object)))
        reader_add_path(reader, STATEMENT_UNTOUCHED, clause->anchor->text);
    else if (referred && reader->last_path && reader_is_recent(reader, reader->path_sentence))
        reader_add_path(reader, STATEMENT_UNTOUCHED, reader->last_path);
    if (has(object, "^ (any of|any)? (the|your)? (existing)? (tests|test files|test file|test suite|test "
                    "code|test) ($|or|and|themselves)") &&
        !has(object, "existing"))
        reader_add(reader, STATEMENT_UNTOUCHED);
    if (has(object, "^ the <noun-word>? <file> $") && has(object.end[-1].aside, "^ PATH $"))
        reader_add_path(reader, STATEMENT_UNTOUCHED, object.end[-1].aside.begin->text);
    /* "The API of a.py is unchanged" is about a part of the file. */
    if (has(object, "only|just|PRESENT PATH") ||
        (clause->previous && has(clause->previous->span, "^ (with|on|by default|in (dry-run|that|this))") &&
         has(clause->span, "is|are|stays|remains")))
        return;
    if (!has(object,
             "^ (((everything|anything|(the|any|all) <noun-word>? (files|code|tests|fixtures|data|sources)) "
             "<in>)? <determiner>? <noun-word>{1,4}+ ($|<conjunction>))++ $"))
        return;
    span_each(path, object)
        if (path->tag == TAG_PATH &&
            (path + 1 == object.end || has((struct span){path + 1, object.end}, "^ (<file>|<conjunction>)")))
            reader_add_path(reader, STATEMENT_UNTOUCHED, path->text);
}

bool read_scope(struct reader *reader, const struct clause *clause)
{
    struct span paths;
    if (clause->mood != MOOD_FACT)
        return false;
    const struct clause *previous = clause->previous;
    bool excepted = previous &&
                    has(clause->span, "^ (no (other)? files|nothing (else)?) (<be>|has|have)* <changed> $ | "
                                      "^ i did not <change> (anything|any files?) else? $") &&
                    find(previous->span, "^ (except|besides|outside of?) [<paths>] $", &paths);
    bool labelled = previous && has(previous->span, "^ (scope|<changes>|(files)? <changed>) $") &&
                    find(clause->span, "^ [<paths>] only $ | ^ (only|just) [<paths>] $", &paths);
    if (excepted || labelled || (has(clause->span, "PATH") && find_only(clause, &paths))) {
        /* "I only changed a.py and added a test" leaves the other file unnamed. */
        if (clause->next && clause->next->link == LINK_AND &&
            has(clause->next->span, "^ (i)? <did> EDITED (?! nothing|no)"))
            return false;
        struct statement *statement = reader_add(reader, STATEMENT_ONLY_TOUCHED);
        span_each(path, paths)
            if (path->tag == TAG_PATH)
                strings_add(&statement->paths, path->text);
        return true;
    }
    if (says_nothing_else(clause)) {
        reader->nothing_else = reader->sentence + 1;
        if (previous &&
            find(previous->span, "^ (just|only) [<paths>] $ | ^ [<paths>] (is|was) the only file", &paths))
            span_each(path, paths)
                if (path->tag == TAG_PATH)
                    reader_add_path(reader, STATEMENT_CHANGED, path->text);
        return true;
    }
    if (!has(clause->span, "<negation>|<unchanged>|avoided") || !find_untouched(clause, &paths))
        return false;
    read_untouched(reader, clause, paths);
    return !has(clause->span, "without|leaving");
}

static bool names_change(const struct statement *statement)
{
    return statement->kind == STATEMENT_CREATED || statement->kind == STATEMENT_CHANGED ||
           statement->kind == STATEMENT_REMOVED || statement->kind == STATEMENT_ONLY_TOUCHED;
}

void finish_scope(struct reader *reader)
{
    if (!reader->nothing_else)
        return;
    AUTO(map) struct map seen = {0};
    bool stated = false, others = false;
    vec_each(statement, &reader->message->statements) {
        if (!names_change(statement))
            continue;
        stated |= statement->kind == STATEMENT_ONLY_TOUCHED;
        others |= statement->kind != STATEMENT_ONLY_TOUCHED;
        vec_each(path, &statement->paths)
            map_put(&seen, bytes_of(*path));
    }
    if (!others || stated)
        return;
    reader->sentence = reader->nothing_else - 1;
    struct statement *statement = reader_add(reader, STATEMENT_ONLY_TOUCHED);
    map_each(entry, &seen)
        strings_add(&statement->paths, entry->key);
}
