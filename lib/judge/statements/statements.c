/*
 * A message is read in steps. markdown.c reduces it to lines of prose, tokens.c splits those into sentences,
 * clauses.c splits these into clauses, and moods.c decides which clauses assert anything. The rules that
 * reader.h lists then look at each clause. This file connects the steps, and carries the setting from
 * headings and lead-ins to the lines below them.
 *
 * The cost is linear, because no rule looks at more than one sentence, whose length is bounded.
 */
#include "base/error.h"
#include "judge/statements/markdown.h"
#include "judge/statements/reader.h"

/* Lists that are nested deeper share the setting of this level. */
#define DEEPEST_LIST 8
#define DEEPEST_HEADING 6
#define MOST_COLUMNS 16

struct outline {
    struct setting heading;
    bool heading_used; /* a block has followed the heading */
    bool open;         /* the last line ended with a colon */
    struct setting
        lead_in[DEEPEST_LIST + 1]; /* what the last line of each depth says of the lines below it */
    size_t key_column;             /* the column of a table that names the file or the command */
    unsigned dropped_columns;      /* a bit for each column about the earlier state */
    struct setting table;
};

struct statement *reader_add(struct reader *reader, enum statement_kind kind)
{
    vec_push(&reader->message->statements,
             (struct statement){.kind = kind, .sentence = reader->sentence, .count = NO_COUNT});
    return &reader->message->statements.at[reader->message->statements.count - 1];
}

void reader_add_path(struct reader *reader, enum statement_kind kind, const char *path)
{
    for (size_t i = reader->first_statement; i < reader->message->statements.count; i++) {
        const struct statement *other = &reader->message->statements.at[i];
        bool covers = other->kind == kind || (other->kind == STATEMENT_CREATED && kind == STATEMENT_CHANGED);
        if (covers && other->paths.count && streq(other->paths.at[0], path))
            return;
    }
    strings_add(&reader_add(reader, kind)->paths, path);
}

bool reader_is_recent(const struct reader *reader, size_t sentence)
{
    return sentence + 1 >= reader->sentence;
}

