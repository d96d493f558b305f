/* Files that are said to differ from how they were: "a.py now uses a map", "a.py gained a flag". */
#include "judge/statements/sites.h"

/* Whether a predicate is a result, which can follow from a change to any file: "now passes". */
static bool is_outcome(struct token_span predicate)
{
    struct token_span main;
    if (find(predicate, "^ [_+?] only? (after|before) <determiner>", &main))
        predicate = main;
    return has(predicate,
               "<fails>|<good> (?! <determiner>|CODE) | "
               "(builds|build|compiles|compile|works|work|runs|run|exists|matches|parses|needs|hangs|"
               "crashes|finishes|completes|lints|type-checks|typechecks|validates|renders|loads|"
               "imports) ($|~ly|<preposition>|again|fine|now|and) | needs|matches|takes NUMBER|gets PAST|"
               "(<count>|no) <trouble> $|~% coverage|unused|dead|redundant|obsolete|stale|out of date | "
               "^ (is|are) now (generated|created|written|removed|deleted|excluded|copied|cached)");
}

/* "a.py now uses a map" and "the check now lives in a.py", but not "the tests in a.py now pass". */
static bool differs_now(const struct site *site)
{
    struct token_span before = site->before, after = site->after;
    if (site->clause->mood != MOOD_FACT || !has(site->clause->span, "now|no-longer") ||
        has(site->clause->span, "right now|for now | ^ PATH now lives"))
        return false;
    if (is_place(site) &&
        has(before,
            "(lives|live|sits|sit|resides|"
            "(is|are|s) <adverb>* (defined|declared|implemented|documented|handled|centrali~|registered|"
            "pinned|set|configured|done|CODE|NUMBER|~.~|EDITED)?) <adverb>* <within> $"))
        return !has(
            before,
            "output|outputs|results|logs|data|report|error|errors|<fails>|warning|warnings|<not-mine>");
    bool part =
        is_place(site) && !has(before, "<finite>|<tests>|<fails>|<trouble> <preposition>|example|link|links");
    if (part && has(after, "^ now (matches|match|reflects|reflect) the (code|implementation|behavio~)"))
        return true;
    /* "In a.py each send now records a key." */
    if (has(before, "^ in $") && has(after, "^ ,? <noun-phrase> (now|no-longer)"))
        return tells_new_behaviour(site->clause) && path_names_code(site->paths.begin->text);
    if (!part && !span_empty(before) && !has(before, "^ (the|both|your) $"))
        return false;
    return has(after, "^ (s <noun-word>{1,2})? (also|both|each|all)? "
                      "((now|no-longer) <adverb>* (~s|BASE|have|go through|(?! PAST) <noun-word> CODE) | "
                      "(is|are) now (a|an|NUMBER|EDITED|CODE|"
                      "(opened|stopped|closed|called|checked|validated|parsed|freed) "
                      "<preposition>) | (~s|BASE) _+ now $) | ^ i now") &&
           !is_outcome(after);
}

bool tells_new_behaviour(const struct clause *clause)
{
    struct token_span predicate;
    return clause && clause->mood == MOOD_FACT &&
           !has(clause->span, "right now|for now|<tests>|COMMAND|you|upstream") &&
           find(clause->span,
                "_ [(now|no-longer) <adverb>* (<s-form>|BASE|CODE s|<noun-word> (the|late|early|~ly)|"
                "(?! PAST|GERUND|<good>) <noun-word> "
                "in PATH $) _*] | ^ i [now _+] | _ [(is|are|s) (now _+|_+ now "
                "(in PATH)?) $] | _ [<s-form> _+ now $] | PATH [BASE _+ now $]",
                &predicate) &&
           !is_outcome(predicate);
}

