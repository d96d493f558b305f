#include "judge/hang/frames.h"

#include "base/path.h"
#include "base/text.h"

#define SUMMARY_FRAMES 3
#define FUNCTION_LIMIT 60
#define OWN_CODE_DEPTH 8

/* From the least telling to the most. */
enum frame_origin {
    ORIGIN_NAMELESS,
    ORIGIN_RUNTIME,    /* the C library, an interpreter or a language's own library */
    ORIGIN_SYMBOL,     /* other code, without a source line */
    ORIGIN_DEPENDENCY, /* with a source line, in an installed package */
    ORIGIN_OWN,
};

/* clang-format off */
static const char *const runtime_libraries[] = {
    "libc", "ld", "libpthread", "libstdc++", "[vdso]", "libpython", "python", "node", "libnode", "libuv", "libjvm",
    "libjli", "libjava", "java",
};
static const char *const runtime_functions[] = {"runtime.", "runtime/", "internal/", "syscall.", "__libc_", "_start"};
static const char *const installed_directories[] = {
    "/site-packages/", "/dist-packages/", "/lib/python3", "/node_modules/", "/.cargo/registry/", "/.rustup/",
    "/pkg/mod/", "/vendor/",
};
static const char *const system_sources[] = {"/usr/", "/rustc/", "/rust/deps/", "library/", "<frozen ", "node:"};

/* A later row is the more specific. Python builds its events and queues from locks too. */
#define WAITS(part, what) {.function = (part), .name = (what)}
#define LOCKS(part, what) {.function = (part), .name = (what), .is_lock = true}

static const struct futex_user {
    const char *function, *name;
    bool is_lock;
} futex_users[] = {
    LOCKS("lll_lock_wait", "a lock inside the C library"),
    WAITS("sem_wait", "a semaphore"), WAITS("sem_timedwait", "a semaphore"), WAITS("sem_clockwait", "a semaphore"),
    WAITS("pthread_cond_", "a condition variable"),
    WAITS("pthread_barrier_wait", "a barrier"),
    LOCKS("pthread_once", "another thread's pthread_once"),
    LOCKS("pthread_rwlock_", "a read-write lock"),
    LOCKS("pthread_mutex_", "a mutex"),
    WAITS("PyThread_acquire_lock", "a Python lock"), WAITS("_PyParkingLot_Park", "a Python lock"),
    WAITS("_PySemaphore_Wait", "a Python lock"), WAITS("_PyMutex_Lock", "a Python lock"),
    WAITS("take_gil", "Python's GIL"),
    LOCKS("mutex::Mutex", "a mutex"), LOCKS("futex::Mutex", "a mutex"), LOCKS("::RwLock", "a read-write lock"),
    WAITS("::Condvar", "a condition variable"), WAITS("::mpmc::", "a channel"),
    WAITS("ObjectMonitor::wait", "a Java monitor's notify"), LOCKS("ObjectMonitor::enter", "a Java monitor"),
    WAITS("Unsafe_Park", "a lock or queue of Java"),
};
/* clang-format on */

/* Returns "" at the end of a list, since damaged evidence may have lists of different lengths. */
static const char *take_item(struct bytes *list)
{
    const char *item = list->size ? list->data : "";
    size_t size = MIN(strlen(item) + 1, list->size);

    *list = (struct bytes){item + size, list->size - size};
    return item;
}

void dumped_frames_read(dumped_frames *frames, const struct dumped_thread *thread)
{
    if (!thread->stack)
        return;

    struct bytes sources = thread->stack->stack.sources, libraries = thread->stack->stack.libraries;
    list_each(function, thread->stack->stack.functions) {
        struct dumped_frame frame = {.function = function, .source = take_item(&sources)};

        frame.library = take_item(&libraries);
        vec_push(frames, frame);
    }
}

void dumped_frames_cleanup(dumped_frames *frames)
{
    free(frames->at);
    *frames = (dumped_frames){0};
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return true;
    return false;
}

/* A name may go on with a version or a suffix. */
static bool is_runtime_library(const char *path)
{
    const char *name = path_basename(path);

    for (size_t i = 0; i < LENGTH(runtime_libraries); i++)
        if (starts_with(name, runtime_libraries[i]) &&
            strchr(".-+0123456789", name[strlen(runtime_libraries[i])]))
            return true;
    return false;
}

