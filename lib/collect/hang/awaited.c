#include "collect/hang/awaited.h"

#define HOLDER_LIMIT 256

void host_view_add(struct host_view *view, pid_t pid)
{
    pid_t parent = process_parent(pid);
    if (parent < 0)
        return;

    pids *siblings = map_make(&view->children, KEY(parent), sizeof(*siblings));

    vec_push(siblings, pid);
    open_files_add(&view->files, pid);
}

static void free_children(void *children)
{
    pids_cleanup(children);
    free(children);
}

void host_view_cleanup(struct host_view *view)
{
    open_files_cleanup(&view->files);
    socket_table_cleanup(&view->sockets);
    map_clear(&view->children, free_children);
}

struct awaited *awaited_add(awaited_list *list, enum blocker_kind kind, char *object)
{
    vec_push(list, (struct awaited){.kind = kind, .object = object, .fd = -1});
    return &list->at[list->count - 1];
}

void awaited_add_holder(struct awaited *awaited, pid_t pid)
{
    if (pid > 0 && awaited->holders.count < HOLDER_LIMIT && !pids_contain(&awaited->holders, pid))
        vec_push(&awaited->holders, pid);
}

void awaited_add_pidfd(awaited_list *list, pid_t tid, int fd)
{
    AUTO(buf) struct buf info = {0};

    opener_read_info(&(struct opener){.pid = tid, .fd = fd}, &info);
    awaited_add_holder(awaited_add(list, BLOCKER_KIND_CHILD, NULL),
                       (pid_t)process_figure(buf_text(&info), "\nPid:"));
}

void awaited_list_cleanup(awaited_list *list)
{
    vec_each(awaited, list) {
        free(awaited->object);
        pids_cleanup(&awaited->holders);
    }
    free(list->at);
    *list = (awaited_list){0};
}
