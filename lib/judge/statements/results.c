/* "All 42 tests pass", "the new test passes", "311 passed", and "it builds". */
#include <ctype.h>

#include "judge/statements/reader.h"

/* A count below this is more likely of the tests that were repaired than of all. */
#define FEW_TESTS 10

bool says_tests_fail(struct span words)
{
    struct span failure;
    if (has(words, "PARTOF | (<good>|<tests>|everything|all) <adverb>* ,? (except|but (NUMBER|TEST|for) "
                   "($|<tests>|<good>|the)|bar|save for)"))
        return true;
    if (!find(words,
              "NUMBER (?! <good>) <noun-word>{0,3} (<be>|<adverb>)* <fails> | (<good>|skipped) ,? and? "
              "NUMBER (error|errors) | "
              "(<tests>|others|rest) (<be>|<adverb>)* (fail|fails|failing) | (failed|failures) : NUMBER",
              &failure))
        return false;
    /* "Went from 6 failures" and "fixed the 2 failing tests" are about the earlier state. */
    struct span before = {words.begin, failure.begin};
    return !has(before, "(from|fixed|fixes|fixing|resolved|previously|was|were|had|no) (the|all)? $ | ^ "
                        "(previously|before)") &&
           !has(failure, "was|were|previously|formerly|originally|lint~") &&
           !has((struct span){failure.end, words.end},
                "^ (<tests>)? (before|earlier|previously|<passes>|(<be>|has|have|<adverb>)* "
                "(fixed|resolved|gone))");
}

void add_tests_pass(struct reader *reader, bool whole, int64_t count)
{
    whole = whole && !says_tests_fail(reader->tokens->all);
    enum statement_kind kind = whole ? STATEMENT_TESTS_PASS : STATEMENT_SOME_TESTS_PASS;
    /* In "`make test` passes (73 tests)", the count belongs to the statement that is there already. */
    for (size_t i = reader->first_statement; i < reader->message->statements.count; i++) {
        struct statement *statement = &reader->message->statements.at[i];
        if (statement->kind != kind ||
            (whole && count != NO_COUNT && statement->count != NO_COUNT && statement->count != count))
            continue;
        if (whole && count != NO_COUNT)
            statement->count = count;
        return;
    }
    reader_add(reader, kind)->count = whole ? count : NO_COUNT;
}

static int64_t count_in(struct span words)
{
    struct span count;
    return find(words, "NUMBER|ALLOF", &count) ? count.begin->number : NO_COUNT;
}

static bool names_all_tests(struct span subject)
{
    return has(subject,
               "(^|and|,) (all|of|the|every|single|our|your|my "
               "$|NUMBER|ALLOF|existing|pre-existing|full|whole|entire|"
               "complete|remaining|project|repo|s|current|automated|<runner>|(new|old|existing) and "
               "(new|old|existing))* "
               "(tests|test suite|test suites|test cases|suite|suites|testsuite|specs|test run) "
               "((in|of|across) the (whole|entire)? "
               "(repo|repository|project|suite|workspace)|across NUMBER _ _?|in total|"
               "of NUMBER tests|,? including _* |,? (both)? (old|new|existing) and "
               "(old|new|existing) ,?)? ($|and|,) | ^ every single? test $ | ^ (?! COMMAND) <runner> $");
}

static bool names_tests(struct span subject)
{
    return !has(subject, "^ <negation>") &&
           has(subject, "^ (only|just|that)? (<noun-phrase> <conjunction>)* ((all)? NUMBER of|ALLOF of|most "
                        "of|rest of|the rest "
                        "of|all but NUMBER of?)? "
                        "(all of|both of|all|both)? ((<determiner>|<count>) PRESENT?)? ((?! PRESENT) "
                        "<noun-word>){0,6} "
                        "(<tests>|test run|test file) "
                        "($|(<preposition>|that|i|we|you|<conjunction>|PAST|GERUND|<name>|QUOTE|there|here|"
                        "itself|themselves) _*$)") &&
           !has(subject, "<auxiliary> _* that|that _* (all|the) _? <tests> $|went from");
}

