/* Which number in a sentence is that of the tests that passed. */
#include "judge/statements/reader.h"

int64_t stated_count(struct token_span subject, struct token_span tail)
{
    struct token_span count;
    if (has(subject, "NUMBER _* and NUMBER | test targets"))
        return NO_COUNT;
    if (find(subject, "[NUMBER|ALLOF] (of the)? <noun-word>{0,2} <tests>", &count) &&
        !has(subject, "including _* NUMBER <noun-word>{0,2} <tests> | NUMBER test? suites"))
        return count.begin->number;
    if (find(tail,
             "^ <adverb>* (with|at)? [ALLOF] | "
             "^ <adverb>* with all? [NUMBER] (tests|specs|examples|passed|passing) "
             "(?! skipped|failing|ignored)",
             &count) ||
        find(subject.end[-1].aside, "^ all? [NUMBER|ALLOF] (tests|specs|cases|of them|total|in total)* $",
             &count))
        return count.begin->number;
    return NO_COUNT;
}

/* Whether a neighbour says that something passed, so that a bare "73 tests" is its count. */
static bool is_beside_pass(const struct message_reader *reader, const struct clause *clause)
{
    const struct clause *previous = clause->previous, *next = clause->next;

    if (previous && has(previous->span, "<good>") &&
        reader->first_statement < reader->message->statements.count &&
        !has(previous->span, "(NUMBER|ALLOF) (?! test? suites|packages|files|crates)"))
        return true;
    bool ticked = streq(reader->tokens->symbol, "tick") || (next && has(next->span, "^ all? <passes> $"));
    return ticked && (tests_meant(reader) != MEANT_NONE || has(clause->span, "tests"));
}

/* "Passed: 212", and Maven's "Tests run: 18, Failures: 0". */
static bool follows_count_label(const struct message_reader *reader, const struct clause *clause)
{
    if (!clause->previous || clause->link != LINK_COLON)
        return false;
    if (has(clause->previous->span, "^ tests run $"))
        return has(reader->tokens->all, "failures : no") &&
               !has(reader->tokens->all, "(skipped|errors) : NUMBER");
    return has(clause->previous->span, "^ tests? (passed|passing) $");
}

bool find_count(const struct message_reader *reader, const struct clause *clause, struct token_span *count)
{
    struct token_span words = clause->span;
    if (find(words,
             "(^ (SYMBOL|now|all|only|with)*|<reports> all?) [<count>] (tests|specs)? <passes> "
             "(<result-end>|out "
             "of|tests $)",
             count))
        return true;
    if (find(words, "(<reports>|have) [NUMBER] (passing|green) (tests|specs) (in? total|now)? $", count) &&
        !has(words, "EDITED"))
        return true;
    if (find(words, "(gave|got|gives) (me|us)? [<count>] (tests)? <good> | <good> on all [NUMBER] tests",
             count))
        return true;
    if (find(words, "^ we are now? (back at|at) [ALLOF] now? $ | COMMAND executed [ALLOF] successfully",
             count))
        return true;
    if (clause->previous && has(clause->previous->span, "^ all (green|passing) $") &&
        find(words, "^ [ALLOF] $", count))
        return true;
    if (tests_meant(reader) != MEANT_NONE &&
        find(words,
             "(^ SYMBOL?|<reports>|<good>) [ALLOF|PARTOF] tests? "
             "(SYMBOL|now|again|(both|all NUMBER) times|(each|every) time)? $",
             count))
        return true;
    /* A total includes the tests that were skipped. */
    if (is_beside_pass(reader, clause) &&
        !has(reader->tokens->all, "NUMBER (skipped|ignored|pending|xfailed)") &&
        find(words,
             "^ (all|ran|including all)? [NUMBER|ALLOF] (total? (tests|specs|examples|test cases) (in? "
             "total)?|"
             "in? total|of them|$) (across _*|in _)? $",
             count))
        return true;
    if (find(words, "COMMAND (ran|runs|executed) all? [NUMBER] (tests|specs|examples) (<no-trouble>|, ok $)",
             count) &&
        !has(reader->tokens->all, "NUMBER (skipped|ignored|pending)"))
        return true;
    if (follows_count_label(reader, clause) && find(words, "^ [NUMBER] $", count))
        return true;
    return clause->next && has(clause->next->span, "^ no (failures|failed) | ^ ok $") &&
           find(words, "(^|<reports>|ran) [NUMBER] ((tests|examples|specs|runs) run?|run) $", count);
}

/* When a sentence says that the tests pass, a later number of tests in it is their count: "the suite is
 * green, 204 tests on each". */
void read_late_count(struct message_reader *reader)
{
    struct statement *passed = NULL;
    for (size_t i = reader->first_statement; i < reader->message->statements.count; i++)
        if (reader->message->statements.at[i].kind == STATEMENT_TESTS_PASS)
            passed = &reader->message->statements.at[i];
    struct token_span rest, count;
    if (!passed || passed->count != NO_COUNT ||
        !find(reader->tokens->all,
              "(<good>|(exits|exited) no|no <trouble>) ([, NUMBER tests] ,? including|[_+])", &rest) ||
        has(rest, "including (?! all)|(?! them) _ new|added|EDITED|skipped|ignored|from|was|were|(?! as) "
                  "_ before|but|only|<modal>"))
        return;
    if (find(rest,
             "[NUMBER|ALLOF] (test $|tests|specs|examples|test cases|passing|passed|in? total) | [ALLOF] $ | "
             "out of [NUMBER] $",
             &count) &&
        !has((struct token_span){count.end, rest.end},
             "(?! in|across) _ NUMBER (<tests>|<good>|<noun-word> <tests>)") &&
        !has((struct token_span){rest.begin, count.begin},
             "NUMBER (<tests>|<good>|<noun-word> <tests>|<noun-word> and)"))
        passed->count = count.begin->number;
}
