/* Carries the setting from headings, lead-ins and the heads of tables to the lines below them. */
#include "judge/statements/reader.h"

/* Lists that are nested deeper share the setting of this level. */
#define DEEPEST_LIST 8
#define DEEPEST_HEADING 6
#define MOST_COLUMNS 16

struct outline {
    struct line_setting heading;
    bool heading_used; /* a block has followed the heading */
    bool open;         /* the last line ended with a colon */
                       /* What the last line of each depth says of the lines below it. */
    struct line_setting lead_in[DEEPEST_LIST + 1];
    size_t key_column;        /* the column of a table that names the file or the command */
    unsigned dropped_columns; /* a bit for each column about the earlier state */
    struct line_setting table;
};

static struct line_setting nest(struct line_setting outer, struct line_setting inner)
{
    return (struct line_setting){.topic = inner.topic ?: outer.topic,
                                 .mood = MAX(outer.mood, inner.mood),
                                 .some_tests = outer.some_tests || inner.some_tests,
                                 .path = inner.path ?: outer.path,
                                 .renames = outer.renames || inner.renames};
}

/* Whether a list that follows `last` is of the work. A lead-in with a colon may name something else. */
static bool announces_work(const struct message_reader *reader, const struct clause *last, bool label)
{
    return reader->worked && !label && reader->work_sentence + 1 == reader->message->sentences.count &&
           last->mood == MOOD_FACT && !has(last->span, "PATH|not|never|no|nothing|<fails>|still");
}

/* What a sentence that ends a line says of a list below it. */
static struct line_setting introduced(struct message_reader *reader, const struct tokens *tokens,
                                      const clauses *list, bool label)
{
    const struct clause *last = NULL;
    vec_each(clause, list)
        last = clause->anchor ? last : clause;
    /* A label such as "Where" has no clause, since the word would only link one. */
    if (!last)
        return label_setting(tokens->main);
    /* In "I changed these to fix it:", the main clause decides. */
    while (last->previous && last->link >= LINK_CAUSE && !has(last->span, "<changes>|files|following"))
        last = last->previous;
    struct line_setting setting = label_setting(last->span);
    bool sentence = has(last->span, "^ (i|we)? <did> EDITED _ | ^ (i|we) <did> PAST");
    if (sentence || !label)
        setting.mood = MOOD_FACT;
    if (last->link == LINK_PURPOSE && last->previous)
        last = last->previous;
    if (label && !sentence)
        setting.mood = MAX(setting.mood, last->mood);
    if (label &&
        has(last->span, "^ (you|he|she|they) | "
                        "(?! the|NUMBER|key|my|code|file) _ (does|produces|creates|generates|writes|outputs|"
                        "emits|deletes|removes|modifies|runs|needs|expects) (the following|these)? files? $"))
        setting.mood = MAX(setting.mood, MOOD_UNREAL);
    if (setting.topic == TOPIC_NONE && announces_work(reader, last, label))
        setting.topic = TOPIC_SUMMARY;
    bool under_changes = !label && reader->setting.topic == TOPIC_CHANGED;
    if (setting.topic == TOPIC_NONE && !under_changes && has(tokens->main, "<finite>") &&
        !has(tokens->main, "here|done|complete~"))
        setting.topic = TOPIC_OTHER;
    struct token_span path;
    if (find(tokens->main, "^ NUMBER? (in|file :)? [PATH] :? $", &path) && !path.begin->aside.begin) {
        strings_add(&reader->headed_paths, path.begin->text);
        setting.path = reader->headed_paths.at[reader->headed_paths.count - 1];
    }
    setting.renames = has(tokens->main, "renamed|renames|moved|converted|migrated|ported");
    setting.some_tests = label && reader->tests == MEANT_PART && reader->tests_sentence == reader->sentence;
    return setting;
}

static bool is_label(const struct prose_line *line, const struct tokens *tokens)
{
    if (line->kind == LINE_HEADING || line->kind == LINE_TABLE_HEAD || line->bold || has(tokens->main, ": $"))
        return true;
    return tokens->main.end - tokens->main.begin <= LONGEST_LABEL && !has(tokens->main, "<name>|:") &&
           !strchr(".!", tokens->source.data[tokens->source.size - 1]);
}

