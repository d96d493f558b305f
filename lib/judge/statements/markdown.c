#include "judge/statements/markdown.h"

#include <ctype.h>
#include <md4c.h>

#include "base/text.h"
#include "judge/statements/names.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define NO_BREAK_SPACE 0xa0
#define NARROW_NO_BREAK_SPACE 0x202f
/* A shorter line was ended on purpose, and not by wrapping. */
#define WRAPPED_WIDTH 55
#define LONGEST_DUNDER 32

/*
 * Some versions of md4c take quadratic time on brackets, table columns and nested lists. So only this many
 * characters of markup are left active in a line and between blank lines, far more than prose has.
 */
#define LINE_MARKUP_LIMIT 256
#define BLOCK_MARKUP_LIMIT 2048
#define LONGEST_TARGET 1024

/* A character of `markup` is hidden from the parser by the control character at the same index. */
static const char markup[] = "*_[]|`<>~-+.)";
static const char hidden[] = "\016\017\020\021\022\023\024\025\026\027\030\031\032";

struct flattener {
    prose *out;
    struct buf text;
    struct prose_line line; /* all but the text of the one that is being collected */
    size_t muted;           /* the number of open elements whose text is dropped */
    size_t strong;          /* the same for strong emphasis */
    size_t link;            /* where the text of the open link begins */
    bool plain;             /* the line has text outside strong emphasis */
    bool broken;            /* a soft line break is pending */
};

static char hide(char c)
{
    return hidden[strchr(markup, c) - markup];
}

/* The length of the name at `at` if it is like those of __init__.py and __tests__/, or else 0. */
static size_t dunder_length(const char *at)
{
    if (!starts_with(at, "__"))
        return 0;
    size_t length = strlen("__");
    while (length < LONGEST_DUNDER && isalpha((uint8_t)at[length]))
        length++;
    if (!starts_with(at + length, "__"))
        return 0;
    length += strlen("__");
    return at[length] == '/' || (at[length] == '.' && isalpha((uint8_t)at[length + 1])) ? length : 0;
}

/* Paths outside code spans have stars and underscores that Markdown would take for emphasis. */
static void protect_paths(char *text)
{
    bool in_target = false;
    for (char *at = text; *at; at++) {
        /* The target of a link has no emphasis, and a control character in it would undo the link. */
        in_target = starts_with(at, "](") || (in_target && *at != ')' && !isspace((uint8_t)*at));
        if (in_target)
            continue;
        size_t length = dunder_length(at);
        for (size_t i = 0; i < length; i++)
            if (at[i] == '_')
                at[i] = hide('_');
        if (starts_with(at, "/*."))
            at[1] = hide('*');
    }
}

static void limit_markup(char *text)
{
    size_t in_line = 0, in_block = 0;
    bool blank = true, leading = true;
    for (char *at = text; *at; at++) {
        if (*at == '\n') {
            in_block = blank ? 0 : in_block;
            in_line = 0;
            blank = leading = true;
            continue;
        }
        blank = blank && isspace((uint8_t)*at);
        leading = leading && !isalpha((uint8_t)*at);
        /* The target of a link reference is copied for each use, so none may be defined. */
        if (starts_with(at, "]:"))
            *at = hide(*at);
        if (!strchr(markup, *at) || (!leading && strchr("-+.)", *at)))
            continue;
        /* Only brackets count for a block: a long listing must not disable the fence that ends it. */
        bool bracket = *at == '[' || *at == ']' || *at == '<';
        bool rule = *at == '-' && at[1] == '-';
        if (!rule && (++in_line > LINE_MARKUP_LIMIT || (bracket && ++in_block > BLOCK_MARKUP_LIMIT)))
            *at = hide(*at);
    }
}

static bool counts_as_space(uint32_t c)
{
    return c < ' ' || c == '\177' || c == NO_BREAK_SPACE || c == NARROW_NO_BREAK_SPACE;
}

static void sanitize(struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.size;) {
        uint32_t c = 0;
        size_t length = utf8_decode(text.data + at, text.size - at, &c);
        if (!length)
            utf8_encode(out, REPLACEMENT_CHARACTER);
        else if (c == '\n' || c == '\t' || !counts_as_space(c))
            utf8_encode(out, c);
        else if (c != '\r')
            buf_char(out, ' ');
        at += length ?: 1;
    }
    protect_paths(buf_text(out));
    limit_markup(buf_text(out));
}

static void add_text(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        const char *found = text.data[i] ? strchr(hidden, text.data[i]) : NULL;
        if (found)
            buf_char(out, markup[found - hidden]);
        else
            buf_char(out, isspace((uint8_t)text.data[i]) ? ' ' : text.data[i]);
    }
}

static void end_line(struct flattener *state)
{
    if (state->text.size) {
        state->line.text = buf_take(&state->text);
        state->line.bold = !state->plain;
        vec_push(state->out, state->line);
        state->line.box = BOX_NONE;
    }
    state->line.continues = state->plain = state->broken = false;
    state->link = 0;
}

/* Agents put one fact on each line without a blank line between, while people wrap their sentences. */
static bool is_wrapped(struct buf *text, char next)
{
    static const char *const unfinished[] = {",",    " and", " or",    " the",    " that", " to", " if",
                                             " not", " I",   " think", " should", " in",   " of", " sure"};
    const char *line = buf_text(text);
    for (size_t i = 0; i < LENGTH(unfinished); i++)
        if (text->size >= strlen(unfinished[i]) &&
            streq(line + text->size - strlen(unfinished[i]), unfinished[i]))
            return true;
    if (text->size < WRAPPED_WIDTH || line[text->size - 1] == ':')
        return false;
    return islower((uint8_t)next) ||
           (next == CODE_MARK && *line != CODE_MARK && isalpha((uint8_t)line[text->size - 1]));
}

