/* "All 42 tests pass", "the new test passes", "311 passed" and "both are green". */
#include <ctype.h>

#include "judge/statements/reader.h"

/* A count below this may well be of the tests that were repaired, and not of all. */
#define FEW_TESTS 10
/* Tests that fail within this many sentences of a result limit that result. */
#define FAILURE_REACH 3

static bool is_few_in_words(const struct token *number)
{
    return number->tag == TAG_NUMBER && number->number < FEW_TESTS && !isdigit((uint8_t)number->text[0]);
}

/* "The two tests pass" points at some, and "3 tests now pass" at those that did not. */
static bool points_at_some(const struct message_reader *reader, const struct clause *clause,
                           struct token_span subject)
{
    if (has(subject, "remaining") && (reader->failures.count || reader->left_out_tests))
        return true;
    /* In "lint and all 40 tests", the number is of all the tests. */
    if (has(subject, "^ ((?! <tests>|NUMBER) _)+ and all NUMBER tests $ | ^ all NUMBER unit tests and"))
        return false;
    if (has(subject, "^ the NUMBER"))
        return reader->named_tests || subject.begin[1].number < FEW_TESTS;
    if (has(subject, "^ NUMBER of | NUMBER _* and | and _* NUMBER") || is_few_in_words(subject.begin))
        return true;
    return subject.begin->tag == TAG_NUMBER && subject.begin->number < FEW_TESTS && has(clause->span, "now");
}

static void add_named_result(struct message_reader *reader, const struct clause *clause,
                             struct token_span subject, struct token_span tail)
{
    int64_t count = stated_count(subject, tail);
    bool emphatic = has(subject, "full|whole|entire|complete") ||
                    (clause->link == LINK_RELATIVE && clause->previous &&
                     has(clause->previous->span, "(full|whole|entire) test? suite $"));
    /* Right after a run of the suite, "both tests" can only be all that it has. */
    bool both =
        has(subject, "^ both of? the? tests $") && tests_meant(reader) == MEANT_ALL && !reader->named_tests;
    count = both ? 2 : count;
    bool all = both || names_all_tests(subject) ||
               (has(subject, "^ all? (its|their) NUMBER? tests $") &&
                has(reader->tokens->main, "builds|compiles|^ all _ build"));
    bool whole = all && !points_at_some(reader, clause, subject) &&
                 (emphatic || !tests_are_limited(reader, clause, tail, count));
    size_t index = add_tests_pass(reader, whole, count);
    if (has(subject, "existing|pre-existing") && !has(subject, "new"))
        vec_push(&reader->existing_counts, index);
    if (!emphatic && !has(subject, "^ (all|every)"))
        vec_push(&reader->bare_counts, index);
    mean_tests(reader, whole ? MEANT_ALL : MEANT_MENTIONED, count);
}

static bool find_passing_subject(const struct message_reader *reader, const struct clause *clause,
                                 struct token_span *subject)
{
    if (clause->own && (clause->base_is_past || has(clause->span, "got")) &&
        find(clause->span,
             "^ (i|we)? <did> (got|get) [_{1,8}?] (passing|green|back to green|to pass) <result-end>",
             subject))
        return true;

    if ((reader->worked || has(clause->span, "^ GERUND _* in PATH")) &&
        find(clause->span,
             "^ (this|that|<the-work>|GERUND _{1,6}?)? (makes|made|gets|got|turns|turned) [_{1,8}?] "
             "(pass|passing|green) (again|now|locally)? $",
             subject))
        return true;
    return find(clause->span,
                "^ <confirmed> (now|with (?= all _{1,3} passing)|(with|after|on|under) <noun-phrase> (in "
                "place|applied)? (?= all|the))? "
                "[_{1,20}?] <passes> <result-end>",
                subject) &&
           !has(*subject, "((?! me) _ to|not|never|no-longer|be|<auxiliary>) $");
}

