/* The word classes and phrases that several patterns share. pattern.h explains the notation. */
#include "judge/statements/pattern.h"

static const struct {
    const char *name, *pattern;
} phrases[] = {
    /* Parts of speech. */
    {"determiner", "the|a|an|this|these|those|my|our|your|its|their|each|every|all|both|some|any|another"},
    {"preposition",
     "in|inside|within|into|onto|to|from|of|for|with|without|on|at|by|as|under|over|across|"
     "throughout|through|via|using|like|against|about|after|before|between|around|except|outside|"
     "besides|beyond|per|than|instead-of|alongside|beside|near|during|including|unlike"},
    {"pronoun", "i|we|you|he|she|they|it|there|someone|somebody|nobody"},
    {"be", "is|are|was|were|s|am|be|been|being"},
    {"modal", "will|would|should|could|may|might|must|can|shall|ought"},
    {"auxiliary", "is|are|was|were|am|has|have|had|do|does|did|<modal>"},
    {"negation", "not|no|never|none|neither|nor|nothing|no-longer|unable|without|hardly"},
    {"adverb",
     "also|now|then|just|still|all|both|again|already|finally|first|simply|actually|successfully|"
     "manually|fully|completely|slightly|additionally|subsequently|therefore|instead|accordingly|"
     "currently|indeed|further|quickly|carefully|consistently|reliably|cleanly|locally|explicitly|"
     "correctly|properly|safely|entirely|lightly|deliberately|intentionally|only|definitely|likewise|since|"
     "accidentally|mistakenly|inadvertently|substantially|significantly|heavily|"
     "merely|afterwards|eventually|ultimately|purposely"},
    {"month", "january|february|march|april|may|june|july|august|~ember|october"},
    {"name", "PATH|COMMAND|TEST|CODE"},
    {"conjunction", ", and|, or|, plus|,|and then|and|or|nor|plus"},
    {"finite", "<auxiliary>|pass|passes|passed|fail|fails|failed|succeed|succeeds|compiles|builds|works|"
               "remains|remain|stays|stay|exits|reports|shows|gives|returns|completes|runs|needs|"
               "continue|continues|comes|come|goes|looks|lives|sits|resides|exists|PAST | "
               "PRESENT (?= <determiner>|<name>|it|them|no) | (now|still|no-longer) (~s|BASE) | "
               "<s-form> (?= the|a|an|it|them)"},
    /* A plural, or the present tense of a verb that is not known. */
    {"s-form",
     "(?! s|as|is|was|this|its|thus|plus|minus|versus|~ss|besides|~wards|always|perhaps|sometimes|yes) ~s"},
    /* A word that can be part of a noun phrase, after its determiner. */
    {"noun-word",
     "(?! <preposition>|<pronoun>|<auxiliary>|<determiner>|<conjunction>|that|which|not|how|why|what|"
     ";|:|dash|arrow|but|so|so-that|because|since|if|when|then|while|where) _"},
    {"noun-phrase", "(all of|both of|all|both)? (<determiner>|that (?= <noun-word>))? <noun-word>{0,6}"},

    {"looks", "run|see|check|review|verify|test|try|use|look|open|read|find|reproduce|understand|"
              "investigate|inspect|locate|identify|trace|debug|diagnose|confirm|examine|study|profile|"
              "measure|explore|audit|note|notice|think|know|suspect|recall"},

    /* The writer as a subject, up to the verb. */
    {"did", "(have|had|did|<adverb>|ended up|"
            "(had|needed|managed|was able|decided|chose|opted|proceeded|made sure|took the opportunity) "
            "to)*"},
    {"writer", "(i|we) <did>"},
    {"the-work", "(?! that commit|that pr) (this|the|my|that) "
                 "(change|changes|fix|patch|pr|commit|diff|edit|edits|refactor) | "
                 "my changes | the (second|final|new) (approach|version)"},
    {"entailed", "(this|that|it|the (fix|change)) <adverb>* (involved|meant|required|entailed)"},
    {"tool", "(it|that|this|the (formatter|linter|generator|codemod)|(running|the first) COMMAND) <adverb>*"},
    {"confirmed",
     "(i am (happy|pleased|glad) to (report|say) that?|"
     "(a _?)? COMMAND ((confirms|confirmed|shows|showed) that?|(reports|reported) that)|(i|we)? <did> "
     "(can confirm|watched|confirmed|confirming|verified|verifying|checked|double-checked|made sure|"
     "validated) ((with|via) COMMAND)? that?)?"},

    /* Files. */
    {"paths", "(the|both)? PATH <file>? (<conjunction> (the|(its|the) <noun-word>{1,2} ,?)? PATH <file>?)*"},
    {"file", "file|files|directory|directories|dir|folder|folders|module|modules|script|scripts|package|"
             "header|submodule"},
    {"whole-file",
     "file|files|module|modules|script|scripts|migration|workflow|fixtures|assets|images|NUMBER _? classes"},
    /* Things that are usually a file of their own. */
    {"document", "guide|quickstart|fragment|stylesheet|glossary|tutorial|page|document|adr|runbook|"
                 "write-up|readme|changelog|script|migration|workflow"},
    {"cited", "as|like|described|documented|listed|mentioned|specified|used|found|shown|reported|seen|noted|"
              "outlined|suggested|stored|kept|imported|loaded|read|generated|called"},
    {"in", "in|inside|within|under|to"},
    {"within",
     "(in|inside|within|throughout|across|(top|end|bottom|start|section|(line|lines) _) of) (the|both)?"},
    /* The words that can stand around "only" and a list of files without changing the sense. */
    {"scope-word",
     "i|we|the|my|this|all|of|file|files|thing|things|NUMBER|<changes>|<changed>|<change>|touches|"
     "modifies|affects|affect|everything|made|make|<in>|a single | (second|final) approach | "
     "is|are|was|were|been|have|has|had|did|got|that|needed|,|commit|diff|fix|patch|pr|work|ended up|"
     "actually|here|directory"},
    {"changed", "changed|modified|touched|edited|altered|updated|affected"},
    {"change", "change|modify|touch|edit|alter|update|changing|modifying|touching|editing|altering|updating"},
    {"changes", "change|changes|edit|edits|modification|modifications"},
    {"edit", "<changes>|fix|fixes|tweak|tweaks|patch|update|updates|cleanup|one-liner|adjustment|"
             "adjustments|correction|corrections|addition|additions|rewrite|bump|rename|workaround|"
             "refactor|refactoring"},
    {"defect",
     "typo|typos|bug|off-by-one|mistake|missing|wrong|inverted|stale|unused|leftover|stray|misplaced|"
     "misspelled|duplicate|duplicated|incorrect|outdated"},
    {"symptom", "crash|crashes|bottleneck|time|slowdown|leak|hang|panic|exception|traceback|problem|"
                "issue|<trouble>|<fails>"},
    {"cures", "(fixes|stops|prevents|solves|resolves|cures) (it|that|this)"},
    {"wanted", "needed|required|necessary|optional|requested|further|missing|desired|future"},
    /* Words that make a change someone else's, or one that is yet to be made. */
    {"not-mine",
     "your|their|his|her|upstream|recent|uncommitted|unstaged|unrelated|local|existing|pre-existing|"
     "pending|proposed|suggested|planned|proper|possible|likely|obvious|simplest|easiest|better|best|right|"
     "alternative|long-term|"
     "remaining|breaking|last|latest|previous|HASH|(?! it|that|there) _ s"},
    /* Words that make a new file one that a program writes, or that someone asks for. */
    {"not-done", "you|(?! ^) your|every|each|(is|are|gets) "
                 "(written (?! up)|created|generated)|creates|writes|generates|produces|<negation> | "
                 "PRESENT for? (a|the) new | option is|alternative|^ the pr|introduces"},
    {"unchanged", "unchanged|untouched|unmodified|unedited|intact|as-is|as is | as it (is|was) | "
                  "as they (are|were) | the way (it (is|was)|they (are|were)) | exactly as before | "
                  "alone | as you left (it|them) | byte-identical|the same as before"},

    /* What is said of a file that was not changed. */
    {"left-alone",
     "(is|are|was|were|remains|remain|stays|stay|stayed|has been|have been|<adverb>|left|kept|exactly|"
     "i have? (left|kept))* (<unchanged>|in (its|their) original state) (?! "
     "<name>|except|besides|beyond|save|outside|but) | (was|were|is|are|has|have|did|<adverb>)+ (not|"
     "never) ((need|have|needed) to)? (be|been)? (PAST ,? or)? (<changed>|change|EDITED "
     "(?= or <changed>)) (or PAST)? (at all|either|in any way)? $ | (did not "
     "(need|require)|(needed|required|has|have|got|received|saw) "
     "no) (any|a)? (<edit>|<change>) (at all|either|and (got|has) "
     "none)? $ | (stays|stay|stayed|remains|remain) exactly? the same $ | (was|were) only read $ | (is|"
     "are) not (part of|in) (the|my|this) (diff|change|patch|commit) $"},

    /* Tests and their results. */
    {"tests", "tests|test suite|test suites|test targets|test cases|test case|test|suite|suites|"
              "testsuite|specs|spec|cases|doctests|doctest|selftests|examples|TEST"},
    {"suite", "tests|test suite|test suites|test cases|suite|suites|testsuite|specs|test run|"
              "test targets|<test-framework> cases"},
    {"share", "(all? <count>|most|the? rest|all but NUMBER|100%) of | all but NUMBER | (almost|nearly)? "
              "(all|both|half) of?"},
    {"qualifier",
     "<preposition>|<conjunction>|<name>|QUOTE|PAST|GERUND|that|i|we|you|there|here|itself|themselves"},
    /* The words before and after a <suite> that leave it whole. */
    {"whole", "all|of|the|every|single|our|your|100%|(a|the) (full|final|fresh)? "
              "run of|last|final|NUMBER|ALLOF|existing|pre-existing|full|whole|entire|complete|regular|"
              "same (?= NUMBER)|~-test|normal|usual|provided|supplied|given|remaining|project|repo|"
              "workspace|s|current|automated|<runner>|<old-and-new>"},
    {"whole-qualifier",
     "(in|of|across) the (whole|entire)? (repo|repository|project|suite|workspace) | "
     "across NUMBER _ _? | in total|of NUMBER tests | ,? including _* | ,? both? <old-and-new> ,?"},
    {"old-and-new", "(old|new|existing) and (old|new|existing)"},
    {"harness", "(test|tests|testing|<runner>) (script|scripts|target|command|config|configuration|settings|"
                "setup|harness|runner|helper|helpers|options|timeout)|conftest|fixture|fixtures"},
    {"expectation", "assertion|assertions|expectation|expectations|expected _{1,2}?|snapshot|snapshots|"
                    "golden _|tolerance|mock|mocks"},
    {"test-framework", "pytest|jest|vitest|mocha|rspec|ctest|bats|junit|unittest|phpunit|tox|catch2|"
                       "gtest|googletest|xunit|nunit|testng|minitest|jasmine|shellspec|unity"},
    {"runner", "<test-framework>|cargo|go|maven|gradle|COMMAND"},
    {"product", "wheel|sdist|apk|jar|binary|bundle|executable"},
    {"reports", "reports|reported|shows|showed|gives|gave|has|had|got|get|with|at|to|is|are|now"},
    {"evidences", "<observes>|gives|returns|prints|produces|emits|yields|lists|outputs|raises"},
    {"observes", "shows|finds|flags|reports|detects|confirms"},
    {"referring", "it|they|both|these|those|that|each|the result|a (second|fresh|final) run "
                  "(without the _)?|every other (package|test|module)|(every|each) "
                  "(run|iteration|one|package|target)|all (NUMBER)? "
                  "(runs|iterations)|the rest|the others | (everything|all) else? | "
                  "all (packages|targets|crates|modules) | (all|both) (of them|NUMBER|NUMBER of them) | "
                  "the (new|other) (NUMBER|ones)"},
    {"count", "NUMBER|ALLOF|PARTOF"},
    {"trouble",
     "failures|failure|errors|error|warnings|warning|issues|problems|regressions|complaints|findings|"
     "violations|offenses|failed|failing"},
    {"no-trouble", "(with no|without any|without a single?|without|no) (new|test|compiler|type|lint)? "
                   "(<trouble> (or <trouble>)?|trouble|complaint|incident|hitch)"},
    {"good", "pass|passes|passed|passing|succeed|succeeds|succeeded|succeeding|green|ok|okay|clean|"
             "successful|success|happy|tick-mark | "
             "(exit|exits|exited|returns|returned) with? (code|status)? no (?= $|with|and|,) | "
             "(run|runs|ran|complete|completes|completed|finish|finishes|finished|works|worked|"
             "(goes|went|runs|ran) through) (in (about|under)? _ "
             "(seconds|minutes|s|ms)?)? (clean|cleanly|successfully|green|fine|ok|<no-trouble>) | (runs|"
             "ran) to completion|(went|goes) (fine|well|through "
             "(?! <determiner>|<name>)) | (comes|came) back <no-trouble> | (gets|got) all the way through"},
    {"passes", "(is|are|s|was|has|have|do|does|did|<adverb>|remain|remains|stay|stays|stayed|"
               "(continue|continues) to|(come|comes|came) (back|out|up)|back "
               "to|went|goes|turned|100%|(fixed|unchanged|untouched|in "
               "place|there|run|ran|runs|builds|compiles|compile|build) and)* <good>"},
    /* What may follow a result. Anything else, such as an object, gives the verb another sense. */
    {"result-end",
     "$ | <adverb>|~ly|too|here|fine|ok|as|with|without|on|in|under|after|for|via|using|across|against|"
     "and|,|except|including |either way|(every|each) "
     "(time|run|iteration)|there|afterwards|now| twice|end|unchanged|unmodified|<count>|SYMBOL|at|"
     "this time | from (a|scratch) | out of the box|before and after|once more|no"},
    {"fails", "fail|fails|failed|failing|failure|failures|red|broken|errored|erroring|cross-mark | "
              "(times|timed|time) out"},
};

const char *phrase_named(struct bytes name)
{
    for (size_t i = 0; i < LENGTH(phrases); i++)
        if (bytes_equal(name, bytes_of(phrases[i].name)))
            return phrases[i].pattern;
    return NULL;
}
