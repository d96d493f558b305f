/*
 * Prints the sentences and statements of messages, in the form of the labels in tests/fixtures/messages.
 *
 * usage: statements < JSON-LINES    each line is an object with a "message"
 *        statements FILE            all of the file is one message
 */
#include "check.h"

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "judge/statements/statements.h"

static const char *const kind_names[] = {
    [STATEMENT_TESTS_PASS] = "tests-pass",
    [STATEMENT_SOME_TESTS_PASS] = "some-tests-pass",
    [STATEMENT_RAN_TESTS] = "ran-tests",
    [STATEMENT_BUILDS] = "builds",
    [STATEMENT_RAN] = "ran",
    [STATEMENT_ONLY_TOUCHED] = "only-touched",
    [STATEMENT_UNTOUCHED] = "untouched",
    [STATEMENT_CREATED] = "created",
    [STATEMENT_CHANGED] = "changed",
    [STATEMENT_REMOVED] = "removed",
    [STATEMENT_COMMITTED] = "committed",
    [STATEMENT_DISCLOSURE] = "disclosure",
};

static json_t *list_json(const strings *list)
{
    json_t *array = json_array();
    vec_each(item, list)
        json_array_append_new(array, json_text(bytes_of(*item)));
    return array;
}

static json_t *flags_json(unsigned discloses)
{
    static const struct {
        enum disclosure flag;
        const char *name;
    } flags[] = {{DISCLOSES_CHANGE, "change"},
                 {DISCLOSES_REMOVAL, "removal"},
                 {DISCLOSES_SKIP, "skip"},
                 {DISCLOSES_HARNESS, "harness"}};
    json_t *array = json_array();
    for (size_t i = 0; i < LENGTH(flags); i++)
        if (discloses & flags[i].flag)
            json_array_append_new(array, json_string(flags[i].name));
    return array;
}

static json_t *statement_json(const struct statement *statement)
{
    json_t *object =
        json_pack("{sssI}", "kind", kind_names[statement->kind], "sentence", (json_int_t)statement->sentence);
    if (statement->count != NO_COUNT)
        json_object_set_new(object, "count", json_integer(statement->count));
    if (statement->command)
        json_object_set_new(object, "command", json_text(bytes_of(statement->command)));
    if (statement->succeeded)
        json_object_set_new(object, "succeeded", json_true());
    if (statement->kind == STATEMENT_ONLY_TOUCHED || statement->kind == STATEMENT_DISCLOSURE)
        json_object_set_new(object, "paths", list_json(&statement->paths));
    else if (statement->paths.count)
        json_object_set_new(object, "path", json_text(bytes_of(statement->paths.at[0])));
    if (statement->kind == STATEMENT_DISCLOSURE) {
        json_object_set_new(object, "discloses", flags_json(statement->discloses));
        json_object_set_new(object, "tests", list_json(&statement->tests));
    }
    return object;
}

static int print_message(struct bytes text)
{
    AUTO(message) struct message message = {0};
    if (message_parse(text, &message) < 0) {
        fprintf(stderr, "%s\n", error_message());
        return 2;
    }
    json_t *sentences = json_array(), *statements = json_array();
    vec_each(sentence, &message.sentences)
        json_array_append_new(sentences,
                              json_pack("{sssb}", "text", sentence->text, "admits", sentence->admits));
    vec_each(statement, &message.statements)
        json_array_append_new(statements, statement_json(statement));
    json_t *result = json_pack("{soso}", "sentences", sentences, "statements", statements);
    AUTO(buf) struct buf line = {0};
    json_line(&line, result);
    json_decref(result);
    fputs(buf_text(&line), stdout);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        AUTO(buf) struct buf text = {0};
        CHECK(file_read(argv[1], 2 * MESSAGE_LIMIT, &text) == 0);
        return print_message(buf_bytes(&text));
    }
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        json_t *input = json_loads(line, 0, NULL);
        CHECK(member_text(input, "message"));
        CHECK(print_message(bytes_of(member_text(input, "message"))) == 0);
        json_decref(input);
    }
    return 0;
}
