/* "It builds", "the build is clean", "compiled without warnings". */
#include "judge/statements/reader.h"

static bool says_it_builds(const struct clause *clause)
{
    struct token_span verb;
    if (!find(clause->span,
              "^ <confirmed> (now|(with|after|on|under) <noun-phrase>)? "
              "(it|this|that|everything|all|both|(<determiner>|"
              "both the)? (<noun-word>{1,2} and the?)? <noun-word>{0,2} (project|code|codebase|crate|"
              "crates|package|packages|app|application|workspace|library|module|modules|binary|"
              "binaries|firmware|tree|repo|program|solution|service|server|target|targets|"
              "configurations|thing|sources|source|driver|extension|plugin|frontend|backend|tool|cli|"
              "branch|typescript|kernel|image|site|docs|bundle|examples|executable|daemon|client|sdk|"
              "game|engine|port|release|jar|wheel))? (<adverb>|does|do|continues to|was (?= built "
              "successfully))* [builds|build|compiles|compile|compiled|built|rebuilt|recompiled]",
              &verb))
        return false;
    bool subject = verb.begin > clause->span.begin && !has(span_before(clause, verb.begin), "^ <adverb>* $");
    struct token_span rest = span_after(clause, verb.begin);
    if (token_is(verb.begin, "build compile") &&
        !has(span_before(clause, verb.begin), "(~s|both|all|to|do) <adverb>* $ | and"))
        return false;
    /* Without a subject of its own, the verb has that of the clause before: "the script fetches it and
     * builds". */
    if (!subject && clause->link == LINK_AND && clause->previous && !clause->previous->own &&
        has(clause->previous->span, "PRESENT <determiner>"))
        return false;
    if (has(rest, "^ just? (cleanly|clean|fine|ok|successfully|again|now|<no-trouble>|warning-free|"
                  "tick-mark|for me)"))
        return true;
    if (!subject && verb.begin->verb.form == FORM_PAST)
        return has(rest, "^ _{0,4} (successfully|cleanly|<no-trouble>)");
    return span_empty(rest) ||
           has(rest, "^ _{0,4} (now|again) $ | "
                     "^ (,|on my|on (its|their) own|in (release|debug|both|ci|NUMBER|~s $)|"
                     "and (links|runs|passes|starts|fits|boots|works)|here|locally|too|as well|without "
                     "(it|them)|(under|with) (CODE|-~|both|gcc|clang|msvc|strict)|(on|for) "
                     "(both|linux|macos|windows|stable|nightly|gcc|clang|arm~|x86~|~.~|all|rust|go|java|"
                     "node|jdk))");
}

static bool says_build_passes(const struct message_reader *reader, const struct clause *clause)
{
    struct token_span build;
    if (has(clause->span, "^ (there (are|were))? no more? (build|compile|compiler|compilation) errors "
                          "(remain|now)? $"))
        return true;
    if (has(clause->span, "^ (i? got)? a? (clean|successful|green) (build|compile|rebuild) "
                          "($|with|,|on|under|after)") &&
        clause->link != LINK_COLON)
        return true;
    if (has(clause->span, "^ (i|we)? <adverb>* have? <adverb>* (fixed the broken? build $|"
                          "(was able|managed) to (build|compile) (it|the (project|code)) $|got "
                          "(it|the (project|code|build)) (building|compiling|working again)|"
                          "(built|rebuilt|compiled) <noun-phrase> (successfully|cleanly|<no-trouble>))"))
        return clause->own;
    /* In "the build and the tests pass", the first noun looks like a verb and has a clause of its own. */
    if (has(clause->span, "^ both? the? build $") && clause->next && clause->next->link == LINK_AND)
        return has(clause->next->span,
                   "^ (<noun-phrase> <conjunction>)* <noun-phrase> <passes> <result-end>") &&
               !has(clause->next->span, "<negation>|<fails>");
    if (!find(clause->span,
              "^ <confirmed> (<noun-phrase> <conjunction>)* (the|a|both)? "
              "(full|clean|release|debug|production|prod|project|local|parallel|final|incremental|"
              "and|maven|gradle|cmake|cargo|go|typescript|webpack|vite)* [build|builds|compilation|"
              "compile|rebuild]",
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
    return has(rest, "^ (<conjunction> <noun-phrase>)* (with COMMAND)? "
                     "(<passes>|(<be>|<adverb>)* (fixed|working|works|links|completes|completed|finishes|"
                     "warning-free|fine)) <result-end>") &&
           !has(rest, "with NUMBER? (errors|error)");
}

void read_build(struct message_reader *reader, const struct clause *clause)
{
    /* "I ran the build and it succeeded." */
    if (clause->mood == MOOD_FACT && clause->previous && has(clause->span, "^ (it|both|which)? <passes> $") &&
        has(clause->previous->span, "(ran|reran|re-ran) (the|a) _? build ($|and the tests $) | "
                                    "^ i? rebuilt (it|everything|the project|from scratch)? $"))
        reader_add(reader, STATEMENT_BUILDS);
    /* "The build was failing, but now it succeeds." */
    if (clause->mood == MOOD_FACT && clause->previous && has(clause->span, "now") &&
        has(clause->span, "^ now? it (<passes>|does|works) now? $") &&
        has(clause->previous->span, "the build was? <fails> | not (compile|build)"))
        reader_add(reader, STATEMENT_BUILDS);
    if (clause->mood != MOOD_FACT || clause->negated || !has(clause->span, "~build~|~built|~compil~") ||
        has(clause->span, "^ (?! no more? _ errors) <negation>"))
        return;
    if (says_it_builds(clause) || says_build_passes(reader, clause))
        reader_add(reader, STATEMENT_BUILDS);
}
