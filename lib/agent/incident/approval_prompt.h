/* A yes-or-no question on the controlling terminal, which is asked without holding up the stream. */
#pragma once

#include "base/buf.h"

/* Closed when zeroed. */
struct question {
    bool open;
    int fd;
    struct buf typed;
};

enum answer {
    ANSWER_NONE_YET,
    ANSWER_YES,
    ANSWER_NO
};

/* False if there is no terminal to ask on. The text is escaped here. */
bool question_ask(struct question *question, const char *text);
enum answer question_poll(struct question *question);
void question_close(struct question *question);