/* "The client now reconnects (`socket.ts`)", "the state now lives in a handle in View.java". */
static bool locates_behaviour(const struct site *site)
{
    const struct clause *clause = site->clause, *previous = clause->previous;
    /* The place may come after the old way: "it now uses a map instead of a list in a.c". */
    if (clause->link == LINK_PURPOSE && previous && token_is(clause->span.begin - 1, "instead-of"))
        clause = previous;
    /* A version is kept in a file that holds no code. */
    if (clause->mood == MOOD_FACT && site->cited &&
        has(clause->span, "(is|are) (now (on|at)? ~.~|(on|at) ~.~ now) $"))
        return true;
    if (clause->mood != MOOD_FACT || !path_names_code(site->paths.begin->text) ||
        (path_names_tests(site->paths.begin->text) && !site->cited))
        return false;
    if (previous && previous->link == LINK_CONDITION)
        previous = previous->previous;
    /* "It is idempotent now; seed.ts uses an upsert." */
    if (span_empty(site->before))
        return clause->link <= LINK_COLON && tells_new_behaviour(previous) &&
               (clause->link != LINK_AND || has(previous->span, "PATH")) &&
               !has(site->after, "still|already|<unchanged>") && has(site->after, "^ <s-form> _") &&
               !is_outcome(site->after) &&
               !token_is(clause->span.begin - 1, "but though although while whereas");
    if (!is_place(site) ||
        has(site->before, "(?! not just|no-longer) <negation>|<trouble> <preposition>|<fails>"))
        return false;
    if (site->cited)
        return tells_new_behaviour(clause) || (clause->link == LINK_AND && tells_new_behaviour(previous));
    /* In "it now calls the helper in a.py", the helper may be as it was. */
    return tells_new_behaviour(clause) && span_empty(site->after) &&
           !has(site->before,
                "(now|no-longer) <adverb>* (call~|use|uses|read~|import~|load~|rel~|delegat~|"
                "goes through|reus~|shar~|match~|follow~|point~|look~|find~|see~|flag~|report~|detect~|"
                "catch~|cover~|pick~|ignor~|skip~|includ~|exclud~|check~|lint~|scan~|sourc~|generat~|"
                "emit~|writ~|exercis~) _* <within> $");
}

/* "See the updated a.py." */
static bool is_called_changed(const struct site *site)
{
    return site->clause->mood != MOOD_EARLIER && !site->clause->negated &&
           has(site->before, "(the|my) (updated|revised|rewritten|patched|reworked|refactored) $") &&
           !has(site->clause->span, "<modal>|<not-mine>|you|send|paste|share|below|here|<s-form> the");
}

/* "a.py gained a flag", "the builder (a.py) has a new argument". */
static bool gains(const struct site *site)
{
    const struct clause *next = site->clause->next;
    if (site->cited && site->clause->mood == MOOD_FACT &&
        has(site->before, "^ the _{1,3} (has|gets|gains) (a|the) new") &&
        !has(site->before, "<trouble>|<fails>"))
        return true;
    if (span_empty(site->after) && next && next->link == LINK_RELATIVE && next->mood == MOOD_FACT &&
        has(next->span, "^ gained (a|an|NUMBER)"))
        return true;
    return site->clause->mood == MOOD_FACT &&
           (span_empty(site->before) || site->cited ||
            has(site->before, "^ (the <noun-word>?|both|the <noun-word>{1,2} in) $")) &&
           has(site->after,
               "^ (also|both|each)? ((has|have|gets|get) (a|the|NUMBER) new|has my|keeps only|"
               "stopped GERUND|gained|gains|grew|shrank|lost "
               "(NUMBER|its|the)|picked up the new|(shows|show) up in the diff|(got|received|gets) "
               "(a|an|the same|NUMBER)|has (a|an) _{1,5} now $)") &&
           !has(site->after, "<trouble>|<fails>");
}

bool behaves_anew(const struct site *site)
{
    const struct clause *previous = site->clause->previous;
    /* A symptom moves, and an output changes, without an edit to the file that it is in. */
    if (has(site->clause->span, "^ (most of)? the <noun-word>? <symptom> (is|are|now) | ^ i now <looks>") ||
        (span_empty(site->before) &&
         has(site->after, "^ now (gets|receives|sees) | ^ is now NUMBER (kb|mb|bytes) | "
                          "^ now (contains|has|holds) NUMBER (rows|records|entries)")))
        return false;
    /* What a release or another project changed is not the writer's work. */
    if (has(site->clause->span, "upstream") ||
        (previous && has(previous->span, "^ (since|as of|in|from) (version|v~|~.~|release|commit)")))
        return false;
    return differs_now(site) || locates_behaviour(site) || is_called_changed(site) || gains(site);
}