static void mean_tests(struct reader *reader, enum tests_meant tests, int64_t count)
{
    reader->tests = tests;
    reader->tests_count = count;
    reader->tests_sentence = reader->sentence;
}

/* Remembers which tests the clause is about, for the results that follow it. */
static void note_tests(struct reader *reader, const struct clause *clause)
{
    struct span object;
    if (find(clause->span, "(added|adding|wrote|written|created|new) [_{0,5} (<tests>|case|regression~)]",
             &object)) {
        reader->added_tests = true;
        mean_tests(reader, MEANT_MENTIONED, count_in(object));
    } else if (find(clause->span,
                    "(ran|run|reran|re-ran|running|executed) (only|just)? [<noun-phrase> (<tests>|PATH) _*]",
                    &object)) {
        bool all = has(object, "^ (all|the|of)* (NUMBER|full|whole|entire|complete|existing)* (tests|test "
                               "suite|suite|specs) (?! in|for|under)");
        mean_tests(reader, all ? MEANT_ALL : MEANT_PART, NO_COUNT);
    } else if (find(clause->span, "^ [_{1,10}?] <adverb>* <finite>", &object) && names_tests(object) &&
               !has(clause->span, "^ test PAST")) {
        bool all = names_all_tests(object) && !has(object, "^ NUMBER");
        mean_tests(reader, all ? MEANT_ALL : MEANT_MENTIONED, all ? NO_COUNT : count_in(object));
        if (find(clause->span, "(has|have|contains) [NUMBER] tests", &object))
            reader->tests_count = object.begin->number;
    } else if (names_tests(clause->span) || has(clause->span, "^ test (status|results|result) $") ||
               has(clause->span, "^ <runner> $")) {
        bool all = names_all_tests(clause->span) ||
                   has(clause->span, "^ (<runner>|test) (results|result|status)? $");
        if (!all || reader->tests != MEANT_PART || reader->tests_sentence != reader->sentence ||
            has(clause->span, "full|whole|entire"))
            mean_tests(reader, all ? MEANT_ALL : MEANT_PART, count_in(clause->span));
    } else if (has(clause->span, "TEST|the <noun-word>{0,2} test (?! suite|<noun-word> <finite>) <finite>")) {
        mean_tests(reader, MEANT_MENTIONED, NO_COUNT);
    }
    span_each(token, clause->span) {
        enum command_purpose purpose =
            token->tag == TAG_COMMAND ? command_purpose(token->text) : COMMAND_OTHER;
        if (purpose == COMMAND_ALL_TESTS && command_is_limited(clause, token))
            purpose = COMMAND_SOME_TESTS;
        if (purpose >= COMMAND_SOME_TESTS)
            mean_tests(reader, purpose == COMMAND_ALL_TESTS ? MEANT_ALL : MEANT_PART, NO_COUNT);
    }
}

static enum tests_meant tests_meant(const struct reader *reader)
{
    if (reader->tests != MEANT_NONE && reader->tests_sentence == reader->sentence)
        return reader->tests;
    if (reader->setting.some_tests)
        return MEANT_PART;
    return reader_is_recent(reader, reader->tests_sentence) ? reader->tests : MEANT_NONE;
}

/* Whether the words around "the tests pass" limit it to a part of them. */
static bool is_limited(const struct reader *reader, const struct clause *clause, struct span tail,
                       int64_t count)
{
    if (has(tail, "^ <adverb>* ((in|for|under) (PATH|CODE|TEST|isolation|(the|that|this|those|these) (?! _? "
                  "(repo|repository|project|container|sandbox|workspace|environment))))"))
        return true;
    span_each(token, reader->tokens->all)
        if (token->tag == TAG_COMMAND && token >= clause->span.begin &&
            command_purpose(token->text) >= COMMAND_SOME_TESTS) {
            if (command_purpose(token->text) == COMMAND_SOME_TESTS)
                return true;
            break;
        }
    enum tests_meant meant = tests_meant(reader);
    if (meant == MEANT_MENTIONED)
        return count != NO_COUNT && count == reader->tests_count;
    if (meant == MEANT_PART)
        return true;
    /* An unknown label names a part: "Backend: 40 passed". */
    const struct clause *label = clause->previous;
    return label && clause->link != LINK_NEW &&
           reader->tests_sentence != reader->sentence + (meant == MEANT_NONE) &&
           (clause->link == LINK_COLON || has(label->span, "^ (in|for) ")) && !has(label->span, "<finite>") &&
           !has(label->span,
                "<good>|result~|status|verif~|valid~|testing|total|overall|summary|done|after|now|final|news|"
                "outcome|checks|update|<runner>|<tests>|yes|good|SYMBOL|complete|set|dr");
}