static void resolve_break(struct flattener *state, char next)
{
    if (!state->broken)
        return;
    state->broken = false;
    if (is_wrapped(&state->text, next)) {
        buf_char(&state->text, ' ');
        return;
    }
    end_line(state);
    state->line.continues = true;
}

static int enter_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    struct flattener *state = context;
    if (type != MD_BLOCK_TH && type != MD_BLOCK_TD)
        end_line(state);
    if (type == MD_BLOCK_QUOTE || type == MD_BLOCK_CODE || type == MD_BLOCK_HR) {
        if (!state->muted++)
            vec_push(state->out,
                     (struct prose_line){.text = xstrdup(""), .kind = LINE_GAP, .depth = state->line.depth});
    } else if (type == MD_BLOCK_LI) {
        const MD_BLOCK_LI_DETAIL *item = detail;
        state->line.depth++;
        if (item->is_task)
            state->line.box = item->task_mark == ' ' ? BOX_OPEN : BOX_TICKED;
    } else if (type == MD_BLOCK_H) {
        state->line.kind = LINE_HEADING;
        state->line.level = ((const MD_BLOCK_H_DETAIL *)detail)->level;
    } else if (type == MD_BLOCK_THEAD) {
        state->line.kind = LINE_TABLE_HEAD;
    } else if (type == MD_BLOCK_TBODY) {
        state->line.kind = LINE_TABLE_ROW;
    }
    return 0;
}

static int leave_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    struct flattener *state = context;
    if (type == MD_BLOCK_TH || type == MD_BLOCK_TD) {
        if (!state->muted)
            buf_char(&state->text, CELL_MARK);
        return 0;
    }
    end_line(state);
    if (type == MD_BLOCK_QUOTE || type == MD_BLOCK_CODE || type == MD_BLOCK_HR) {
        state->muted--;
    } else if (type == MD_BLOCK_LI) {
        state->line.depth--;
        state->line.box = BOX_NONE;
    } else if (type == MD_BLOCK_H || type == MD_BLOCK_TABLE) {
        state->line.kind = LINE_PROSE;
    }
    return 0;
}

static int enter_span(MD_SPANTYPE type, void *detail, void *context)
{
    struct flattener *state = context;
    if (type == MD_SPAN_DEL || type == MD_SPAN_IMG) {
        state->muted++;
    } else if (type == MD_SPAN_STRONG) {
        state->strong++;
    } else if (type == MD_SPAN_CODE && !state->muted) {
        resolve_break(state, CODE_MARK);
        buf_char(&state->text, CODE_MARK);
    } else if (type == MD_SPAN_A && !state->muted) {
        resolve_break(state, CODE_MARK);
        state->link = state->text.size;
    }
    return 0;
}

/* A link such as "[the parser](src/parse.c)" names its file only in the target. */
static void end_link(struct flattener *state, const MD_ATTRIBUTE *href)
{
    if (href->size > LONGEST_TARGET || state->text.size - state->link > LONGEST_TARGET)
        return;
    AUTO(buf) struct buf target = {0};
    add_text(&target, (struct bytes){href->text, href->size});
    const char *label = buf_text(&state->text) + state->link;
    AUTO_FREE char *path = name_as_path(buf_text(&target), true);
    AUTO_FREE char *named = name_as_path(label, true);
    if (!path || named || strchr(label, CODE_MARK))
        return;
    state->text.size = state->link;
    buf_printf(&state->text, "%c%s%c", CODE_MARK, path, CODE_MARK);
}

static int leave_span(MD_SPANTYPE type, void *detail, void *context)
{
    struct flattener *state = context;
    if (type == MD_SPAN_DEL || type == MD_SPAN_IMG)
        state->muted--;
    else if (type == MD_SPAN_STRONG)
        state->strong--;
    else if (type == MD_SPAN_CODE && !state->muted)
        buf_char(&state->text, CODE_MARK);
    else if (type == MD_SPAN_A && !state->muted)
        end_link(state, &((const MD_SPAN_A_DETAIL *)detail)->href);
    return 0;
}

static int take_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE size, void *context)
{
    struct flattener *state = context;
    if (state->muted || !size)
        return 0;
    if (type == MD_TEXT_BR || type == MD_TEXT_SOFTBR) {
        state->broken = true;
        return 0;
    }
    resolve_break(state, text[0]);
    for (size_t i = 0; i < size && !state->strong; i++)
        state->plain |= isalnum((uint8_t)text[i]) != 0;
    add_text(&state->text, (struct bytes){text, size});
    return 0;
}

void markdown_lines(struct bytes text, prose *out)
{
    static const MD_PARSER parser = {
        .flags = MD_FLAG_TABLES | MD_FLAG_TASKLISTS | MD_FLAG_STRIKETHROUGH | MD_FLAG_NOHTML,
        .enter_block = enter_block,
        .leave_block = leave_block,
        .enter_span = enter_span,
        .leave_span = leave_span,
        .text = take_text,
    };
    AUTO(buf) struct buf clean = {0};
    sanitize(text, &clean);
    struct flattener state = {.out = out};
    /* It fails only for lack of memory, and then the lines so far are still good. */
    md_parse(buf_text(&clean), clean.size, &parser, &state);
    buf_cleanup(&state.text);
}

void prose_cleanup(prose *list)
{
    vec_each(line, list)
        free(line->text);
    free(list->at);
}
