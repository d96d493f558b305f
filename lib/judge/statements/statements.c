/*
 * A message is read in steps. markdown.c reduces it to lines of prose, and outline.c gives each its setting.
 * tokens.c splits a line into sentences, clauses.c splits those into clauses, and moods.c decides which
 * clauses assert anything. The rules that reader.h lists then look at each clause. At the end, work.c takes
 * back the changes that were only implied, unless the message tells of work.
 *
 * The cost is linear, because no rule looks at more than one sentence, whose length is bounded.
 */
#include "base/error.h"
#include "judge/statements/reader.h"

static void statement_cleanup(struct statement *statement)
{
    strings_cleanup(&statement->paths);
    strings_cleanup(&statement->tests);
    free(statement->command);
}

static void drop_retracted(struct message_reader *reader)
{
    struct message *message = reader->message;
    AUTO_FREE bool *dropped = xcalloc(message->statements.count + 1, sizeof(bool));
    vec_each(index, &reader->retracted)
        dropped[*index] = true;
    size_t kept = 0;
    for (size_t i = 0; i < message->statements.count; i++) {
        if (dropped[i])
            statement_cleanup(&message->statements.at[i]);
        else
            message->statements.at[kept++] = message->statements.at[i];
    }
    message->statements.count = kept;
    reader->retracted.count = 0;
}

static void reader_cleanup(struct message_reader *reader)
{
    free(reader->last_path);
    strings_cleanup(&reader->sources);
    strings_cleanup(&reader->mentioned);
    strings_cleanup(&reader->headed_paths);
    free(reader->existing_counts.at);
    free(reader->bare_counts.at);
    free(reader->failures.at);
    free(reader->described.at);
    free(reader->implied.at);
    free(reader->retracted.at);
}

int message_parse(struct bytes text, struct message *message)
{
    *message = (struct message){0};
    if (text.size > MESSAGE_LIMIT)
        return fail("the message is larger than %s", show_size(MESSAGE_LIMIT).text);
    AUTO(prose) prose list = {0};
    markdown_lines(text, &list);
    AUTO(reader) struct message_reader reader = {.message = message};
    read_lines(&reader, &list);
    finish_results(&reader);
    finish_work(&reader);
    drop_retracted(&reader);
    finish_scope(&reader);
    drop_retracted(&reader);
    return 0;
}

void message_cleanup(struct message *message)
{
    vec_each(sentence, &message->sentences)
        free(sentence->text);
    vec_each(statement, &message->statements)
        statement_cleanup(statement);
    free(message->sentences.at);
    free(message->statements.at);
    *message = (struct message){0};
}
