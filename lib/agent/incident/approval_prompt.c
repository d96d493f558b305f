/* Asks on /dev/tty, because standard input carries the stream. */
#include "agent/incident/approval_prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define READ_SIZE 100

/* A process in the background that used the terminal would be stopped by SIGTTIN or SIGTTOU. */
static bool is_in_foreground(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

bool approval_prompt_open(struct approval_prompt *prompt, const char *text)
{
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || !is_in_foreground(fd))
        return false;

    /* What was typed before the question must not count as its answer. */
    tcflush(fd, TCIFLUSH);

    AUTO(buf) struct buf line = {0};
    text_escape(&line, bytes_of(text));
    buf_puts(&line, " [y/N] ");
    if (fd_write(fd, line.data, line.size) < 0)
        return false;

    *prompt = (struct approval_prompt){.open = true, .fd = fd_take(&fd)};
    return true;
}

enum approval_answer approval_prompt_poll(struct approval_prompt *prompt)
{
    struct buf *typed = &prompt->typed;
    if (!is_in_foreground(prompt->fd))
        return ANSWER_NONE_YET;

    ssize_t size = read(prompt->fd, buf_reserve(typed, READ_SIZE), READ_SIZE);
    if (size < 0 && errno == EAGAIN)
        return ANSWER_NONE_YET;
    if (size <= 0)
        return ANSWER_NO;
    typed->size += (size_t)size;

    char *end = strpbrk(buf_text(typed), "\r\n");
    if (!end)
        return ANSWER_NONE_YET;
    *end = '\0';
    return strcasecmp(typed->data, "y") == 0 || strcasecmp(typed->data, "yes") == 0 ? ANSWER_YES : ANSWER_NO;
}

void approval_prompt_close(struct approval_prompt *prompt)
{
    if (prompt->open) {
        if (!prompt->typed.size)
            fd_write(prompt->fd, "\n", 1); /* no answer has ended the prompt's line */
        close(prompt->fd);
    }

    buf_cleanup(&prompt->typed);
    prompt->open = false;
}
