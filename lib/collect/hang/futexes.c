/*
 * Tells what a futex is a part of, and who owns that.
 *
 * The kernel knows an owner only for futexes with priority inheritance. But the C library's mutexes and
 * read-write locks store their owner's id next to the futex, and pthread_join() waits on the thread's id
 * itself. Nothing marks these, so memory is taken for one only if every field fits and the call is the one
 * that the C library would make. Their layouts are fixed by the ABI, and come from our own <pthread.h>.
 *
 * Semaphores, condition variables and the locks of Python, Rust, Go and Java store no owner that is a thread
 * id.
 */
#include "collect/hang/blockers.h"

#include <linux/futex.h>
#include <pthread.h>

/* The most that kernel.pid_max can be. */
#define PID_LIMIT (1 << 22)

/* The futex of a mutex that is locked and has waiters. */
#define MUTEX_CONTENDED 2
/* The bits of __kind: the type, and flags for robustness, priority, sharing and elision. */
#define MUTEX_KIND_MASK 0x3ff
#define MUTEX_TYPE_MASK 0x3
#define MUTEX_USER_LIMIT 65536
/* In __readers: the lock is in a write phase, and a writer has it. */
#define RWLOCK_WRITTEN 0x3
/* The futexes of a read-write lock that is held for writing and has waiters. */
#define RWLOCK_CONTENDED 0x3

/* The host's id of the process's thread that has `inner` as its id in its own pid namespace; or 0. */
static pid_t find_thread(const struct blocked_call *call, uint32_t inner)
{
    AUTO(pids) pids threads = {0};
    if (!inner || inner > PID_LIMIT)
        return 0;
    if (thread_own_id(call->pid) == call->pid)
        return process_of_thread((pid_t)inner) == call->pid ? (pid_t)inner : 0;

    process_threads(call->pid, &threads);
    vec_each(tid, &threads)
        if (thread_own_id(*tid) == (pid_t)inner)
            return *tid;
    return 0;
}

/* An owner that is no thread of the process has ended, or is in the parent that forked while it held the
 * lock. If the lock is in shared memory, it can be in any process. */
static void add_owned(awaited_list *list, const struct blocked_call *call, enum blocker_kind kind,
                      uint64_t address, uint32_t inner)
{
    struct awaited *awaited = awaited_add(list, kind, NULL);
    pid_t own_thread = find_thread(call, inner);
    bool is_shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG);

    awaited->address = address;
    awaited->owner = own_thread ?: (pid_t)inner;
    if (own_thread)
        awaited_add_holder(awaited, call->pid);
    else if (is_shared && thread_own_id(call->pid) == call->pid)
        awaited_add_holder(awaited, process_of_thread((pid_t)inner));
}

/* Returns the owner's id, or 0 if the futex is not that of a locked mutex. */
static uint32_t mutex_owner(const struct blocked_call *call, uint64_t address, uint32_t expected)
{
    pthread_mutex_t mutex;
    if (!blocked_call_peek(call, address, &mutex, sizeof(mutex)))
        return 0;

    /* The futex of a robust mutex holds the owner's id as well. */
    uint32_t owner = (uint32_t)mutex.__data.__owner;
    bool is_locked = expected == MUTEX_CONTENDED || expected == (owner | FUTEX_WAITERS);
    bool may_count =
        (mutex.__data.__kind & MUTEX_TYPE_MASK) == PTHREAD_MUTEX_RECURSIVE || expected & FUTEX_WAITERS;

    if (!is_locked || owner > PID_LIMIT || mutex.__data.__kind & ~MUTEX_KIND_MASK ||
        (mutex.__data.__count && !may_count) || !mutex.__data.__nusers ||
        mutex.__data.__nusers > MUTEX_USER_LIMIT)
        return 0;
    return owner;
}

/* Readers wait on one futex of the lock, and writers on another. Readers that hold it leave no trace. */
static bool add_rwlock(awaited_list *list, const struct blocked_call *call, uint64_t address)
{
    static const size_t futex_offsets[] = {offsetof(pthread_rwlock_t, __data.__wrphase_futex),
                                           offsetof(pthread_rwlock_t, __data.__writers_futex)};
    pthread_rwlock_t lock;

    for (size_t i = 0; i < LENGTH(futex_offsets); i++) {
        uint64_t start = address - futex_offsets[i];
        if (start % _Alignof(pthread_rwlock_t) || !blocked_call_peek(call, start, &lock, sizeof(lock)) ||
            (lock.__data.__readers & RWLOCK_WRITTEN) != RWLOCK_WRITTEN || lock.__data.__pad3 ||
            lock.__data.__pad4 || !find_thread(call, (uint32_t)lock.__data.__cur_writer))
            continue;

        add_owned(list, call, BLOCKER_KIND_RWLOCK, start, (uint32_t)lock.__data.__cur_writer);
        return true;
    }
    return false;
}

void blockers_of_futex(awaited_list *list, const struct blocked_call *call)
{
    uint64_t address = call->arguments[0];
    int operation = (int)call->arguments[1], command = operation & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2], word, owner;

    if ((command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) &&
        blocked_call_peek(call, address, &word, sizeof(word))) {
        add_owned(list, call, BLOCKER_KIND_MUTEX, address, word & FUTEX_TID_MASK);
        return;
    }

    /* A mutex is waited for with FUTEX_WAIT_BITSET only by the functions that take a time limit. */
    if (!call->compat && (command == FUTEX_WAIT || call->limit) &&
        (owner = mutex_owner(call, address, expected))) {
        add_owned(list, call, BLOCKER_KIND_MUTEX, address, owner);
        return;
    }
    if (!call->compat && expected == RWLOCK_CONTENDED && add_rwlock(list, call, address))
        return;

    /* The kernel wakes the joiner of a thread through a shared futex. */
    pid_t joined = operation & FUTEX_PRIVATE_FLAG ? 0 : find_thread(call, expected);
    if (joined && joined != call->tid) {
        add_owned(list, call, BLOCKER_KIND_JOIN, 0, expected);
        return;
    }

    enum blocker_kind kind = operation & FUTEX_PRIVATE_FLAG ? BLOCKER_KIND_FUTEX : BLOCKER_KIND_SHARED_FUTEX;
    awaited_add(list, kind, NULL)->address = address;
}