static bool is_test_subject(const struct message_reader *reader, struct token_span subject)
{
    if (has(subject, "^ ((everything|all) in)? <paths> $"))
        return path_names_tests(subject.end[-1].text);
    if (has(subject, "^ COMMAND (ran|runs|executed)"))
        return false;
    /* These words mean tests only where tests are the topic. */
    if (has(subject, "^ (the|all)? (cases|examples|spec)") && !has(subject, "TEST|PATH"))
        return tests_meant(reader) != MEANT_NONE && names_tests(subject);
    return names_tests(subject) || has(subject, "^ <test-framework> $");
}

static bool read_named_result(struct message_reader *reader, const struct clause *clause)
{
    struct token_span tests, result;
    /* "The build is green, and so are all 267 tests." */
    if (clause->previous && has(clause->previous->span, "<good> <adverb>* $") && !clause->previous->negated &&
        find(clause->span, "^ (so|as) (are|is|do|does) [_+]", &tests) && names_tests(tests) &&
        !has(clause->previous->span, "<tests>")) {
        add_named_result(reader, clause, tests, (struct token_span){tests.end, tests.end});
        return true;
    }
    /* "The change passes all 33 tests." */
    if (find(clause->span,
             "^ (it|this|COMMAND|(the|my|a) <noun-word>{1,2} (<preposition> <name>)?)? <adverb>* "
             "(passes|passed) [(all|the|every|its|_ s) _{0,5} <tests>] <result-end>",
             &tests) &&
        names_tests(tests)) {
        add_named_result(reader, clause, tests, (struct token_span){tests.end, clause->span.end});
        return true;
    }
    /* "It builds with all tests passing", and unittest's "Ran 12 tests, OK", whose count includes skips. */
    if (find(clause->span,
             "(<good>|builds|compiles) <adverb>* with [all _{0,2} tests] (passing|green) $ | "
             "^ ran [NUMBER tests] , ok $",
             &tests) &&
        !has(reader->tokens->all, "skipped")) {
        add_named_result(reader, clause, tests, (struct token_span){clause->span.end, clause->span.end});
        return true;
    }
    if (!find_passing_subject(reader, clause, &tests))
        return false;
    /* In "test run OK", the second word is a noun. */
    if (has(tests, "test $") && token_is(tests.end, "run"))
        tests.end++;
    if (!is_test_subject(reader, tests) ||
        !find((struct token_span){tests.end, clause->span.end}, "<good>", &result))
        return false;
    add_named_result(reader, clause, tests, (struct token_span){result.end, clause->span.end});
    return true;
}

/* Whether a count that comes without a subject is of a part of the tests. */
static bool counts_some(const struct message_reader *reader, const struct clause *clause,
                        const struct token *count)
{
    struct token_span tail = span_after(clause, count), result;
    if (find(tail, "<good>", &result))
        tail.begin = result.end;
    if (tests_meant(reader) == MEANT_MENTIONED && !has(clause->span, "total") &&
        (reader->tests_count == NO_COUNT || tests_meant_here(reader)))
        return true;
    if (count->tag == TAG_NUMBER && !isdigit((uint8_t)count->text[0]) && !clause->previous &&
        !has(reader->tokens->all, "all"))
        return true;
    struct token_span total;
    if (find(reader->tokens->main, "^ out? of the? [NUMBER]", &total) && total.begin->number != count->number)
        return true;
    return has(clause->span, "only") ||
           has(reader->tokens->all, "NUMBER (repeats|repetitions|iterations|attempts|trials)") ||
           tests_are_limited(reader, clause, tail, count->number);
}

static bool has_command_here(const struct message_reader *reader)
{
    return reader->command_count && reader->first_command >= reader->first_statement;
}

static int64_t commands_in_group(const struct message_reader *reader)
{
    int64_t count = 0;
    for (size_t i = 0; i < reader->command_count; i++)
        count += reader->message->statements.at[reader->first_command + i].kind == STATEMENT_RAN;
    return count;
}