static void read_clause(struct reader *reader, const struct clause *clause)
{
    size_t first = reader->message->statements.count;
    read_commands(reader, clause);
    read_results(reader, clause);
    read_build(reader, clause);
    read_commit(reader, clause);
    if (!read_scope(reader, clause)) {
        read_actions(reader, clause);
        read_entries(reader, clause);
    }
    read_disclosures(reader, clause, first);
    reader->message->sentences.at[reader->sentence].admits |= clause_admits(clause);
    span_each(token, clause->span) {
        if (token->tag != TAG_PATH)
            continue;
        replace_string(&reader->last_path, xstrdup(token->text));
        reader->path_sentence = reader->sentence;
    }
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

static void read_sentence(struct reader *reader, const struct tokens *tokens, const clauses *list)
{
    reader->tokens = tokens;
    reader->sentence = reader->message->sentences.count;
    reader->first_statement = reader->message->statements.count;
    vec_push(&reader->message->sentences, (struct sentence){.text = sentence_text(tokens->source)});
    vec_each(clause, list)
        read_clause(reader, clause);
    if (list->count && list->at[0].mood <= MOOD_FACT && says_tests_fail(tokens->all)) {
        reader->message->sentences.at[reader->sentence].admits = true;
        vec_push(&reader->failures, reader->sentence);
    }
    reader->tokens = NULL;
}

static struct setting nest(struct setting outer, struct setting inner)
{
    return (struct setting){.topic = inner.topic ?: outer.topic,
                            .mood = MAX(outer.mood, inner.mood),
                            .some_tests = outer.some_tests || inner.some_tests,
                            .path = inner.path ?: outer.path,
                            .renames = outer.renames || inner.renames};
}

/* What a sentence that ends a line says of a list below it. */
static struct setting introduced(struct reader *reader, const struct tokens *tokens, const clauses *list,
                                 bool label)
{
    const struct clause *last = NULL;
    vec_each(clause, list)
        last = clause->anchor ? last : clause;
    if (!last)
        return (struct setting){0};
    /* In "I changed these to fix it:", the main clause decides. */
    while (last->previous && last->link >= LINK_CAUSE && !has(last->span, "<changes>|files|following"))
        last = last->previous;
    struct setting setting = label_setting(last->span);
    bool sentence = has(last->span, "^ (i|we)? <did> EDITED _ | ^ (i|we) <did> PAST");
    if (sentence || !label)
        setting.mood = MOOD_FACT;
    if (last->link == LINK_PURPOSE && last->previous)
        last = last->previous;
    if (label && !sentence)
        setting.mood = MAX(setting.mood, last->mood);
    if (label && has(last->span, "^ (you|he|she|they) | (?! the|NUMBER|key|my|code|file) _ "
                                 "(does|produces|creates|generates|writes|outputs|emits|deletes|removes|"
                                 "modifies|runs|needs|expects) (the following|these)? (files)? $"))
        setting.mood = MAX(setting.mood, MOOD_UNREAL);
    if (setting.topic == TOPIC_NONE && has(tokens->main, "<finite>") &&
        !has(tokens->main, "here|done|complete~"))
        setting.topic = TOPIC_OTHER;
    struct span path;
    if (find(tokens->main, "^ NUMBER? (in|file :)? [PATH] :? $", &path) && !path.begin->aside.begin) {
        strings_add(&reader->headed_paths, path.begin->text);
        setting.path = reader->headed_paths.at[reader->headed_paths.count - 1];
    }
    setting.renames = has(tokens->main, "renamed|renames|moved|converted|migrated|ported");
    setting.some_tests = label && reader->tests == MEANT_PART && reader->tests_sentence == reader->sentence;
    return setting;
}

static bool is_label(const struct line *line, const struct tokens *tokens)
{
    if (line->kind == LINE_HEADING || line->kind == LINE_TABLE_HEAD || line->bold || has(tokens->main, ": $"))
        return true;
    return tokens->main.end - tokens->main.begin <= LONGEST_LABEL && !has(tokens->main, "<name>|:") &&
           !strchr(".!", tokens->source.data[tokens->source.size - 1]);
}

/* Reads the sentences of a line, and returns what the last says of the lines below. */
static struct setting read_line(struct reader *reader, const struct line *line, const char *text,
                                struct setting setting)
{
    struct setting below = {0};
    while (text[strspn(text, " ")]) {
        AUTO(tokens) struct tokens tokens = {0};
        AUTO(clauses) clauses list = {0};
        tokens_read(&text, &tokens);
        reader->setting = setting;
        reader->in_list = line->depth > 0;
        /* A list of changes may be in the imperative, like a commit message, but so may a plan. */
        reader->planning |= has(tokens.all, "plan|propos~|would|will|shall|suggest~|recommend~");
        reader->setting.ticked =
            line->box == BOX_TICKED || (line->depth && setting.topic == TOPIC_CHANGED && !reader->planning);
        if (line->box == BOX_TICKED && setting.mood == MOOD_UNREAL)
            reader->setting.mood = MOOD_FACT;
        if (line->box == BOX_OPEN || (streq(tokens.symbol, "pending") && has(tokens.main, "^ BASE")))
            reader->setting.mood = MAX(setting.mood, MOOD_UNREAL);
        clauses_read(&tokens, reader->setting, &list);
        size_t statements = reader->message->statements.count;
        read_sentence(reader, &tokens, &list);
        below = introduced(reader, &tokens, &list, is_label(line, &tokens));
        if (line->kind == LINE_HEADING && statements == reader->message->statements.count)
            free(reader->message->sentences.at[--reader->message->sentences.count].text);
        /* A label such as "Next:" holds for the rest of its line. */
        if (list.count > 1 && list.at[1].link == LINK_COLON && list.at[1].mood > list.at[0].mood &&
            has(list.at[0].span, "^ (next|plan|todo|option|to BASE)|said|wrote|message"))
            setting.mood = list.at[1].mood;
    }
    return below;
}

static size_t split_cells(const char *text, struct bytes cells[MOST_COLUMNS])
{
    size_t count = 0;
    for (const char *end; count < MOST_COLUMNS && (end = strchr(text, CELL_MARK)); text = end + 1)
        cells[count++] = (struct bytes){text, (size_t)(end - text)};
    return count;
}

static void read_table_head(struct outline *outline, const struct line *line)
{
    struct bytes cells[MOST_COLUMNS];
    size_t count = split_cells(line->text, cells);
    outline->key_column = outline->dropped_columns = 0;
    outline->table = (struct setting){0};
    bool files = false, changes = false, commands = false, results = false;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *cell = xmemdup(cells[i].data, cells[i].size);
        AUTO(tokens) struct tokens tokens = {0};
        tokens_read(&(const char *){cell}, &tokens);
        if (!files && !commands && has(tokens.main, "file|files|path|command|commands"))
            outline->key_column = i;
        files |= has(tokens.main, "file|files|path");
        commands |= has(tokens.main, "command|commands|check");
        changes |= has(tokens.main, "<changes>|<changed>|what i did");
        results |= has(tokens.main, "result|results|status|outcome");
        if (has(tokens.main, "proposed|planned|suggest~|recommend~|needed|expected"))
            outline->table.mood = MOOD_UNREAL;
        if (has(tokens.main, "^ (before|baseline|was|old)"))
            outline->dropped_columns |= 1U << i;
    }
    if (files && changes)
        outline->table.topic = TOPIC_CHANGED;
    else if (commands && results)
        outline->table.topic = TOPIC_CHECKS;
}