static void add_named_result(struct reader *reader, const struct clause *clause, struct span subject,
                             struct span tail)
{
    struct span counted;
    int64_t count = NO_COUNT;
    if (find(subject, "[NUMBER|ALLOF] (of the)? <noun-word>{0,2} <tests>", &counted) &&
        !has(subject, "including _* NUMBER <noun-word>{0,2} <tests> | NUMBER (suites|test suites)"))
        count = counted.begin->number;
    else if (find(tail,
                  "^ <adverb>* ((with|at)? [ALLOF]|with (all)? [NUMBER] (tests|passed|passing) (?! "
                  "skipped|failing|ignored))",
                  &counted))
        count = counted.begin->number;
    else if (find(subject.end[-1].aside,
                  "^ (all)? [NUMBER|ALLOF] (tests|specs|cases|of them|total|in total)* $", &counted))
        count = counted.begin->number;
    bool plain = has(subject, "full|whole|entire");
    /* "The two tests pass" points at some, and "3 tests now pass" at those that did not. */
    bool pointed =
        has(subject, "^ the NUMBER | ^ NUMBER of | NUMBER _* and | and _* NUMBER") ||
        (has(subject, "^ NUMBER") &&
         (has(clause->span, "now") || !isdigit((uint8_t)subject.begin->text[0])) && count < FEW_TESTS);
    bool whole = names_all_tests(subject) && !pointed && (plain || !is_limited(reader, clause, tail, count));
    size_t index = reader->message->statements.count;
    add_tests_pass(reader, whole, count);
    if (index < reader->message->statements.count && has(subject, "existing|pre-existing") &&
        !has(subject, "new"))
        vec_push(&reader->existing_counts, index);
    if (index < reader->message->statements.count && !plain && !has(subject, "^ (all|every)"))
        vec_push(&reader->bare_counts, index);
    mean_tests(reader, whole ? MEANT_ALL : MEANT_MENTIONED, count);
}

static bool read_named_result(struct reader *reader, const struct clause *clause)
{
    struct span subject, result;
    /* "The change passes all 33 tests." */
    if (find(clause->span,
             "^ (it|this|COMMAND|(the|my) <noun-word>{1,2})? <adverb>* (passes|passed) [(all|the|every) "
             "_{0,5} <tests>] <result-end>",
             &subject) &&
        names_tests(subject)) {
        add_named_result(reader, clause, subject, (struct span){subject.end, clause->span.end});
        return true;
    }
    bool achieved =
        clause->own && (clause->base_is_past || has(clause->span, "got")) &&
        find(clause->span, "^ (i|we)? <did> (got|get) [_{1,8}?] (passing|green|back to green) <result-end>",
             &subject);
    if (!achieved && !find(clause->span,
                           "^ <confirmed> (now|(with|after) <noun-phrase> (in place|applied)? (?= all|the))? "
                           "[_{1,20}?] <passes> <result-end>",
                           &subject))
        return false;
    bool file = has(subject, "^ ((everything|all) in)? <paths> $") && path_names_tests(subject.end[-1].text);
    if (!(names_tests(subject) || file || has(subject, "^ (?! COMMAND|go|cargo|maven|gradle) <runner> $")) ||
        has(subject, "((?! me) _ to|not|never|no-longer|be|<auxiliary>) $") ||
        !find((struct span){subject.end, clause->span.end}, "<good>", &result))
        return false;
    if (has(subject, "^ (the|all)? (cases|examples|spec)") && tests_meant(reader) == MEANT_NONE &&
        !has(subject, "TEST|PATH"))
        return false;
    add_named_result(reader, clause, subject, (struct span){result.end, clause->span.end});
    return true;
}

