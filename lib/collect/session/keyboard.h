/* Input from the real terminal to the command's. collect/session/terminal.h says how the two relate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that a terminal holds. */
#define KEYBOARD_QUEUE_SIZE 4095

struct keyboard {
    int real, master, slave; /* borrowed; the last two are non-blocking */
    bool is_stdin;           /* the real terminal is our standard input */
    bool can_give_back;      /* the kernel lets us use TIOCSTI */
    bool shared;             /* another program of our pipeline may be reading it */
    bool waiting;            /* it has input that is not being passed on yet */
    bool external;           /* we have set EXTPROC */
    int64_t passed_at, next_search;
    char passed[KEYBOARD_QUEUE_SIZE]; /* the latest input, which is all that can be unread */
    size_t passed_size;
};

void keyboard_init(struct keyboard *keyboard, int real, int master, int slave, bool is_stdin);
/* Whether a process is blocked reading the command's terminal. */
bool keyboard_has_reader(const struct keyboard *keyboard);
/* Passes on input if the command wants it. `modes_changed` says that it has set modes of its own. */
void keyboard_attend(struct keyboard *keyboard, bool modes_changed);
/* Whether input was passed on a moment ago, so that more may follow as soon as that has been read. */
bool keyboard_is_busy(const struct keyboard *keyboard);
/* Puts what the command left unread back into the real terminal's queue, for the shell. */
void keyboard_give_back(struct keyboard *keyboard);
