/* Which tests the message is speaking of, so that "they pass" and "12 passed" are not taken for all of them.
 */
#include "judge/statements/reader.h"

bool names_tests(struct token_span words)
{
    if (has(words, "^ <negation> | <auxiliary> _* that | that _* (all|the) _? <tests> $ | went from"))
        return false;
    return has(words, "^ (only|just|that|<noun-phrase> of)? (<noun-phrase> <conjunction>)* <share>? "
                      "((<determiner>|<count>) PRESENT?)? ((?! PRESENT) <noun-word>){0,6} "
                      "(<tests>|test run|test file) ($|<qualifier> _* $)");
}

bool names_all_tests(struct token_span words)
{
    return has(
        words,
        "(^|and (?! <test-framework> suites)|,) <whole>* <suite> <whole-qualifier>? ($|and|,) | "
        "^ every single? test <whole-qualifier>? $ | ^ <test-framework> $ | "
        "^ (all|its|the)? NUMBER? unit tests (, NUMBER? integration tests)? ,? and NUMBER? doctests $ | "
        "^ all NUMBER? unit tests? and NUMBER? integration tests $");
}

int64_t count_in(struct token_span words)
{
    struct token_span count;
    return find(words, "NUMBER|ALLOF", &count) ? count.begin->number : NO_COUNT;
}

void mean_tests(struct message_reader *reader, enum tests_meant tests, int64_t count)
{
    reader->tests = tests;
    reader->named_tests |= tests == MEANT_MENTIONED || tests == MEANT_PART;
    reader->tests_count = count;
    reader->tests_sentence = reader->sentence;
}

bool tests_meant_here(const struct message_reader *reader)
{
    return reader->tests != MEANT_NONE && reader->tests_sentence == reader->sentence;
}

enum tests_meant tests_meant(const struct message_reader *reader)
{
    if (tests_meant_here(reader))
        return reader->tests;
    if (reader->setting.some_tests)
        return MEANT_PART;
    return reader_is_recent(reader, reader->tests_sentence) ? reader->tests : MEANT_NONE;
}

bool command_is_limited(const struct clause *clause, const struct token *command)
{
    return has(span_after(clause, command),
               "^ (on|for|against|in) (PATH|TEST|CODE|(the|that|this|those) <noun-word>{0,2} (<file>|"
               "<tests>|crate))");
}

static enum tests_meant tests_of_command(const struct token *token)
{
    enum command_purpose purpose = token->tag == TAG_COMMAND ? command_purpose(token->text) : COMMAND_OTHER;
    if (purpose < COMMAND_SOME_TESTS)
        return MEANT_NONE;
    return purpose == COMMAND_ALL_TESTS ? MEANT_ALL : MEANT_PART;
}

/* "The suite now has 52 tests" and "the login test hung". */
static void note_subject(struct message_reader *reader, const struct clause *clause,
                         struct token_span subject)
{
    struct token_span total;
    if (!names_all_tests(subject) || has(subject, "^ NUMBER"))
        mean_tests(reader, MEANT_MENTIONED, count_in(subject));
    else if (find(clause->span, "(has|have|contains) [NUMBER] tests", &total))
        mean_tests(reader, MEANT_ALL, total.begin->number);
    else
        mean_tests(reader, MEANT_ALL, NO_COUNT);
}

/* "Tests:" and "Unit tests:". */
static void note_label(struct message_reader *reader, struct token_span label)
{
    bool all = names_all_tests(label) || has(label, "^ (<runner>|test) (results|result|status)? $");
    /* After a command that ran a part, a plain "tests" means that part. */
    if (all && tests_meant_here(reader) && reader->tests == MEANT_PART && !has(label, "full|whole|entire"))
        return;
    enum tests_meant some = has(label, "^ NUMBER (more|new|extra)") ? MEANT_MENTIONED : MEANT_PART;
    mean_tests(reader, all ? MEANT_ALL : some,
               has(label, "NUMBER test? suites") ? NO_COUNT : count_in(label));
}