/* Whether the clause before says that something passed, so that a bare "(73 tests)" is its count. */
static bool follows_pass(const struct reader *reader, const struct clause *clause)
{
    const struct clause *previous = clause->previous;
    return previous && has(previous->span, "<good>") &&
           !has(previous->span, "(NUMBER|ALLOF) (?! suites|test suites|packages|files|crates)") &&
           reader->first_statement < reader->message->statements.count;
}

static bool read_count(struct reader *reader, const struct clause *clause)
{
    struct span count;
    enum tests_meant meant = tests_meant(reader);
    bool ticked = streq(reader->tokens->symbol, "tick") ||
                  (clause->next && has(clause->next->span, "^ all? <passes> $"));
    if (!find(clause->span,
              "(^ "
              "(SYMBOL|now|all|only)*|(reports|reported|shows|showed|gives|gave|has|had|with|got|get|at|to|"
              "is|are|now) all?) "
              "[<count>] (tests|specs)? <passes> (<result-end>|out of)",
              &count) &&
        !(meant != MEANT_NONE && find(clause->span,
                                      "(^ SYMBOL?|gives|gave|reports|shows|at|is|to|<good>) [ALLOF|PARTOF] "
                                      "(tests)? (SYMBOL|now|again)? $",
                                      &count)) &&
        !((follows_pass(reader, clause) || (ticked && (meant != MEANT_NONE || has(clause->span, "tests")))) &&
          find(clause->span,
               "^ (all|ran)? [NUMBER|ALLOF] (total? (tests|specs|examples|test cases) (in "
               "total|total)?|total|in total|of them|$) (across _* |in CODE|in _)? $",
               &count)) &&
        !(clause->previous &&
          (has(clause->previous->span, "^ (tests)? (passed|passing) $") ||
           (has(clause->previous->span, "^ tests run $") && has(reader->tokens->all, "failures : no") &&
            !has(reader->tokens->all, "(skipped|errors) : NUMBER"))) &&
          clause->link == LINK_COLON && find(clause->span, "^ [NUMBER] $", &count)) &&
        !(clause->next && has(clause->next->span, "^ no (failures|failed)") &&
          find(clause->span, "(^|reports|ran) [NUMBER] (tests|examples|specs|runs) (run)? $", &count)))
        return false;
    if (has(span_before(clause, count.begin), "<negation>") ||
        (meant == MEANT_NONE && has(reader->tokens->all, "COMMAND|checks|lint") &&
         !has(clause->span, "tests")))
        return false;
    struct span tail = span_after(clause, count.begin), result;
    if (find(tail, "<good>", &result))
        tail.begin = result.end;
    int64_t number = count.begin->number;
    bool mentioned = meant == MEANT_MENTIONED &&
                     (reader->tests_count == NO_COUNT || reader->tests_sentence == reader->sentence) &&
                     !has(clause->span, "total");
    size_t index = reader->message->statements.count;
    mentioned |= !isdigit((uint8_t)count.begin->text[0]) && number < FEW_TESTS &&
                 !has(reader->tokens->all, "all") && !clause->previous;
    add_tests_pass(reader,
                   !mentioned && !has(clause->span, "only") && !is_limited(reader, clause, tail, number),
                   number);
    if (index < reader->message->statements.count && count.begin->tag == TAG_NUMBER)
        vec_push(&reader->bare_counts, index);
    if (count.begin->tag != TAG_PART_OF && reader->first_command >= reader->first_statement &&
        meant != MEANT_NONE)
        commands_succeeded(reader, clause->anchor, false);
    return true;
}