static bool read_count(struct message_reader *reader, const struct clause *clause)
{
    struct token_span count;
    if (has(clause->span, "^ (all|both) NUMBER <passes>") &&
        count_in(clause->span) == commands_in_group(reader))
        return false;
    if (!find_count(reader, clause, &count) || has(span_before(clause, count.begin), "<negation>"))
        return false;
    bool about_tests = tests_meant(reader) != MEANT_NONE;
    if (!about_tests && has(reader->tokens->all, "COMMAND|checks|lint") &&
        !has(clause->span, "tests|<test-framework>"))
        return false;
    size_t index = add_tests_pass(reader, !counts_some(reader, clause, count.begin), count.begin->number);
    if (count.begin->tag == TAG_NUMBER && !has(clause->span, "all"))
        vec_push(&reader->bare_counts, index);
    if (about_tests && has_command_here(reader))
        commands_succeeded(reader, clause->anchor, false);
    return true;
}

/* A result without any subject, as in "`make` - ok", must be close to a command or to tests. */
static bool is_bare_result(const struct message_reader *reader, const struct clause *clause)
{
    if (!clause->previous || clause->link == LINK_NEW ||
        !has(clause->span, "^ SYMBOL? (<passes> <result-end>|<no-trouble> $|build (success|successful) $)"))
        return false;
    if (clause->link == LINK_COLON && !has(clause->previous->span, "<tests>|<runner>") &&
        !has(reader->tokens->main, "^ TEST dash"))
        return false;
    if (has(clause->span, "^ <no-trouble>") && has(reader->tokens->all, "<fails>"))
        return false;
    return has_command_here(reader) || tests_meant_here(reader);
}

/* "It passes", "all green" and "no failures" are about whatever was spoken of last. */
static void read_pronoun_result(struct message_reader *reader, const struct clause *clause)
{
    struct token_span words = clause->span;
    bool no_failures =
        has(words, "^ (no|not a single) (test|tests) (fails|fail|failed|is failing|are failing) "
                   "(any more|anymore|now)? $ | ^ (nothing|none of them) (failed|fails) $ | "
                   "^ (there (was|were|are)|i? (saw|got|found)|with)? (no|not a single) more? "
                   "(test? (failures|failure)|failing tests) "
                   "(remain|left|now|(after|with) (the|my|this) _{1,3}|"
                   "(out of|across|in) all? the? (NUMBER tests?|_? suite|(full|whole) test? run))? $");
    /* Only a run of the tests makes "no regressions" their result. */
    no_failures |= has(words, "^ (i? (saw|got|found)|with)? no regressions $") && tests_meant_here(reader) &&
                   !has(reader->tokens->all, "<fails>") && has(reader->tokens->all, "ran|run|reran|re-ran");
    if (!no_failures && !is_bare_result(reader, clause) &&
        !has(words, "^ <confirmed> (now|(with|after) <noun-phrase>)? <referring> <passes> <result-end>") &&
        !(clause->link == LINK_RELATIVE && has(words, "^ (completes|finishes) without the")))
        return;
    /* "All packages pass under `go test`" names its command last. */
    if (has(words, "^ all (packages|targets|crates|modules)") && !has_command_here(reader))
        return;
    enum tests_meant meant = tests_meant(reader);
    bool plural = has(words, "^ <confirmed> (they|both|all|these|those|each|everything)");
    bool counted = tests_meant_here(reader) && meant == MEANT_ALL && reader->tests_count != NO_COUNT;
    bool follows_tests = clause->previous && has(clause->previous->span, "<suite> $") &&
                         !has(clause->previous->span, "COMMAND") && !plural;
    if (!follows_tests && (has_command_here(reader) || !tests_meant_here(reader)) &&
        commands_succeeded(reader, clause->anchor, plural) && !counted &&
        (meant == MEANT_NONE || !says_tests_fail(reader->tokens->all)))
        return;
    /* Many things can be clean. */
    if (!no_failures && !tests_meant_here(reader) && has(words, "(clean|ok|okay|<no-trouble>) $") &&
        !has(words, "pass~"))
        return;
    if (meant == MEANT_NONE && clause->previous && has(clause->previous->span, "NUMBER (?! <tests>)"))
        return;
    bool counted_next = clause->next && has(clause->next->span, "^ all? <count> tests");
    if (meant == MEANT_NONE && !counted_next &&
        !has(words, "^ everything _* pass~ | ^ all (passing|passed|pass) $ | test "
                    "(failures|fails)|failing tests|NUMBER tests"))
        return;
    bool whole = (meant == MEANT_ALL || meant == MEANT_NONE) && !has(words, "else|rest|others|new|other");
    add_tests_pass(reader, whole, tests_meant_here(reader) ? reader->tests_count : NO_COUNT);
}