void note_tests(struct message_reader *reader, const struct clause *clause)
{
    struct token_span words = clause->span, part;
    if (has(words, "^ the? tests (are|were)? unaffected $ | ^ (final|grand) (tally|total|count) $ | "
                   "^ i? (ran|reran|re-ran) everything $ | ^ (full|whole) test? suite (run|rerun) $")) {
        mean_tests(reader, MEANT_ALL, NO_COUNT);
    } else if (find(words, "(added|adding|wrote|written|created|new) [_{0,5} (<tests>|case|regression~)]",
                    &part)) {
        reader->added_tests = true;
        mean_tests(reader, MEANT_MENTIONED, count_in(part));
    } else if (find(words,
                    "(ran|run|reran|re-ran|running|executed) (only|just)? "
                    "[(<noun-phrase> <conjunction>)? <noun-phrase> (<tests>|PATH) _*]",
                    &part)) {
        mean_tests(reader,
                   has(part, "(^|and) <whole>* <suite> (?! in|for|under (PATH|CODE|the))") ? MEANT_ALL
                                                                                           : MEANT_PART,
                   has(part, "^ all? NUMBER tests $") ? count_in(part) : NO_COUNT);
    } else if (find(words,
                    "^ (the? same|there are now|still) [NUMBER] tests (as before|in total)? $ | "
                    "test count (went|goes|rose|is up) from NUMBER to [NUMBER] $",
                    &part)) {
        mean_tests(reader, MEANT_ALL, part.begin->number);
    } else if (find(words, "^ (?! test PAST) [_{1,10}?] <adverb>* <finite>", &part) && names_tests(part)) {
        note_subject(reader, clause, part);
    } else if ((names_tests(words) && !has(words, "_ PAST (<count>|<determiner>) | ^ got")) ||
               has(words, "^ (test (status|results|result)|<runner>) $")) {
        note_label(reader, words);
        /* The note of a listed file tells which tests were written, and not which were run. */
        if (reader->tests == MEANT_PART && clause->previous && has(clause->previous->span, "^ <paths> $"))
            reader->tests = MEANT_MENTIONED;
    } else if (find(words,
                    "[(the <noun-word>{0,2} (tests|test|suite)|TEST)] ($|<finite>|<preposition> (?! _* "
                    "<finite>))",
                    &part)) {
        note_subject(reader, clause,
                     has(words, "<tests> <preposition>") ? (struct token_span){part.begin, words.end} : part);
    } else if (has(words, "TEST")) {
        mean_tests(reader, MEANT_MENTIONED, NO_COUNT);
    } else if (tests_meant(reader) == MEANT_MENTIONED &&
               has(words, "^ (it|they) PAST | (ran|reran) (it|them)")) {
        mean_tests(reader, MEANT_MENTIONED, reader->tests_count);
    }
    int64_t count =
        find(words, "COMMAND (ran|runs|executed|collected) all? [NUMBER] (tests|specs|scenarios|cases)",
             &part)
            ? part.begin->number
            : NO_COUNT;
    span_each(token, words) {
        enum tests_meant meant = tests_of_command(token);
        if (meant != MEANT_NONE)
            mean_tests(reader, command_is_limited(clause, token) ? MEANT_PART : meant, count);
    }
}

void note_anchor(struct message_reader *reader, const struct clause *clause)
{
    if (clause->link != LINK_ASIDE || !clause->previous)
        return;
    enum tests_meant meant = tests_of_command(clause->anchor);
    if (has(span_before(clause->previous, clause->anchor + 1), "(full|whole|entire) test? suite $"))
        meant = MEANT_ALL;
    if (meant != MEANT_NONE)
        mean_tests(reader, meant, NO_COUNT);
}

/* A label that is not known to be general names a part: "Backend: 40 passed". */
static bool is_under_label(const struct clause *clause)
{
    const struct clause *label = clause->previous;
    if (!label || clause->link == LINK_NEW || (clause->link != LINK_COLON && !has(label->span, "^ (in|for)")))
        return false;
    return !has(label->span,
                "<finite>|<good>|<runner>|<tests>|SYMBOL|result~|status|verif~|valid~|testing|total|"
                "overall|regression~|tally|summary|done|after|now|final|news|outcome|checks|update|yes|"
                "good|complete|set|dr|each|both");
}

bool tests_are_limited(const struct message_reader *reader, const struct clause *clause,
                       struct token_span tail, int64_t count)
{
    if (has(tail, "^ <adverb>* (in|for|under) (PATH|CODE|TEST|isolation|"
                  "(the|that|this|those|these) (?! _{0,2} (repo|repository|project|container|sandbox|"
                  "workspace|environment|detector|sanitizer|sanitizers|emulator|debugger)))"))
        return true;
    if (has(tail, "excluding|<tests> (excluded|deselected|disabled|filtered out)"))
        return true;
    /* The command may follow: "all 5 tests pass with `pytest test_a.py`". */
    const struct token *token = clause->span.begin;
    while (token < reader->tokens->all.end && tests_of_command(token) == MEANT_NONE)
        token++;
    if (tests_of_command(token) == MEANT_PART)
        return true;
    enum tests_meant meant = tests_meant(reader);
    if (meant == MEANT_MENTIONED)
        return count != NO_COUNT && count == reader->tests_count;
    return meant == MEANT_PART ||
           (!tests_meant_here(reader) && !has(clause->span, "^ i") && is_under_label(clause));
}