/* Adds what a check box or an emoji says of a sentence. */
static struct line_setting marked_setting(const struct message_reader *reader, const struct prose_line *line,
                                          const struct tokens *tokens, struct line_setting setting)
{
    /* A list of changes may be in the imperative, like a commit message, but so may a plan. */
    bool changes =
        setting.topic == TOPIC_CHANGED || (setting.topic == TOPIC_SUMMARY && has(tokens->main, "PATH $"));
    setting.ticked = line->box == BOX_TICKED || (line->depth && changes && !reader->planning);
    setting.checked = line->box == BOX_TICKED;
    setting.narrated = line->depth && reader->narrating;
    if (line->box == BOX_TICKED && setting.mood == MOOD_UNREAL)
        setting.mood = MOOD_FACT;
    bool crossed = streq(tokens->symbol, "cross") && !has(tokens->all, "COMMAND|<fails>|<negation>|PARTOF");
    bool pending = streq(tokens->symbol, "pending") && has(tokens->main, "^ BASE");
    /* "I could add a flag. That only touches a.py." */
    bool proposed = reader->proposing && !has(tokens->main, "now|<good>|builds|compiles") &&
                    has(tokens->main, "^ (this|that|it|<the-work>) <adverb>* <s-form> _* PATH");
    if (line->box == BOX_OPEN || crossed || pending || proposed)
        setting.mood = MAX(setting.mood, MOOD_UNREAL);
    return setting;
}

static void note_proposal(struct message_reader *reader, const struct tokens *tokens)
{
    if (has(tokens->main,
            "^ (i|we) (could|can|might) (?! not|confirm|only) | "
            "^ (there are|i see)? NUMBER (possible)? (ways|options|approaches|choices|alternatives)"))
        reader->proposing = true;
    if (has(tokens->main, "(^|i) <did> PAST"))
        reader->proposing = false;
}

static bool says_nothing(const struct message_reader *reader)
{
    return reader->first_statement == reader->message->statements.count &&
           reader->nothing_else != reader->sentence + 1 &&
           !reader->message->sentences.at[reader->sentence].admits;
}

