/*
 * The standard streams of a replay. None of ours is handed in: the sandbox gets pipes, and a pseudo-terminal
 * of its own where the recorded command had a terminal. This copies between those and our streams.
 */
#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "run/replay/plan.h"
#include "run/replay/terminal_filter.h"

/* What the command's streams are. */
struct stream_layout {
    bool has_terminal;
    unsigned terminals; /* bit N is set if descriptor N is that terminal */
    bool joined;        /* descriptors 1 and 2 are one pipe */
    enum file_kind
        input; /* if descriptor 0 is no terminal: FILE_KIND_FILE, FILE_KIND_PIPE or FILE_KIND_NULL */
    struct winsize size;
};

/* From the sandbox to one of our streams. */
struct shown_stream {
    int from, to; /* `from` is -1 once it has ended */
    bool filtered;
    struct terminal_filter filter;
};

/* Into the sandbox. */
struct fed_stream {
    int from, to;    /* either may be -1 */
    off_t offset;    /* in `from`, or -1 if that is our standard input */
    bool stays_open; /* after the last byte */
    struct buf pending;
};

enum {
    SHOWN_STDOUT,
    SHOWN_STDERR,
    SHOWN_TERMINAL,
    SHOWN_COUNT
};

enum {
    FED_PIPE,
    FED_TERMINAL,
    FED_COUNT
};

#define STREAMS_POLL_COUNT (SHOWN_COUNT + FED_COUNT)

struct streams {
    const struct replay_plan *plan;
    struct stream_layout layout;
    int inside[3]; /* the sandbox's ends of the pipes for descriptors 0 to 2; or -1 */
    struct shown_stream shown[SHOWN_COUNT];
    struct fed_stream fed[FED_COUNT];
    bool is_raw; /* we have changed our terminal's modes from `modes` */
    struct termios modes;
    bool in_line, has_colours; /* of what has been shown */
};

/* Whether an interactive command would get a terminal. */
bool streams_are_terminal(void);
int streams_open(struct streams *streams, const struct replay_plan *plan);
/* Call it once the sandbox has its copies. */
void streams_close_inside(struct streams *streams);
/* Takes over the master side of the sandbox's terminal. */
void streams_add_terminal(struct streams *streams, int master);
void streams_follow_size(const struct streams *streams);

void streams_prepare_poll(const struct streams *streams, struct pollfd fds[STREAMS_POLL_COUNT]);
void streams_copy(struct streams *streams, const struct pollfd fds[STREAMS_POLL_COUNT]);
/* Shows what is left, once the sandbox has ended, and gives our terminal back as it was. */
void streams_cleanup(struct streams *streams);
