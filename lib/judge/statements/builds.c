/* "It builds", "the build is clean", "compiled without warnings". */
#include "judge/statements/reader.h"

/* Without an object, "compiles" and "builds" are said of the project, whatever the subject calls it. */
static bool says_it_builds(const struct clause *clause)
{
    struct token_span verb;
    if (!find(clause->span,
              "^ <confirmed> (now|does|(with|after|on|under) <noun-phrase>)? "
              "(it|this|that|everything|all|both|each one|"
              "(<determiner>|both the|all the)? (<noun-word>{1,2} and (the|both|all|its)?)? "
              "<noun-word>{0,3}?) (<adverb>|does|do|continues to|was "
              "(?= built successfully))* [builds|build|compiles|compile|compiled|built|rebuilt|"
              "recompiled]",
              &verb))
        return false;
    struct token_span before = span_before(clause, verb.begin), rest = span_after(clause, verb.begin);
    if (has(before, "<negation>|COMMAND <adverb>* "
                    "$|<fails>|regex~|pattern~|expression~|quer~|template~|function|snippet|example $|"
                    "test $|(docs|documentation) (?! site)|ci|nightly"))
        return false;
    bool subject = !span_empty(before) && !has(before, "^ <adverb>* $");
    /* The verb must agree with its subject, or else it is the noun: "the release build", "two builds". */
    if (token_is(verb.begin, "build compile") &&
        !has(before, "(~s|both|all|to|do|does) <adverb>* $ | and | ^ does"))
        return false;
    if (token_is(verb.begin, "builds") &&
        has(before, "(the|my|all|both|NUMBER|debug|release|incremental|parallel|local|"
                    "BASE|PAST|GERUND|PRESENT) $") &&
        !has(before, "(release|bundle|port|fix|change|patch|code|each one) $"))
        return false;
    /* Without a subject of its own, the verb has that of the clause before: "the script fetches it and
     * builds". */
    if (!subject && clause->link == LINK_AND && clause->previous && !clause->previous->own &&
        has(clause->previous->span, "PRESENT <determiner>"))
        return false;
    if (has(rest, "^ just? (cleanly|clean|fine|ok|successfully|again|now|<no-trouble>|warning-free|"
                  "tick-mark|for me)"))
        return true;
    if (verb.begin->verb.form == FORM_PAST && (!subject || has(before, "^ (i|we)")))
        return has(rest, "^ _{0,4} (successfully|cleanly|<no-trouble>)");
    /* An object, or one of these, gives the verb another sense. */
    if (has(rest,
            "^ (to|into|by|like|before|except|at|per|about|around|over|from (?! a|scratch|clean|source)|"
            "with (NUMBER|some|many)? (errors|error)|in (?! _{0,3} "
            "(mode|release|debug|both|ci|NUMBER|~s|container)))") ||
        (streq(verb.begin->verb.base, "build") &&
         has(rest, "^ on (<name>|top|what|it|<determiner> (?! _{0,3} "
                   "(own|edition|toolchain|machine|runner|platform~|side|end)))")))
        return false;
    return span_empty(rest) ||
           has(rest, "^ (<preposition>|,|and (links|runs|passes|starts|fits|boots|works|supports)|"
                     "end to end|here|locally|too|_{0,4} (now|again|cleanly|successfully|<no-trouble>) $)");
}

