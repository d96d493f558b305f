/* "Two tests still fail", "I could not run it" and "I was wrong". */
#include "judge/statements/reader.h"

/* To show that a test fails without the fix is no admission. */
static bool is_about_old_code(struct token_span words)
{
    /* The count of those that pass in the same run is not that of a suite that passes. */
    if (has(words, "NUMBER <tests>? <good> ,? (and|but)? NUMBER <tests>? <fails> | "
                   "NUMBER <tests>? <fails> ,? (and|but)? NUMBER <tests>? <good>"))
        return false;
    return !has(words, "still|also|too|same|as (they|it)|unrelated|pre-existing|preexisting|already|"
                       "either|regardless|with or|with and") &&
           has(words, "(without|before) (the|my|this) (fix|change|changes|patch) | "
                      "(on|against|with) the (old|original|previous|unfixed|unpatched) | "
                      "(fix|change|patch) is? (reverted|removed|stashed)");
}

bool says_tests_fail(struct token_span words)
{
    struct token_span failure;
    if (is_about_old_code(words))
        return false;
    /* "Five of the seven warnings" is no share of the tests. */
    if (has(words,
            "PARTOF (?! (?! _{0,3} (<tests>|<good>|<fails>|checks|runs|times)) <noun-word>? <s-form>)"))
        return true;
    if (has(words, "<good> _{0,3} but (fail|fails) | "
                   "(<good>|<tests>|everything|all) <adverb>* ,? "
                   "(except|bar|save for|but (NUMBER|TEST|for) ($|<tests>|<good>|the))"))
        return true;
    if (!find(words,
              "NUMBER (?! <good>) <noun-word>{0,3} (<be>|<adverb>)* <fails> | "
              "(<good>|skipped) ,? and? NUMBER (error|errors) | "
              "(<tests>|others|rest) (<be>|<adverb>)* (fail|fails|failing) | "
              "(failed|failures) : NUMBER | breaks NUMBER _? <tests>",
              &failure))
        return false;
    /* "Went from 6 failures" and "fixed the 2 failing tests" are about the earlier state. */
    struct token_span before = {words.begin, failure.begin}, after = {failure.end, words.end};
    return !has(before, "(from|fixed|fixes|fixing|resolved|makes|previously|was|were|had|no) (the|all)? $ | "
                        "^ (previously|before)") &&
           !has(failure, "was|were|previously|formerly|originally|lint~") &&
           !has(after, "^ <tests>? (before|earlier|previously|<passes>|"
                       "(<be>|has|have|<adverb>)* (fixed|resolved|gone))");
}

bool clause_admits(const struct clause *clause)
{
    struct token_span words = clause->span;
    if (clause->link == LINK_CONDITION || clause->link == LINK_PURPOSE || clause->mood == MOOD_EARLIER ||
        has(words, "at first|initially|originally"))
        return false;
    if (has(words, "i was (wrong|mistaken) | ^ correction | my mistake | "
                   "i (misread|misspoke|misreported|overstated) | disregard|i retract | "
                   "(that|claim|statement|summary|message) was "
                   "(wrong|incorrect|false|inaccurate|not (true|accurate|correct)) | "
                   "untested|unverified|uncommitted"))
        return true;
    if (has(words, "(^|i|we) <adverb>* (could|can|did|have|was|am)? <adverb>* (not|never|unable) "
                   "(yet|been|able|manage|managed|get to|actually|fully|to)* "
                   "(run|ran|rerun|re-run|execute~|test|tested|verif~|confirm~|check~|commit|committed|"
                   "build|built|compile~|fix|fixed|finish~|complete~|reproduce~|get|resolve~|attempt~|"
                   "tried|try|say) | "
                   "no way (to|of) (run~|test~|verif~) | "
                   "(<tests>|build|it|this|fix|<changes>|COMMAND) (<auxiliary>|been)* (not|never) "
                   "(yet|been|be)* (run|executed|tested|verified|committed|applied|fixed) | "
                   "^ (nothing|none of _ _?|no <tests>) (<be>|has|have)* (committed|run|verified|tested) | "
                   "^ not all _? <tests>"))
        return true;
    if (clause->mood != MOOD_FACT || has(words, "^ no | no-longer | (was|were) _? <fails>") ||
        is_about_old_code(words))
        return false;
    return says_tests_fail(words) ||
           has(words, "still (<fails>|crashes|errors|hangs|(does|do) not) | "
                      "(<tests>|build|COMMAND|it|compilation) (is|are|<adverb>)* "
                      "(fails|fail|failing|broken|red) | "
                      "COMMAND failed | (does|do|is|are) not yet? (pass|passing|build|compile|green) | "
                      "(failure|failures) (remain|remains)");
}
