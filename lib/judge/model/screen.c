/* A terminal emulator that keeps only the row that the cursor is on. */
#include "judge/model/screen.h"

#include "base/text.h"

#define ESCAPE '\033'
/* Wider than any terminal. A cursor is not moved further than this past the text. */
#define COLUMN_LIMIT 1000
/* How many cells of unfinished rows may be shown for each byte of input. This keeps the cost linear, and is
 * enough for a progress bar that redraws a short row any number of times. */
#define SHOWN_PER_BYTE 16

/* The parameter of "erase in line". */
#define ERASE_TO_END 0
#define ERASE_WHOLE_ROW 2

struct screen {
    VEC(uint32_t) cells;
    size_t column;
    unsigned long row; /* counted from 1; 0 if it is not known */
    bool changed;      /* since the row was last shown */
    size_t allowance;  /* how many more cells of unfinished rows may be shown */
    struct buf text;
    void (*show)(void *context, struct bytes row);
    void *context;
};

static void show_row(struct screen *screen)
{
    if (!screen->changed)
        return;

    screen->allowance -= MIN(screen->allowance, screen->cells.count);
    screen->changed = false;

    screen->text.size = 0;
    vec_each(cell, &screen->cells)
        utf8_encode(&screen->text, *cell);
    buf_text(&screen->text);
    screen->show(screen->context, buf_bytes(&screen->text));
}

/* Shows a row that is about to be overwritten, if the allowance covers it. */
static void show_unfinished_row(struct screen *screen)
{
    if (screen->cells.count <= screen->allowance)
        show_row(screen);
}

static void leave_row(struct screen *screen)
{
    show_row(screen);
    screen->cells.count = 0;
}

static void move_to(struct screen *screen, size_t column)
{
    if (column < screen->column)
        show_unfinished_row(screen);
    screen->column = MIN(column, MAX(screen->cells.count, COLUMN_LIMIT));
}

static void put(struct screen *screen, uint32_t character)
{
    while (screen->cells.count <= screen->column)
        vec_push(&screen->cells, ' ');
    screen->cells.at[screen->column++] = character;
    screen->changed = true;
}

static void erase_in_row(struct screen *screen, unsigned long mode)
{
    show_unfinished_row(screen);
    if (mode == ERASE_TO_END)
        screen->cells.count = MIN(screen->cells.count, screen->column);
    else if (mode == ERASE_WHOLE_ROW)
        screen->cells.count = 0;
}

/* Plays a control sequence of ECMA-48. `parameters` lie between its "ESC [" and its final byte. */
static void play_sequence(struct screen *screen, struct bytes parameters, char final)
{
    AUTO_FREE char *text = xmemdup(parameters.data, parameters.size);
    char *rest;
    unsigned long first = strtoul(text, &rest, 10);
    unsigned long second = *rest == ';' ? strtoul(rest + 1, NULL, 10) : 0;
    size_t count = MIN(MAX(first, 1), COLUMN_LIMIT);

    switch (final) {
    case 'C': /* forward */
        move_to(screen, screen->column + count);
        break;
    case 'D': /* back */
        move_to(screen, screen->column - MIN(screen->column, count));
        break;
    case 'G': /* to a column */
    case '`':
        move_to(screen, count - 1);
        break;
    case 'H': /* to a row and column */
    case 'f':
        if (count != screen->row)
            leave_row(screen);
        screen->row = count;
        move_to(screen, MAX(second, 1) - 1);
        break;
    case 'A': /* to another row */
    case 'B':
    case 'E':
    case 'F':
    case 'd':
        leave_row(screen);
        screen->row = 0;
        screen->column = final == 'E' || final == 'F' ? 0 : MIN(screen->column, COLUMN_LIMIT);
        break;
    case 'K':
        erase_in_row(screen, first);
        break;
    default:
        break;
    }
}

void screen_play(struct bytes line, void (*show)(void *context, struct bytes row), void *context)
{
    struct screen screen = {.allowance = line.size * SHOWN_PER_BYTE, .show = show, .context = context};

    for (size_t at = 0; at < line.size;) {
        uint32_t character = (uint8_t)line.data[at];
        size_t length = utf8_decode(line.data + at, line.size - at, &character) ?: 1;

        if (character == ESCAPE) {
            size_t last = text_skip_sequence(line, at);
            if (last < line.size && last >= at + 2 && line.data[at + 1] == '[')
                play_sequence(&screen, (struct bytes){line.data + at + 2, last - at - 2}, line.data[last]);
            length = last + 1 - at;
        } else if (character == '\r') {
            /* The row is emptied, since the tail of a longer text would only garble the text that replaces
             * it. */
            leave_row(&screen);
            screen.column = 0;
        } else if (character == '\b') {
            move_to(&screen, screen.column - MIN(screen.column, 1));
        } else if (character >= ' ' || character == '\t') {
            put(&screen, character);
        }
        at += length;
    }

    show_row(&screen);
    free(screen.cells.at);
    buf_cleanup(&screen.text);
}