static bool is_installed(const char *source, const char *directory)
{
    const char *inside = streq(directory, "/") ? NULL : path_below(source, directory);

    for (size_t i = 0; i < LENGTH(installed_directories); i++)
        if (strstr(inside ?: source, installed_directories[i]))
            return true;
    return !inside && starts_with_any(source, system_sources, LENGTH(system_sources));
}

static enum frame_origin origin_of(const struct model *model, const struct dumped_frame *frame)
{
    if (*frame->function == '[' && !*frame->source)
        return ORIGIN_NAMELESS;
    if (is_runtime_library(frame->library) ||
        (*frame->library && starts_with_any(frame->function, runtime_functions, LENGTH(runtime_functions))))
        return ORIGIN_RUNTIME;
    if (!*frame->source)
        return ORIGIN_SYMBOL;
    return is_installed(frame->source, model_directory(model)) ? ORIGIN_DEPENDENCY : ORIGIN_OWN;
}

static enum frame_origin best_origin(const struct model *model, const dumped_frames *frames)
{
    enum frame_origin best = ORIGIN_NAMELESS;

    vec_each(frame, frames)
        best = MAX(best, origin_of(model, frame));
    return best;
}

size_t frames_depth_of_own_code(const struct model *model, const struct dumped_thread *thread)
{
    AUTO(dumped_frames) dumped_frames frames = {0};
    size_t depth = 0;

    dumped_frames_read(&frames, thread);
    vec_each(frame, &frames) {
        if (origin_of(model, frame) == ORIGIN_OWN)
            return depth;
        depth += !*frame->library && *frame->source;
    }
    return NO_OWN_CODE;
}

bool frames_have_own_code(const struct model *model, const struct dumped_thread *thread)
{
    return frames_depth_of_own_code(model, thread) <= OWN_CODE_DEPTH;
}

void frames_describe_one(struct buf *out, const struct model *model, const struct dumped_frame *frame)
{
    text_abridge(out, bytes_of(frame->function), FUNCTION_LIMIT);
    if (*frame->source)
        buf_printf(out, " (%s)", path_shorten(frame->source, model_directory(model)));
}

void frames_summarize(struct buf *out, const struct model *model, const struct dumped_thread *thread)
{
    AUTO(dumped_frames) dumped_frames frames = {0};
    size_t shown = 0;

    dumped_frames_read(&frames, thread);
    enum frame_origin best = best_origin(model, &frames);
    if (best <= ORIGIN_RUNTIME)
        return;

    for (size_t i = 0; i < frames.count && shown < SUMMARY_FRAMES; i++) {
        if (origin_of(model, &frames.at[i]) != best)
            continue;

        /* The first is preceded by the function that it has called, unless that is inside an interpreter. */
        const struct dumped_frame *callee = !shown && i ? &frames.at[i - 1] : NULL;
        if (callee && *callee->function != '[' && (*frames.at[i].library || !*callee->library)) {
            text_abridge(out, bytes_of(callee->function), FUNCTION_LIMIT);
            buf_puts(out, " < ");
        }
        if (shown++)
            buf_puts(out, " < ");
        frames_describe_one(out, model, &frames.at[i]);
    }
}

static const struct futex_user *find_futex_user(const struct dumped_thread *thread)
{
    for (size_t i = LENGTH(futex_users); thread->stack && i--;)
        list_each(function, thread->stack->stack.functions)
            if (strstr(function, futex_users[i].function))
                return &futex_users[i];
    return NULL;
}

const char *frames_name_futex(const struct dumped_thread *thread)
{
    const struct futex_user *user = find_futex_user(thread);
    return user ? user->name : NULL;
}

bool frames_wait_for_lock(const struct dumped_thread *thread)
{
    const struct futex_user *user =
        streq(thread->event->thread.call, "futex") ? find_futex_user(thread) : NULL;
    return user && user->is_lock;
}

const char *frames_runtime_advice(const struct dumped_thread *thread)
{
    AUTO(dumped_frames) dumped_frames frames = {0};

    dumped_frames_read(&frames, thread);
    vec_each(frame, &frames) {
        if (*frame->library && starts_with(frame->function, "runtime."))
            return "goroutines are not shown; a Go program prints them when it gets SIGQUIT";
        if (streq(path_basename(frame->library), "libjvm.so"))
            return "the JVM prints the lines of its threads, and who holds each monitor, when it gets "
                   "SIGQUIT";
    }
    return NULL;
}
