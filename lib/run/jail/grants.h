/* What a jailed command may use, checked and resolved while the host can still be seen. */
#pragma once

#include "base/address.h"
#include "base/buf.h"

struct grant_options {
    strings reads, writes, overlays, peers;
};

struct path_grant {
    char *path;       /* without links */
    char *given_path; /* as given, made absolute */
    bool writable, directory, device;
    bool overlay; /* it is writable, and what is written is thrown away */
    bool implied; /* the user did not ask for it */
};

struct grants {
    VEC(struct path_grant) paths; /* a directory comes before what is below it */
    VEC(struct address) peers;
    VEC(struct socket_file {
        dev_t device;
        ino_t inode;
    }) sockets;       /* the granted unix sockets */
    struct buf hosts; /* lines for /etc/hosts */
    char *directory;  /* the working directory */
    char *program;
};

/* Also finds `command` in $PATH and grants reading it. If there is no such program, `program` is NULL. */
int grants_resolve(const struct grant_options *options, const char *command, struct grants *grants);
/* The innermost grant that holds the path, or NULL. */
const struct path_grant *grants_find(const struct grants *grants, const char *path);
bool grants_allow_peer(const struct grants *grants, const struct address *peer);
void grants_cleanup(struct grants *grants);
