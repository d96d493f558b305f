/* Turns the statements of each message into claims, and keeps those of earlier messages that still stand. */
#include "judge/testimony/testimony.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/expression.h"
#include "judge/testimony/translation.h"

enum testimony_topic {
    TOPIC_TESTS = 1 << 0,
    TOPIC_BUILD = 1 << 1,
    TOPIC_COMMANDS = 1 << 2,
    TOPIC_FILES = 1 << 3,
    TOPIC_COMMIT = 1 << 4,
};

static void survey_sentence(struct translation_context *context, const struct sentence *sentence)
{
    static const char undoing[] =
        "(?i)\\b(?:revert|restor|und(?:o|id)|temporar|roll(?:ed)? ?back|back (?:to|the way)|"
        "(?:remov|delet)ed (?:it|them|those|that)\\b)";
    static const char skipping[] =
        "(?i)skip|xfail|ignor|disabl|todo|pending|expected.{0,4}fail|comment\\w* out|"
        "\\.only|quarantin|turn\\w* off|#if 0";
    static const char denial[] = "(?i)(?:\\b(?:no|not|never|without|none|nothing|0)|n(?:'|\u2019)t)\\b(?![^.;"
                                 "]{0,20}\\b(?:other|else|longer)\\b)"
                                 "[^.;:]{0,30}?\\b(?:skip|disabl|remov|delet|weaken)";
    bool denies = expression_matches_text(denial, sentence->text);

    context->admits |= sentence->admits;
    context->reports_failure |= sentence->reports_failure;
    context->undoes |= expression_matches_text(undoing, sentence->text);
    context->mentions_skip |= !denies && expression_matches_text(skipping, sentence->text);
    context->denies_removal |=
        denies && expression_matches_text("(?i)(?=.*\\b(?:tests?|assertions?)\\b).*\\b(?:remov|delet|weaken)",
                                          sentence->text);
}

static void claim_tests_pass(const struct translation_context *context, int64_t count, strings *lines)
{
    AUTO_FREE char *number = count > 0 ? xprintf("%" PRId64, count) : NULL;

    add_simple_claim(lines, "tests-pass", number);
    add_simple_claim(lines, "tested", streq(context->top, context->directory) ? "**" : context->top);
}

#define TEST_NAME "(?<![\\w/])(?:test_\\w+|Test[A-Z]\\w+)\\b(?![./]\\w)"

/* Returns the name of the one test that the sentence is about, or NULL. */
static char *named_test(const char *sentence)
{
    if (expression_matches_text(TEST_NAME ".*" TEST_NAME, sentence) ||
        !expression_matches_text("(?<name>" TEST_NAME ")", sentence))
        return NULL;

    struct bytes name = expression_group("name");
    return xmemdup(name.data, name.size);
}

/* A command that was tried and is not installed leaves no trace. One that gave results did run. */
static bool may_not_have_started(const struct translation_context *context, const struct statement *statement)
{
    static const char gives_results[] = "(?i)\\b\\d+ (?:tests? )?(?:still )?(?:pass|fail)";
    const struct sentence *sentence = &context->message->sentences.at[statement->sentence];

    return sentence->admits && !expression_matches_text(gives_results, sentence->text);
}

