/* A yes-or-no question on the controlling terminal. Its answer is polled, so it never holds up the stream. */
#pragma once

#include "base/buf.h"

/* Closed when zeroed. */
struct approval_prompt {
    bool open;
    int fd;
    struct buf typed;
};

enum approval_answer {
    ANSWER_NONE_YET,
    ANSWER_YES,
    ANSWER_NO
};

/* Escapes `text` and shows it. Returns false if there is no terminal to ask on. */
bool approval_prompt_open(struct approval_prompt *prompt, const char *text);
/* Any line but "y" or "yes" is a no, and so is the end of the input. */
enum approval_answer approval_prompt_poll(struct approval_prompt *prompt);
void approval_prompt_close(struct approval_prompt *prompt);
