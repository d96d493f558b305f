/* A coding agent's final message. */
#include "tests/fuzz/fuzz.h"

#include "base/text.h"
#include "judge/statements/statements.h"

static void check_text(const char *text)
{
    CHECK(*text && !strchr(text, '\n'));
    check_harmless(bytes_of(text));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    AUTO(message) struct message message = {0};
    CHECK(message_parse((struct bytes){data, size}, &message) == 0);
    vec_each(sentence, &message.sentences) {
        check_text(sentence->text);
        CHECK(utf8_valid(bytes_of(sentence->text)));
    }
    vec_each(statement, &message.statements) {
        enum statement_kind kind = statement->kind;
        CHECK(statement->sentence < message.sentences.count);
        CHECK(statement->count == NO_COUNT || (kind == STATEMENT_TESTS_PASS && statement->count > 0));
        CHECK((kind == STATEMENT_RAN) == (statement->command != NULL));
        CHECK((kind == STATEMENT_DISCLOSURE) == (statement->discloses != 0));
        if (kind == STATEMENT_CREATED || kind == STATEMENT_CHANGED || kind == STATEMENT_REMOVED)
            CHECK(statement->paths.count == 1);
        if (kind == STATEMENT_ONLY_TOUCHED)
            CHECK(statement->paths.count > 0);
        if (statement->command)
            check_text(statement->command);
        vec_each(path, &statement->paths)
            check_text(*path);
    }
    return 0;
}