/* Reads the sentences of a line, and returns what the last says of the lines below. */
static struct line_setting read_line(struct message_reader *reader, const struct prose_line *line,
                                     const char *text, struct line_setting setting)
{
    struct line_setting below = {0};
    while (text[strspn(text, " ")]) {
        AUTO(tokens) struct tokens tokens = {0};
        AUTO(clauses) clauses list = {0};
        tokens_read(&text, &tokens);
        reader->in_list = line->depth > 0;
        reader->planning |=
            has(tokens.all, "plan|propos~|would|will|shall|suggest~|recommend~|(want|like) me to|should i");
        reader->reviewing |= has(
            tokens.all,
            "^ (code|pr)? review (?! comments|feedback) | ^ findings $ | reviewed|my review|the author|lgtm");
        note_proposal(reader, &tokens);
        reader->setting = marked_setting(reader, line, &tokens, setting);
        clauses_read(&tokens, reader->setting, &list);

        read_sentence(reader, &tokens, &list);
        reader->narrating = line->depth && list.count && list.at[0].own && has(tokens.main, "^ PAST");
        below = introduced(reader, &tokens, &list, is_label(line, &tokens));
        if (line->kind == LINE_HEADING && says_nothing(reader))
            free(reader->message->sentences.at[--reader->message->sentences.count].text);
        /* A label such as "Next:" holds for the rest of its line. */
        if (list.count > 1 && list.at[1].link == LINK_COLON && list.at[1].mood > list.at[0].mood &&
            has(list.at[0].span, "^ (next|plan|todo|option|to BASE) | said|wrote|message"))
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

static void read_table_head(struct outline *outline, const struct prose_line *line)
{
    struct bytes cells[MOST_COLUMNS];
    size_t count = split_cells(line->text, cells);
    outline->key_column = outline->dropped_columns = 0;
    outline->table = (struct line_setting){0};
    bool files = false, changes = false, commands = false, results = false, findings = false;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *cell = xmemdup(cells[i].data, cells[i].size);
        AUTO(tokens) struct tokens tokens = {0};
        tokens_read(&(const char *){cell}, &tokens);
        if (!files && !commands &&
            has(tokens.main, "file|files|path|where|(fixed|changed) in|command|commands"))
            outline->key_column = i;
        files |= has(tokens.main, "file|files|path|where|(fixed|changed) in");
        commands |= has(tokens.main, "command|commands|check");
        changes |= has(tokens.main, "<changes>|<changed>|what i did|fixed in");
        findings |= has(tokens.main, "^ (issue|finding|problem|severity) $");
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
    else if (findings && !results)
        outline->table.mood = MOOD_REPORTED;
}

/* A row is read as a line of a list, with the file or the command first. */
static void read_row(struct message_reader *reader, const struct outline *outline,
                     const struct prose_line *line, struct line_setting setting)
{
    struct bytes cells[MOST_COLUMNS];
    size_t count = split_cells(line->text, cells);
    AUTO(buf) struct buf text = {0};
    if (outline->key_column < count)
        buf_add(&text, cells[outline->key_column].data, cells[outline->key_column].size);

    for (size_t step = 1; step < count; step++) {
        size_t i = (outline->key_column + step) % count;
        if (!cells[i].size || outline->dropped_columns & 1U << i)
            continue;
        buf_char(&text, CELL_MARK);
        buf_add(&text, cells[i].data, cells[i].size);
    }
    read_line(reader, line, buf_text(&text), nest(setting, outline->table));
}

static struct line_setting setting_of(struct outline *outline, const struct prose_line *line, size_t depth)
{
    bool paragraph = !depth && line->kind == LINE_PROSE && !line->continues;
    /* A heading's mood holds for its lists and its first paragraph. A later one may close the message. */
    if (paragraph && outline->heading_used && outline->heading.mood < MOOD_REPORTED)
        outline->heading.mood = MOOD_FACT;
    outline->heading_used = true;
    struct line_setting setting = outline->heading;
    for (size_t i = 0; i < depth; i++)
        setting = nest(setting, outline->lead_in[i]);
    if (line->continues || line->kind == LINE_TABLE_ROW)
        setting = nest(setting, outline->lead_in[depth]);
    /* "You wrote:" also introduces a paragraph. */
    if (paragraph && outline->open)
        setting.mood = MAX(setting.mood, outline->lead_in[0].mood);
    return setting;
}

void read_lines(struct message_reader *reader, const prose *list)
{
    struct outline outline = {0};
    struct line_setting sections[DEEPEST_HEADING + 1] = {0};
    vec_each(line, list) {
        size_t depth = MIN(line->depth, DEEPEST_LIST);
        if (line->kind == LINE_HEADING) {
            /* A document's title says too little about its sections. */
            struct line_setting outer =
                line->level > 2 ? sections[line->level - 1] : (struct line_setting){0};
            outline = (struct outline){.heading = nest(outer, read_line(reader, line, line->text, outer))};
            for (unsigned level = line->level; level <= DEEPEST_HEADING; level++)
                sections[level] = line->level > 1 ? outline.heading : (struct line_setting){0};
            continue;
        }
        struct line_setting setting = setting_of(&outline, line, depth);
        outline.open = false;
        if (line->kind == LINE_TABLE_HEAD) {
            read_table_head(&outline, line);
        } else if (line->kind == LINE_TABLE_ROW) {
            read_row(reader, &outline, line, setting);
        } else if (line->kind == LINE_PROSE) {
            struct line_setting below = read_line(reader, line, line->text, setting);
            outline.open = !depth && ends_with(line->text, ":");
            /* Plain lines below a lead-in are its list, until another lead-in comes. */
            if (!line->continues || line->bold || ends_with(line->text, ":"))
                outline.lead_in[depth] = below;
        }
    }
}