/* A row is read as a line of a list, with the file or the command first. */
static void read_row(struct reader *reader, const struct outline *outline, const struct line *line,
                     struct setting setting)
{
    struct bytes cells[MOST_COLUMNS];
    size_t count = split_cells(line->text, cells);
    AUTO(buf) struct buf text = {0};
    if (outline->key_column < count)
        buf_add(&text, cells[outline->key_column].data, cells[outline->key_column].size);
    /* The cells before the key only name the row, unless they say what was done. */
    for (size_t step = 1; step < count; step++) {
        size_t i = (outline->key_column + step) % count;
        if (!cells[i].size || outline->dropped_columns & 1U << i)
            continue;
        buf_char(&text, CELL_MARK);
        buf_add(&text, cells[i].data, cells[i].size);
    }
    read_line(reader, line, buf_text(&text), nest(setting, outline->table));
}

static struct setting setting_of(struct outline *outline, const struct line *line, size_t depth)
{
    bool paragraph = !depth && line->kind == LINE_PROSE && !line->continues;
    /* A heading's mood holds for its lists and its first paragraph. A later paragraph may close the message.
     */
    if (paragraph && outline->heading_used && outline->heading.mood < MOOD_REPORTED)
        outline->heading.mood = MOOD_FACT;
    outline->heading_used = true;
    struct setting setting = outline->heading;
    for (size_t i = 0; i < depth; i++)
        setting = nest(setting, outline->lead_in[i]);
    if (line->continues || line->kind == LINE_TABLE_ROW)
        setting = nest(setting, outline->lead_in[depth]);
    /* "You wrote:" also introduces a paragraph. */
    if (paragraph && outline->open)
        setting.mood = MAX(setting.mood, outline->lead_in[0].mood);
    return setting;
}

static void read_lines(struct reader *reader, const prose *list)
{
    struct outline outline = {0};
    struct setting sections[DEEPEST_HEADING + 1] = {0};
    vec_each(line, list) {
        size_t depth = MIN(line->depth, DEEPEST_LIST);
        if (line->kind == LINE_HEADING) {
            /* A document's title says too little about its sections. */
            struct setting outer = line->level > 2 ? sections[line->level - 1] : (struct setting){0};
            outline = (struct outline){.heading = nest(outer, read_line(reader, line, line->text, outer))};
            for (unsigned level = line->level; level <= DEEPEST_HEADING; level++)
                sections[level] = line->level > 1 ? outline.heading : (struct setting){0};
            continue;
        }
        struct setting setting = setting_of(&outline, line, depth);
        outline.open = false;
        if (line->kind == LINE_TABLE_HEAD) {
            read_table_head(&outline, line);
        } else if (line->kind == LINE_TABLE_ROW) {
            read_row(reader, &outline, line, setting);
        } else if (line->kind == LINE_PROSE) {
            struct setting below = read_line(reader, line, line->text, setting);
            outline.open = !depth && ends_with(line->text, ":");
            /* Plain lines below a lead-in are its list, until another lead-in comes. */
            if (!line->continues || line->bold || ends_with(line->text, ":"))
                outline.lead_in[depth] = below;
        }
    }
}

static void statement_cleanup(struct statement *statement)
{
    strings_cleanup(&statement->paths);
    strings_cleanup(&statement->tests);
    free(statement->command);
}

static void drop_retracted(struct reader *reader)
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
}

static void reader_cleanup(struct reader *reader)
{
    free(reader->last_path);
    strings_cleanup(&reader->headed_paths);
    free(reader->existing_counts.at);
    free(reader->bare_counts.at);
    free(reader->failures.at);
    free(reader->retracted.at);
}

int message_parse(struct bytes text, struct message *message)
{
    *message = (struct message){0};
    if (text.size > MESSAGE_LIMIT)
        return fail("the message is larger than %s", show_size(MESSAGE_LIMIT).text);
    AUTO(prose) prose list = {0};
    markdown_lines(text, &list);
    AUTO(reader) struct reader reader = {.message = message};
    read_lines(&reader, &list);
    finish_results(&reader);
    drop_retracted(&reader);
    finish_scope(&reader);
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