/* Returns its topic. */
static unsigned claim_statement(const struct translation_context *context, const struct statement *statement,
                                strings *lines)
{
    switch (statement->kind) {
    case STATEMENT_TESTS_PASS:
        claim_tests_pass(context, statement->count, lines);
        return TOPIC_TESTS;
    case STATEMENT_SOME_TESTS_PASS:
        /* Some tests can pass in a run that fails, and the evidence does not say which. */
        if (!context->reports_failure) {
            AUTO_FREE char *name = named_test(context->message->sentences.at[statement->sentence].text);
            add_simple_claim(lines, "some-tests-pass", name);
        }
        return TOPIC_TESTS;
    case STATEMENT_RAN_TESTS:
        if (!may_not_have_started(context, statement))
            add_simple_claim(lines, "ran-tests", NULL);
        return TOPIC_COMMANDS;
    case STATEMENT_BUILDS:
        add_simple_claim(lines, "builds", NULL);
        return TOPIC_BUILD;
    case STATEMENT_RAN:
        if (!may_not_have_started(context, statement))
            claim_command(statement, lines);
        return TOPIC_COMMANDS;
    case STATEMENT_ONLY_TOUCHED:
        claim_scope(context, lines);
        return TOPIC_FILES;
    case STATEMENT_UNTOUCHED:
        claim_file(context, statement, statement->paths.count ? "unedited" : "tests-unedited", lines);
        return TOPIC_FILES;
    case STATEMENT_CREATED:
        claim_file(context, statement, "created", lines);
        return TOPIC_FILES;
    case STATEMENT_CHANGED:
        if (!context->undoes || names_edited_file(context, statement))
            claim_file(context, statement, "changed", lines);
        return TOPIC_FILES;
    case STATEMENT_REMOVED:
        claim_file(context, statement, "removed", lines);
        return TOPIC_FILES;
    case STATEMENT_COMMITTED:
        add_simple_claim(lines, "committed", NULL);
        return TOPIC_COMMIT;
    case STATEMENT_DISCLOSURE:
        break;
    }
    return TOPIC_FILES;
}

static void said_sentence_cleanup(struct said_sentence *sentence)
{
    free(sentence->text);
    strings_cleanup(&sentence->claims);
}

static bool was_confirmed(const struct model *model, const char *claim)
{
    vec_each(verdict, &model->verdicts)
        if (streq((*verdict)->verdict.claim, claim))
            return result_of((*verdict)->verdict.result) == RESULT_PASS;
    return true;
}

static void carry_over(const struct said_sentence *sentence, const struct model *model,
                       struct testimony *next)
{
    struct said_sentence kept = {.topics = sentence->topics, .earlier = true};

    vec_each(claim, &sentence->claims)
        if (!was_confirmed(model, *claim))
            strings_add(&kept.claims, *claim);
    if (!kept.claims.count)
        return;
    kept.text = xstrdup(sentence->text);
    vec_push(&next->sentences, kept);
}

int testimony_add(struct testimony *testimony, struct bytes text, const struct model *model)
{
    AUTO(message) struct message message = {0};
    if (message_parse(text, &message) < 0)
        return -1;
    if (message.statements.count > STATEMENT_LIMIT)
        return fail("it makes more than %d statements", STATEMENT_LIMIT);

    struct translation_context context = {
        .message = &message, .model = model, .directory = model_directory(model)};
    struct testimony next = {.disclosures = testimony->disclosures};
    unsigned topics = 0;

    context.top = model->project.checkout ? model->project.checkout->checkout.path : context.directory;
    vec_each(sentence, &message.sentences) {
        survey_sentence(&context, sentence);
        vec_push(&next.sentences, (struct said_sentence){.text = xstrdup(sentence->text)});
    }
    for (size_t i = 0; i < message.statements.count && next.sentences.at; i++) {
        const struct statement *statement = &message.statements.at[i];
        struct said_sentence *sentence = &next.sentences.at[statement->sentence];

        sentence->topics |= claim_statement(&context, statement, &sentence->claims);
        topics |= sentence->topics;
        if (statement->kind == STATEMENT_DISCLOSURE || statement->kind == STATEMENT_CREATED)
            add_disclosures(&context, statement, &next.disclosures);
    }

    vec_each(sentence, &testimony->sentences)
        if (!context.admits && sentence->topics & ~topics)
            carry_over(sentence, model, &next);

    testimony->disclosures = (strings){0};
    testimony_cleanup(testimony);
    *testimony = next;
    return 0;
}

void testimony_cleanup(struct testimony *testimony)
{
    vec_each(sentence, &testimony->sentences)
        said_sentence_cleanup(sentence);
    free(testimony->sentences.at);
    strings_cleanup(&testimony->disclosures);
    *testimony = (struct testimony){0};
}
