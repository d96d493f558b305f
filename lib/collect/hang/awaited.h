/* What a blocked call waits for, and who could end that wait. */
#pragma once

#include "collect/hang/blocked_call.h"
#include "evidence/stream/event.h"
#include "sys/open_files.h"
#include "sys/socket_table.h"

/* ks-events(5) describes these fields, under `blocked`. */
struct awaited {
    enum blocker_kind kind;
    char *object;
    int fd; /* or -1 */
    pids holders;
    pid_t owner;
    uint64_t address;
    bool guessed;
};

typedef VEC(struct awaited) awaited_list;

/* What is known of the host's processes. Holders are found only among those that have been added. */
struct host_view {
    struct open_files files;
    struct socket_table sockets;
    struct map children; /* the pids of each process's live children */
};

/* Adds a process's descriptors, and its place in the tree. */
void host_view_add(struct host_view *view, pid_t pid);
void host_view_cleanup(struct host_view *view);

/* Appends an entry for each object. It takes `object`, which may be NULL. */
struct awaited *awaited_add(awaited_list *list, enum blocker_kind kind, char *object);
void awaited_add_holder(struct awaited *awaited, pid_t pid);
/* Appends an entry for the end of the process that a thread's pidfd stands for. */
void awaited_add_pidfd(awaited_list *list, pid_t tid, int fd);
void awaited_list_cleanup(awaited_list *list);