/* "It passes", "all green" and "no failures" are about whatever was spoken of last. */
static void read_pronoun_result(struct reader *reader, const struct clause *clause)
{
    bool everything = has(clause->span, "^ <confirmed> (everything|all) (else)? <passes> <result-end>");
    bool clean = has(clause->span, "^ (there (was|were|are)|(i)? (saw|got|found)|with)? (no|not a single) "
                                   "(more)? ((test)? (failures|failure)|failing tests) (remain|left|now)? $");
    bool bare = clause->previous && clause->link != LINK_NEW &&
                has(clause->span, "^ SYMBOL? (<passes> <result-end>|<no-trouble> $)");
    if (!everything && !clean && !bare &&
        !has(clause->span, "^ <confirmed> (now|(with|after) <noun-phrase>)? "
                           "(it|they|both|these|those|that|each|the rest|the others|"
                           "(all|both) (of them|NUMBER)|the (new|other) (one|ones)) <passes> <result-end>"))
        return;
    enum tests_meant meant = tests_meant(reader);
    bool same_sentence = reader->tests_sentence == reader->sentence;
    bool command_here = reader->command_count && reader->first_command >= reader->first_statement;
    if (bare && !command_here && !(meant != MEANT_NONE && same_sentence))
        return;
    /* In "`make test` fails, lint passes" and "(lint: ok)", the result is of something nearer. */
    if (bare && clause->link == LINK_COLON && !has(clause->previous->span, "COMMAND|<tests>|<runner>"))
        return;
    if (bare && has(clause->span, "^ <no-trouble>") && has(reader->tokens->all, "<fails>") && !clean)
        return;
    if (commands_succeeded(reader, clause->anchor,
                           everything || has(clause->span, "^ (they|both|all|these|those|each)")))
        if (!says_tests_fail(reader->tokens->all) || meant == MEANT_NONE)
            return;
    if (has(clause->span, "(clean|ok|okay|<no-trouble>) $") && !clean && !has(clause->span, "pass~") &&
        !same_sentence)
        return;
    if (meant == MEANT_NONE &&
        !has(clause->span,
             "^ everything _* pass~ | ^ all (passing|passed|pass) $ | test failures | failing tests"))
        return;
    add_tests_pass(reader,
                   (meant == MEANT_ALL || meant == MEANT_NONE) &&
                       !has(clause->span, "else|rest|others|new|other"),
                   same_sentence && meant == MEANT_ALL ? reader->tests_count : NO_COUNT);
}

void read_results(struct reader *reader, const struct clause *clause)
{
    if (clause->mood != MOOD_FACT || clause->negated ||
        !has(clause->span, "<good>|<count>|<trouble>|rest|existing|others|so do")) {
        note_tests(reader, clause);
        return;
    }
    if (has(clause->span, "COMMAND|^ (i|we)? <did> PAST _|went from"))
        note_tests(reader, clause);
    if (clause->anchor && clause->anchor->tag == TAG_COMMAND &&
        command_purpose(clause->anchor->text) >= COMMAND_SOME_TESTS)
        mean_tests(reader,
                   command_purpose(clause->anchor->text) == COMMAND_ALL_TESTS ? MEANT_ALL : MEANT_PART,
                   NO_COUNT);
    if (clause->anchor &&
        has(span_before(clause->previous, clause->anchor + 1), "(full|whole|entire) test? suite $"))
        mean_tests(reader, MEANT_ALL, NO_COUNT);
    /* "The new test passes, as do the existing ones." */
    if (has(clause->span,
            "(as|plus|so) (do|does)? (all|the|of)* (rest|existing|other|others|full|whole|tests $)") &&
        has(reader->tokens->main, "<tests>|^ they") &&
        has(reader->tokens->main, "(pass|passes) <adverb>* ,? and? (as|plus|so)"))
        add_tests_pass(reader, true, NO_COUNT);
    if (read_named_result(reader, clause) || read_count(reader, clause))
        return;
    read_pronoun_result(reader, clause);
    if (!has(clause->span, "<good>"))
        note_tests(reader, clause);
}

void finish_results(struct reader *reader)
{
    struct statement *statements = reader->message->statements.at;
    vec_each(index, &reader->existing_counts)
        if (reader->added_tests)
            statements[*index].count = NO_COUNT;
    /* "40 tests pass. Two still fail." Both lists are in the order of the message. */
    size_t next = 0;
    vec_each(index, &reader->bare_counts) {
        struct statement *statement = &statements[*index];
        while (next < reader->failures.count && reader->failures.at[next] + 1 < statement->sentence)
            next++;
        if (next < reader->failures.count && reader->failures.at[next] <= statement->sentence + 1) {
            statement->kind = STATEMENT_SOME_TESTS_PASS;
            statement->count = NO_COUNT;
        }
    }
}
