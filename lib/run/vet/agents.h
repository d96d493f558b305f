/* What is known about each coding agent. */
#pragma once

#include "base/json.h"

/* A stop hook that exists for one run. */
struct hook_setup {
    const char *command; /* for a shell */
    int timeout;         /* in seconds */
    strings arguments;   /* what the agent's command needs for it */
    strings temporary;   /* the files and directories that were made for it, in that order */
};

/* How a transcript ends, as far as it has been read. */
struct transcript_end {
    bool recognised; /* it has a record of the kind that this agent writes */
    bool finished;   /* the last thing that the agent did was to give `message` */
    struct buf message;
    struct buf message_id;
};

struct coding_agent {
    const char *name;
    const char *program;      /* a regular expression for the word that starts it */
    const char *moves;        /* and one for the options that make it work in another directory */
    const char *home_setting; /* the variable that moves its own directory */
    const char *own_files;    /* globs, separated by spaces, that start at ~ or at the project */
    const char *transcripts;  /* a regular expression for their paths */
    const char *own_option;   /* an option that it needs in order to be recorded whole, or NULL */

    int (*install_hook)(struct hook_setup *setup); /* NULL if that cannot be done for one run alone */
    void (*read_record)(const json_t *record, struct transcript_end *end);
};

/* Ends with an entry that has no name. */
extern const struct coding_agent coding_agents[];

/* Returns the agent that the command starts and stores the index of its word, or returns NULL. */
const struct coding_agent *agent_of_command(const strings *command, size_t *index);
/* Adds the absolute globs of the files that any of the agents keeps for itself. */
void agents_own_files(const char *home, const char *directory, strings *patterns);
/* Whether the program behind this address only serves the desktop or holds keys, and does no work on files.
 */
bool is_desktop_socket(const char *address);
/* Removes the temporary files. */
void hook_setup_cleanup(struct hook_setup *setup);