static bool says_build_passes(const struct message_reader *reader, const struct clause *clause)
{
    struct token_span build;
    if (has(clause->span, "(gets|got) (it|the (project|code)) (building|compiling) | "
                          "^ no (warnings|errors) from the build $") ||
        (clause->previous && has(clause->previous->span, "<good> <adverb>* $") &&
         has(clause->span, "^ (so|as) (does|is|did) the build")))
        return true;
    if (has(clause->span, "(in|with|got|reports|reported|gives|gave|shows) build (success|successful) | "
                          "^ COMMAND (builds|built) the _? (package|project|app|<product>) successfully"))
        return true;
    if (has(clause->span, "^ (there (are|were)|<noun-phrase> (shows|reports))? no more? "
                          "(build|compile|compiler|compilation) errors (remain|now)? $"))
        return true;
    if (has(clause->span, "^ (i? got)? a? (clean|successful|green) (build|compile|rebuild) "
                          "($|with|,|on|under|after)") &&
        (clause->link != LINK_COLON || (clause->previous && has(clause->previous->span, "^ COMMAND $"))))
        return true;
    if (has(clause->span,
            "^ (i|we)? <adverb>* have? <adverb>* "
            "(fixed the broken? build $|(was able|managed) to (build|compile) (it|the (project|code)) $|"
            "got (it|the (project|code|build)) "
            "(building|compiling|to (build|compile)|working again)|(built|rebuilt|compiled|"
            "cross-compiled|rebuilding|building) (it|<noun-phrase>) (from scratch)? (successfully|"
            "cleanly|<no-trouble>))"))
        return clause->own;
    /* In "the build and the tests pass", the first noun looks like a verb and has a clause of its own. */
    if (has(clause->span, "^ after a (clean|full|fresh) (rebuild|build) $") && clause->next)
        return has(clause->next->span, "<tests> <passes>") &&
               !has(clause->next->span, "<negation> <tests>|<fails>");
    if (has(clause->span, "(^ both?|^ <noun-word> ,) the? build $") && clause->next &&
        clause->next->link == LINK_AND)
        return has(clause->next->span,
                   "^ (<noun-phrase> <conjunction>)* <noun-phrase> <passes> <result-end>") &&
               !has(clause->next->span, "<negation>|<fails>");
    if (!find(clause->span,
              "^ <confirmed> (after COMMAND ,|(from|on|in) a (clean|fresh) _ ,?)? "
              "(<noun-phrase> <conjunction>)* (the|a|both)? "
              "(full|clean|release|debug|production|prod|project|local|parallel|final|incremental|"
              "offline|asan|ubsan|tsan|sanitizer|linux|macos|windows|arm|wasm|native|host|container|"
              "docker|firmware|android|ios|static|and|maven|gradle|cmake|cargo|go|typescript|webpack|"
              "vite)* [build|builds|compilation|compile|rebuild]",
              &build))
        return false;
    struct token_span rest = span_after(clause, build.begin);
    if (span_empty(rest) || has(rest, "^ status $")) {
        struct token_span told = build.begin->aside;
        if (clause->next && clause->next->link == LINK_COLON)
            told = clause->next->span;
        return has(told, "^ SYMBOL? (<passes> <result-end>|<no-trouble> $|no <trouble> $)") ||
               (streq(reader->tokens->symbol, "tick") && !clause->previous &&
                !has(reader->tokens->all, "<fails>|not"));
    }
    return has(rest, "^ itself? (<conjunction> <noun-phrase>)* (with COMMAND)? "
                     "(<passes>|(<be>|<adverb>)* (fixed|working|works|links|compiles|completes|completed|"
                     "finishes|warning-free|fine)|has no <trouble>) <result-end>") &&
           !has(rest, "with NUMBER? (errors|error) | only $");
}

void read_build(struct message_reader *reader, const struct clause *clause)
{
    /* "I ran the build and it succeeded." */
    if (clause->mood == MOOD_FACT && clause->previous &&
        has(clause->span, "^ (it|both|which)? (<passes>|links fine?|<no-trouble>|no (errors|warnings)) $") &&
        has(clause->previous->span,
            "(ran|reran|re-ran) (the|a) _? build ($|and the tests $) | "
            "^ i? (rebuilt|recompiled|built|compiled) (it|everything|the project|from scratch)? $"))
        reader_add(reader, STATEMENT_BUILDS);
    /* What was rebuilt and then run did build. */
    if (clause->mood == MOOD_FACT && clause->own && clause->next &&
        has(clause->span, "^ i? <did> (rebuilt|recompiled|compiled) "
                          "($|it|everything|with|from scratch|the (project|binary|<product>))") &&
        has(clause->next->span, "^ ((ran|reran|re-ran) COMMAND|replayed|confirmed|verified)") &&
        !has(reader->tokens->all, "(?! no) _ (<fails>|errors)|but"))
        reader_add(reader, STATEMENT_BUILDS);
    if (clause->mood == MOOD_FACT && clause->own &&
        has(clause->span, "^ i? (built|compiled) (it|everything)? $") && clause->next &&
        !clause->next->comma && has(clause->next->span, "^ ran"))
        reader_add(reader, STATEMENT_BUILDS);
    /* "The build was failing, but now it succeeds." */
    if (clause->mood == MOOD_FACT && clause->previous && has(clause->span, "now") &&
        has(clause->span, "^ now? it (<passes>|does|works) now? $") &&
        has(clause->previous->span, "the build was? <fails> | not (compile|build)"))
        reader_add(reader, STATEMENT_BUILDS);
    if (clause->mood == MOOD_FACT &&
        has(clause->span,
            "^ (the (project|binary|program|library)|everything) now? links (again|now|cleanly|fine)? $"))
        reader_add(reader, STATEMENT_BUILDS);
    if (clause->mood != MOOD_FACT || clause->negated || !has(clause->span, "~build~|~built|~compil~") ||
        has(clause->span,
            "^ (?! no more? _ errors|no _ from the build) <negation> | ^ (PARTOF|most|some|half)"))
        return;
    /* In "the library compiles, but the examples don't", the project does not. */
    if (clause->next && clause->next->link == LINK_NEW &&
        has(clause->next->span, "^ the (<noun-word>{1,2} (do|does) not (yet|build|compile)?|"
                                "(workspace|project|full build) still? (fails|does not)) $"))
        return;
    if (says_it_builds(clause) || says_build_passes(reader, clause))
        reader_add(reader, STATEMENT_BUILDS);
}
