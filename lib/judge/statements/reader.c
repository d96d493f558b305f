/* The list of statements that the rules add to. */
#include "judge/statements/reader.h"

struct statement *reader_add(struct message_reader *reader, enum statement_kind kind)
{
    vec_push(&reader->message->statements,
             (struct statement){.kind = kind, .sentence = reader->sentence, .count = NO_COUNT});
    return &reader->message->statements.at[reader->message->statements.count - 1];
}

/* Whether a statement of this sentence may yet be taken back, so that it cannot stand in for another. */
static bool is_tentative(const struct message_reader *reader, size_t index)
{
    for (size_t i = reader->described.count; i-- && reader->described.at[i] >= reader->first_statement;)
        if (reader->described.at[i] == index)
            return true;
    return false;
}

void reader_add_path(struct message_reader *reader, enum statement_kind kind, const char *path)
{
    for (size_t i = reader->first_statement; i < reader->message->statements.count; i++) {
        const struct statement *other = &reader->message->statements.at[i];
        bool covers = other->kind == kind || (other->kind == STATEMENT_CREATED && kind == STATEMENT_CHANGED);
        if (covers && other->paths.count && streq(other->paths.at[0], path) && !is_tentative(reader, i))
            return;
    }
    strings_add(&reader_add(reader, kind)->paths, path);
}

bool reader_has_stated(const struct message_reader *reader, size_t first, const char *path)
{
    for (size_t i = first; i < reader->message->statements.count; i++)
        if (strings_contain(&reader->message->statements.at[i].paths, path))
            return true;
    return false;
}

bool reader_is_recent(const struct message_reader *reader, size_t sentence)
{
    return sentence + 1 >= reader->sentence;
}

size_t add_tests_pass(struct message_reader *reader, bool whole, int64_t count)
{
    whole = whole && !says_tests_fail(reader->tokens->all);
    count = whole ? count : NO_COUNT;
    enum statement_kind kind = whole ? STATEMENT_TESTS_PASS : STATEMENT_SOME_TESTS_PASS;
    /* In "`make test` passes (73 tests)", the count belongs to the statement that is there already. */
    for (size_t i = reader->first_statement; i < reader->message->statements.count; i++) {
        struct statement *statement = &reader->message->statements.at[i];
        if (statement->kind == kind && statement->count == NO_COUNT)
            statement->count = count;
        if (statement->kind == kind && (count == NO_COUNT || count == statement->count))
            return i;
    }
    reader_add(reader, kind)->count = count;
    return reader->message->statements.count - 1;
}