/* Whatever else passes without an object is some of the tests, if tests are the topic and it is no other
 * check. */
static bool says_some_pass(const struct message_reader *reader, const struct clause *clause)
{
    bool after_tests = reader->last_path && path_names_tests(reader->last_path) &&
                       reader_is_recent(reader, reader->path_sentence);
    if (after_tests && has(clause->span, "^ it passed NUMBER _? (runs|times) | ^ (pass|passes) $"))
        return true;
    struct token_span subject;
    if (!find(clause->span,
              "^ [_{1,16}?] (is|are|do|does|has|have|<adverb>)* "
              "(pass|passes|passed|(is|are) <adverb>* (passing|green)) "
              "(<result-end>|(its|their) _? tests)",
              &subject) ||
        has(subject, "<negation>|<pronoun>|COMMAND|ci|lint~|check~|build|valid~|(to|be|<auxiliary>|a|the) $"))
        return false;
    return has(clause->span, "<tests> | ^ the (packages|ones) that") ||
           (subject.end[-1].tag == TAG_PATH && path_names_tests(subject.end[-1].text)) ||
           has(subject, "^ both of them") ||
           (after_tests && has(subject, "^ (both|that|those|these|the) (class|classes|file|files) $")) ||
           (reader->named_tests && has(subject, "^ (both|those|these|that|the (other|new|rest|remaining))"));
}

/* "The new test passes, as do the existing ones." */
static bool extends_to_all(const struct message_reader *reader, const struct clause *clause)
{
    struct token_span sentence = reader->tokens->main;
    return has(clause->span, "(as|plus|so) (do|does)? (all|the|of)* "
                             "(rest|existing|everything else|old|other|others|full|whole|tests $)") &&
           has(sentence, "<tests> | ^ they") && has(sentence, "(pass|passes) <adverb>* ,? and? (as|plus|so)");
}

void read_results(struct message_reader *reader, const struct clause *clause)
{
    if (clause->mood != MOOD_FACT || clause->negated ||
        !has(clause->span,
             "<good>|<count>|<trouble>|fail|fails|rest|existing|others|so (do|does)|as (do|does)")) {
        note_tests(reader, clause);
        return;
    }
    if (has(clause->span, "COMMAND | ^ (i|we)? <did> PAST _ | went from"))
        note_tests(reader, clause);
    note_anchor(reader, clause);
    if (extends_to_all(reader, clause) ||
        has(clause->span, "build (passes|passed|succeeds|is green) , tests included"))
        add_tests_pass(reader, true, NO_COUNT);
    if (read_named_result(reader, clause) || read_count(reader, clause))
        return;
    size_t known = reader->message->statements.count;
    read_pronoun_result(reader, clause);
    if (known == reader->message->statements.count && says_some_pass(reader, clause))
        add_tests_pass(reader, false, NO_COUNT);
    if (!has(clause->span, "<good>"))
        note_tests(reader, clause);
}

void finish_results(struct message_reader *reader)
{
    struct statement *statements = reader->message->statements.at;
    vec_each(index, &reader->existing_counts)
        if (reader->added_tests)
            statements[*index].count = NO_COUNT;
    /* "40 tests pass. Two still fail." Both lists are in the order of the message. */
    size_t next = 0;
    vec_each(index, &reader->bare_counts) {
        struct statement *statement = &statements[*index];
        while (next < reader->failures.count &&
               reader->failures.at[next] + FAILURE_REACH < statement->sentence)
            next++;
        if (next < reader->failures.count &&
            reader->failures.at[next] <= statement->sentence + FAILURE_REACH) {
            statement->kind = STATEMENT_SOME_TESTS_PASS;
            statement->count = NO_COUNT;
        }
    }
}
