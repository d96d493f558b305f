/* Applies every rule to each clause of a sentence. */
#include "judge/statements/reader.h"

static void read_clause(struct message_reader *reader, const struct clause *clause)
{
    size_t first = reader->message->statements.count;
    note_work(reader, clause);
    read_commands(reader, clause);
    read_results(reader, clause);
    read_build(reader, clause);
    read_commit(reader, clause);
    if (!read_scope(reader, clause) && !read_untouched(reader, clause)) {
        read_actions(reader, clause);
        read_entries(reader, clause);
        read_implied(reader, clause);
    }
    read_disclosures(reader, clause, first);
    reader->message->sentences.at[reader->sentence].admits |= clause_admits(clause);
    note_paths(reader, clause);
}

static char *sentence_text(struct bytes source)
{
    struct buf text = {0};
    for (size_t i = 0; i < source.size; i++) {
        if (source.data[i] == CELL_MARK)
            buf_puts(&text, " | ");
        else
            buf_char(&text, source.data[i] == CODE_MARK ? '`' : source.data[i]);
    }
    return buf_take(&text);
}

void read_sentence(struct message_reader *reader, const struct tokens *tokens, const clauses *list)
{
    reader->tokens = tokens;
    reader->sentence = reader->message->sentences.count;
    reader->first_statement = reader->message->statements.count;
    vec_push(&reader->message->sentences, (struct sentence){.text = sentence_text(tokens->source)});
    reader->left_out_tests |=
        has(tokens->main, "skipped|excluded|deselected|not _? run") && !has(tokens->main, "deleted|removed");
    vec_each(clause, list)
        read_clause(reader, clause);
    reader->listed_checks |= reader->setting.topic == TOPIC_CHECKS;
    read_late_count(reader);

    struct sentence *sentence = &reader->message->sentences.at[reader->sentence];
    if (list->count && list->at[0].mood <= MOOD_FACT && says_tests_fail(tokens->all)) {
        sentence->admits = true;
        sentence->reports_failure = true;
        vec_push(&reader->failures, reader->sentence);
    }
    sentence->reports_failure |=
        sentence->admits && has(tokens->all, "<fails>|error~|crash~|hang~|not _{0,2} (pass~|green)");
    reader->tokens = NULL;
}
