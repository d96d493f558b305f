/* Forwards input from the real terminal to the command's pseudo-terminal. terminal.h explains the design. */
#pragma once

#include "base/buf.h"

/* The capacity of a terminal's input queue: N_TTY_BUF_SIZE less one. */
#define KEYBOARD_QUEUE_SIZE 4095

struct keyboard {
    int real, master, slave; /* borrowed; the last two are non-blocking */
    bool is_stdin;           /* the real terminal is our standard input */
    bool can_give_back;      /* the kernel lets us use TIOCSTI */
    bool in_pipeline;        /* another program of our pipeline may be reading the real terminal */
    bool input_waiting;      /* the real terminal has input that is not being forwarded yet */
    bool extproc;            /* we have set EXTPROC on the pseudo-terminal */
    int64_t forwarded_at, next_search_at;
    char forwarded[KEYBOARD_QUEUE_SIZE]; /* the latest input, which is all that can be unread */
    size_t forwarded_size;
    struct buf *typed; /* gets the input that is echoed; may be NULL */
    bool kept_latest;  /* the latest input is in there */
};

void keyboard_init(struct keyboard *keyboard, int real, int master, int slave, bool is_stdin);
/* Whether a process is blocked reading the command's terminal. */
bool keyboard_has_reader(const struct keyboard *keyboard);
/* Forwards input if the command wants it. `modes_changed` says that it has set modes of its own. */
void keyboard_forward(struct keyboard *keyboard, bool modes_changed);
/* Whether input was forwarded a moment ago, so that more may follow as soon as that has been read. */
bool keyboard_is_busy(const struct keyboard *keyboard);
/* Puts what the command left unread back into the real terminal's queue, for the shell. */
void keyboard_give_back(struct keyboard *keyboard);
