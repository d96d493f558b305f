#include "agent/incident/question.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static bool is_in_foreground(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

bool question_ask(struct question *question, const char *text)
{
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    AUTO(buf) struct buf prompt = {0};
    if (fd < 0 || !is_in_foreground(fd))
        return false;
    /* What was typed before the question is no answer to it. */
    tcflush(fd, TCIFLUSH);
    text_escape(&prompt, bytes_of(text));
    buf_puts(&prompt, " [y/N] ");
    if (fd_write(fd, prompt.data, prompt.size) < 0)
        return false;
    *question = (struct question){.open = true, .fd = fd_take(&fd)};
    return true;
}

enum answer question_poll(struct question *question)
{
    struct buf *typed = &question->typed;
    if (!is_in_foreground(question->fd))
        return ANSWER_NONE_YET;
    ssize_t size = read(question->fd, buf_reserve(typed, 100), 100);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? ANSWER_NONE_YET : ANSWER_NO;
    typed->size += (size_t)size;
    char *end = strpbrk(buf_text(typed), "\r\n");
    if (!end)
        return ANSWER_NONE_YET;
    *end = '\0';
    return strcasecmp(typed->data, "y") == 0 || strcasecmp(typed->data, "yes") == 0 ? ANSWER_YES : ANSWER_NO;
}

void question_close(struct question *question)
{
    if (question->open && !question->typed.size)
        fd_write(question->fd, "\n", 1);
    if (question->open)
        close(question->fd);
    buf_cleanup(&question->typed);
    question->open = false;
}
