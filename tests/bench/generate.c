/*
 * Writes made-up streams, for timing the readers.
 *
 *   generate EVENTS DISTINCT_FILES   a long build that keeps using the same files
 *   generate SHAPE COUNT             a run that has COUNT of one thing; see `shapes` at the end
 *
 * The run of a shape is a shell in /work that changes a project and then passes its tests, so that the claims
 * about a project are judged in full.
 */
#include <stdio.h>

#include "base/digest.h"
#include "base/units.h"
#include "evidence/bundle/output.h"

#define START (1700000000 * SECOND)
#define STEP 1500 /* nanoseconds from one event to the next */
#define SHELL 1   /* the pid of the recorded command */
#define DEVICE 8
#define FILE_SIZE 1000
/* The numbers of files in a directory, on either side of what ks-verify --suggest lists one by one. */
#define SMALL_DIRECTORY 4
#define NAMED_DIRECTORY 10
/* In the shapes that move a directory, it has this many files for each move. */
#define FILES_PER_MOVE 100
#define PULSES 20

/* The inode numbers of the files of a shape start at these. */
enum {
    SOURCES = 1 << 24,
    COPIES = 2 << 24,
    PROGRAMS = 3 << 24,
};

/* A list, as in an event, from a string literal that has NULs between its words. */
#define LIST(words) ((struct bytes){words, sizeof(words)})

static struct sink *sink;
static int64_t now = START;
static uint32_t last_pid = SHELL;
static uint64_t last_handle;
static events edits;
static struct buf test_files;

static void emit(struct event event)
{
    now += STEP;
    event.time = now;
    if (sink_emit(sink, &event) < 0)
        exit(1);
}

/* The result lasts for the next few calls. */
static PRINTF(1, 2) const char *text(const char *format, ...)
{
    static char texts[8][200];
    static size_t count;
    char *result = texts[count++ % LENGTH(texts)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result, sizeof(texts[0]), format, arguments);
    va_end(arguments);
    return result;
}

/* Opens a file, reads or writes it, and closes it. `type` is EVENT_READ or EVENT_WRITE. */
static void transfer(uint32_t pid, enum event_type type, const char *path, uint64_t inode, bool created)
{
    uint64_t handle = ++last_handle;

    emit((struct event){.type = EVENT_OPEN,
                        .pid = pid,
                        .open = {.path = path,
                                 .flags = type == EVENT_READ ? "O_RDONLY" : "O_WRONLY",
                                 .fd = 3,
                                 .handle = handle,
                                 .kind = "file",
                                 .device = DEVICE,
                                 .inode = inode,
                                 .reading = type == EVENT_READ,
                                 .created = created}});
    emit((struct event){.type = type,
                        .pid = pid,
                        .read = {.path = path,
                                 .bytes = FILE_SIZE,
                                 .calls = 2,
                                 .handle = handle,
                                 .kind = "file",
                                 .device = DEVICE,
                                 .inode = inode}});
    emit((struct event){.type = EVENT_CLOSE, .pid = pid, .close = {.path = path, .fd = 3, .handle = handle}});
}

static void read_file(uint32_t pid, const char *path, uint64_t inode)
{
    transfer(pid, EVENT_READ, path, inode, false);
}

static void create_file(uint32_t pid, const char *path, uint64_t inode)
{
    transfer(pid, EVENT_WRITE, path, inode, true);
}

static void note_edit(const char *path, const char *kind)
{
    vec_push(&edits, event_clone(&(struct event){.type = EVENT_EDIT, .edit = {.path = path, .kind = kind}}));
}

static void edit_file(const char *path, uint64_t inode)
{
    transfer(SHELL, EVENT_WRITE, path, inode, false);
    note_edit(path, "modified");
}

static void rename_path(const char *from, const char *to, const char *kind)
{
    emit((struct event){
        .type = EVENT_RENAME, .pid = SHELL, .rename = {.path = from, .to = to, .kind = kind, .fresh = true}});
}

/* Starts a program with one argument, and returns its pid. */
static uint32_t spawn(uint32_t parent, const char *program, const char *argument)
{
    AUTO(buf) struct buf argv = {0};
    uint32_t pid = ++last_pid;

    buf_item(&argv, program);
    buf_item(&argv, argument);
    emit((struct event){.type = EVENT_FORK, .pid = pid, .fork = {.ppid = parent}});
    emit((struct event){
        .type = EVENT_EXEC,
        .pid = pid,
        .exec = {.path = program, .argv = buf_bytes(&argv), .ppid = parent, .directory = "/work"}});
    return pid;
}

static void finish(uint32_t pid, uint64_t status)
{
    emit((struct event){.type = EVENT_PEAK, .pid = pid, .peak = {.resident = MIB}});
    emit((struct event){.type = EVENT_EXIT, .pid = pid, .exit = {.status = status}});
}

static void pass_test(uint32_t pid)
{
    emit((struct event){
        .type = EVENT_PRINTED, .pid = pid, .printed = {.line = bytes_of("1 passed in 0.01s")}});
    finish(pid, 0);
}

static void begin_run(void)
{
    emit((struct event){.type = EVENT_CHECKOUT, .checkout = {.path = "/work", .phase = "before"}});
    emit((struct event){
        .type = EVENT_RUN, .pid = SHELL, .run = {.argv = LIST("sh"), .directory = "/work", .uid = 1000}});
    emit((struct event){.type = EVENT_EXEC,
                        .pid = SHELL,
                        .exec = {.path = "/bin/sh", .argv = LIST("sh"), .directory = "/work"}});
}

static void end_run(void)
{
    finish(SHELL, 0);
    emit((struct event){
        .type = EVENT_END, .pid = SHELL, .end = {.reason = "finished", .duration = now - START}});
    emit((struct event){
        .type = EVENT_CHECKOUT,
        .checkout = {
            .path = "/work", .phase = "after", .edits = edits.count, .tests = buf_bytes(&test_files)}});
    vec_each(edit, &edits)
        emit(event_copy(*edit));
}

static void test_and_end_run(void)
{
    pass_test(spawn(SHELL, "/usr/bin/pytest", "-q"));
    end_run();
}

/* The path of the file with this number, in a tree below `top` whose directories have `width` files each. */
static const char *tree_path(const char *top, unsigned width, unsigned number)
{
    return text("%s/part%u/file%u.py", top, number / width, number);
}

static void scan_directory(const char *phase, const char *path, uint64_t entries)
{
    emit((struct event){.type = EVENT_ENTRY,
                        .entry = {.path = path, .phase = phase, .kind = "directory", .entries = entries}});
}

static void scan_tree(const char *phase, const char *top, unsigned width, unsigned count, uint64_t inodes)
{
    emit((struct event){.type = EVENT_SCAN, .scan = {.path = top, .phase = phase}});
    scan_directory(phase, top, howmany(count, width));

    for (unsigned i = 0; i < count; i++) {
        struct digest digest = {0};
        memcpy(digest.bytes, &i, sizeof(i));

        if (i % width == 0)
            scan_directory(phase, text("%s/part%u", top, i / width), MIN(width, count - i));
        emit((struct event){.type = EVENT_FILE,
                            .file = {.path = tree_path(top, width, i),
                                     .phase = phase,
                                     .size = FILE_SIZE,
                                     .sha256 = digest_bytes(&digest),
                                     .kind = "file",
                                     .device = DEVICE,
                                     .inode = inodes + i,
                                     .links = 1}});
    }
}

/* Every other source is edited, all are copied, and the tests read and compile all of them. */
static void work_on_tree(unsigned count, unsigned width)
{
    scan_tree("before", "/work/src", width, count, SOURCES);
    begin_run();
    for (unsigned i = 0; i < count; i += 2)
        edit_file(tree_path("/work/src", width, i), SOURCES + i);

    uint32_t copier = spawn(SHELL, "/bin/cp", "-r");
    for (unsigned i = 0; i < count; i++) {
        read_file(copier, tree_path("/work/src", width, i), SOURCES + i);
        create_file(copier, tree_path("/work/out", width, i), COPIES + i);
    }
    finish(copier, 0);

    uint32_t tester = spawn(SHELL, "/usr/bin/pytest", "-q");
    for (unsigned i = 0; i < count; i++) {
        const char *compiled = text("/work/src/part%u/__pycache__/file%u.cpython-311.pyc", i / width, i);

        read_file(tester, tree_path("/work/src", width, i), SOURCES + i);
        create_file(tester, compiled, PROGRAMS + i);
        read_file(tester, compiled, PROGRAMS + i);
    }
    pass_test(tester);

    for (unsigned i = 0; i < count; i++) {
        create_file(SHELL, text("/work/docs/page%u.md", i), PROGRAMS + count + i);
        note_edit(text("/work/docs/page%u.md", i), "created");
    }
    end_run();
    scan_tree("after", "/work/out", width, count, COPIES);
}

static void shape_files(unsigned count)
{
    work_on_tree(count, SMALL_DIRECTORY);
}

/* Many directories, each of which ks-verify --suggest names as a whole before it joins them. */
static void shape_named(unsigned count)
{
    begin_run();
    for (unsigned i = 0; i < count; i++) {
        read_file(SHELL, tree_path("/work/src", NAMED_DIRECTORY, i), SOURCES + i);
        create_file(SHELL, tree_path("/work/out", NAMED_DIRECTORY, i), COPIES + i);
    }
    test_and_end_run();
}

static void shape_flat(unsigned count)
{
    work_on_tree(count, count);
}

/* One file gets many hard links, each of which is read and removed. */
static void shape_links(unsigned count)
{
    begin_run();
    read_file(SHELL, "/work/src/file", SOURCES);
    for (unsigned i = 0; i < count; i++) {
        const char *path = text("/work/out/link%u", i);

        emit(
            (struct event){.type = EVENT_LINK, .pid = SHELL, .link = {.path = "/work/src/file", .to = path}});
        read_file(SHELL, path, SOURCES);
    }
    for (unsigned i = 0; i < count; i++)
        emit((struct event){
            .type = EVENT_UNLINK, .pid = SHELL, .unlink = {.path = text("/work/out/link%u", i)}});
    test_and_end_run();
}

/* Each file is written under a temporary name, and renamed. */
static void shape_renames(unsigned count)
{
    begin_run();
    for (unsigned i = 0; i < count; i++) {
        create_file(SHELL, text("/work/out/.new%u", i), COPIES + i);
        rename_path(text("/work/out/.new%u", i), tree_path("/work/out", SMALL_DIRECTORY, i), "file");
    }
    test_and_end_run();
}

/* A directory goes round so many names. One of its files is read after each move, and all are scanned. */
static void move_directory(unsigned count, unsigned names)
{
    unsigned moves = count / FILES_PER_MOVE;

    begin_run();
    for (unsigned i = 0; i < count; i++)
        create_file(SHELL, tree_path("/work/out/0", SMALL_DIRECTORY, i), COPIES + i);
    for (unsigned i = 1; i <= moves; i++) {
        const char *top = text("/work/out/%u", i % names);

        rename_path(text("/work/out/%u", (i - 1) % names), top, "directory");
        read_file(SHELL, tree_path(top, SMALL_DIRECTORY, 0), COPIES);
    }
    test_and_end_run();

    AUTO_FREE char *top = xprintf("/work/out/%u", moves % names);
    scan_tree("after", top, SMALL_DIRECTORY, count, COPIES);
}

static void shape_moves(unsigned count)
{
    move_directory(count, count);
}

static void shape_swaps(unsigned count)
{
    move_directory(count, 2);
}

/* The shell starts commands that all differ and all fail. Each reads a file of one name. */
static void shape_wide(unsigned count)
{
    begin_run();
    for (unsigned i = 0; i < count; i++) {
        uint32_t pid = spawn(SHELL, "/bin/grep", text("word%u", i));

        read_file(pid, text("/work/src/part%u/curl", i), SOURCES + i);
        emit((struct event){.type = EVENT_SAMPLE,
                            .pid = pid,
                            .sample = {.command = "grep",
                                       .period = MILLISECOND,
                                       .stack = {text("f%07u", i), sizeof("f1234567")},
                                       .libraries = LIST("grep")}});
        emit((struct event){.type = EVENT_OUTPUT,
                            .output = {.stream = "stdout", .data = bytes_of(text("no word%u\n", i))}});
        finish(pid, 1);
    }
    test_and_end_run();
}

/* Each process starts the next, which reads what it wrote. Every tenth also runs the tests. */
static void shape_deep(unsigned count)
{
    VEC(uint32_t) chain = {0};
    uint32_t pid = SHELL;

    begin_run();
    for (unsigned i = 0; i < count; i++) {
        create_file(pid, text("/work/out/step%u", i), COPIES + i);
        pid = spawn(pid, "/bin/daemon", text("%u", i));
        vec_push(&chain, pid);
        read_file(pid, text("/work/out/step%u", i), COPIES + i);
        if (i % 10 == 0)
            pass_test(spawn(pid, "/usr/bin/pytest", "-q"));
    }
    while (chain.count)
        finish(chain.at[--chain.count], 0);
    free(chain.at);
    test_and_end_run();
}

/* Each source is edited, and then each has its test run by itself. */
static void shape_tests(unsigned count)
{
    begin_run();
    for (unsigned i = 0; i < count; i++)
        edit_file(tree_path("/work/src", SMALL_DIRECTORY, i), SOURCES + i);

    for (unsigned i = 0; i < count; i++) {
        const char *test = text("tests/test_%u.py", i);
        uint32_t pid = spawn(SHELL, "/usr/bin/pytest", test);

        buf_item(&test_files, test);
        read_file(pid, text("/work/%s", test), PROGRAMS + i);
        read_file(pid, tree_path("/work/src", SMALL_DIRECTORY, i), SOURCES + i);
        pass_test(pid);
    }
    end_run();
}

/* Each peer is sent a file of its own over a connection that stays open. */
static void shape_peers(unsigned count)
{
    begin_run();
    for (unsigned i = 0; i < count; i++) {
        const char *ip = text("10.%u.%u.%u", i >> 16, i >> 8 & UINT8_MAX, i & UINT8_MAX);
        const char *address = text("%s:443", ip);
        const char *name = i % 2 ? text("host%u.example.com", i) : "";

        read_file(SHELL, tree_path("/work/src", SMALL_DIRECTORY, i), SOURCES + i);
        if (*name)
            emit((struct event){.type = EVENT_DNS, .dns = {.name = name, .addresses = {ip, strlen(ip) + 1}}});
        emit((struct event){
            .type = EVENT_CONNECT,
            .pid = SHELL,
            .connect = {.address = address, .protocol = "tcp", .handle = ++last_handle, .fd = 10 + i}});
        emit((struct event){.type = EVENT_SEND,
                            .pid = SHELL,
                            .send = {.address = address, .protocol = "tcp", .bytes = MIB, .calls = 1}});
        emit((struct event){.type = EVENT_FLOW,
                            .pid = SHELL,
                            .flow = {.protocol = "tcp",
                                     .local = "192.0.2.1:40000",
                                     .address = address,
                                     .sent = MIB,
                                     .outcome = "open",
                                     .name = name,
                                     .encrypted = true}});
    }
    test_and_end_run();
}

/* A watched host is saturated by this many processes in all, which is no run. */
static void shape_host(unsigned count)
{
    for (unsigned pulse = 0; pulse < PULSES; pulse++) {
        for (uint32_t pid = 2; pid < count + 2; pid++) {
            const char *name = text("job%u", pid);

            if (!pulse)
                emit((struct event){
                    .type = EVENT_IDENTITY,
                    .pid = pid,
                    .identity = {
                        .host = "host", .name = name, .ppid = pid / 2, .started = pid, .cgroup = "/"}});
            emit((struct event){
                .type = EVENT_LOAD,
                .pid = pid,
                .load = {.host = "host", .name = name, .cpu = 2 * SECOND / count, .waited = SECOND}});
        }
        now = START + (pulse + 1) * SECOND;
        emit((struct event){.type = EVENT_PULSE,
                            .pulse = {.host = "host",
                                      .interval = SECOND,
                                      .cpus = 2,
                                      .cpu = 2 * SECOND,
                                      .waited = count * SECOND,
                                      .memory = 8 * GIB,
                                      .available = 4 * GIB}});
    }
}

static void long_build(uint64_t event_count, uint64_t files)
{
    uint32_t pid = SHELL;

    emit((struct event){
        .type = EVENT_RUN, .pid = SHELL, .run = {.argv = LIST("make"), .directory = "/work", .uid = 1000}});
    for (uint32_t i = 0; i < event_count / 3; i++) {
        unsigned number = (unsigned)((i % 300 * 7 + i / 1000 * 31) % files);

        if (i % 1000 == 0) {
            emit((struct event){.type = EVENT_EXIT, .pid = pid});
            pid = spawn(SHELL, "/usr/bin/cc", "-c");
        }
        transfer(pid, number % 10 ? EVENT_READ : EVENT_WRITE,
                 text("/work/src/module%u/file%u.h", number % 50, number), 1 + number, false);
    }
    emit((struct event){
        .type = EVENT_END, .pid = SHELL, .end = {.reason = "finished", .duration = now - START}});
}

/* A parallel build. Each job waits for a lock, and ends once seven later ones have begun. */
static void shape_jobs(unsigned count)
{
    enum {
        PARALLEL_JOBS = 8
    };
    uint32_t running[PARALLEL_JOBS] = {0};

    begin_run();
    for (unsigned i = 0; i < count + PARALLEL_JOBS; i++) {
        uint32_t *slot = &running[i % PARALLEL_JOBS];

        if (*slot) {
            emit((struct event){.type = EVENT_WAIT,
                                .pid = *slot,
                                .wait = {.reason = "lock", .duration = STEP, .object = "/work/lock"}});
            finish(*slot, 0);
        }
        *slot = i < count ? spawn(SHELL, "/usr/bin/cc", text("src/unit%u.c", i)) : 0;
    }
    end_run();
}

/* The shell waits for a child for that many seconds, and then becomes a short sleep. The samples of its waits
 * are so far apart that the sleep is charged for nearly all of that time. */
static void shape_exec(unsigned count)
{
    const int64_t first_sample = 100 * MILLISECOND, slept = 200 * MILLISECOND;

    begin_run();
    uint32_t child = spawn(SHELL, "/usr/bin/cc", "main.c");
    now += count * SECOND;
    finish(child, 0);

    emit((struct event){.type = EVENT_EXEC,
                        .pid = SHELL,
                        .exec = {.path = "/bin/sleep", .argv = LIST("sleep"), .directory = "/work"}});
    emit((struct event){
        .type = EVENT_WAIT, .pid = SHELL, .wait = {.reason = "child", .duration = first_sample}});
    now += slept;
    emit((struct event){.type = EVENT_WAIT,
                        .pid = SHELL,
                        .wait = {.reason = "sleep", .duration = count * SECOND - first_sample}});
    end_run();
}

/* Each process starts the next, and the last one fails. */
static void shape_nested(unsigned count)
{
    uint32_t pid = SHELL;

    begin_run();
    for (unsigned i = 0; i < count; i++)
        pid = spawn(pid, "/usr/bin/make", text("level%u", i + 1));
    for (unsigned i = 0; i < count; i++)
        finish(pid - i, 2);
    finish(SHELL, 2);
    emit((struct event){.type = EVENT_END,
                        .pid = SHELL,
                        .end = {.reason = "finished", .status = 2, .duration = now - START}});
}

static const struct shape {
    const char *name;
    void (*write)(unsigned count);
} shapes[] = {
    {.name = "files", .write = shape_files},     {.name = "named", .write = shape_named},
    {.name = "flat", .write = shape_flat},       {.name = "links", .write = shape_links},
    {.name = "renames", .write = shape_renames}, {.name = "moves", .write = shape_moves},
    {.name = "swaps", .write = shape_swaps},     {.name = "wide", .write = shape_wide},
    {.name = "deep", .write = shape_deep},       {.name = "tests", .write = shape_tests},
    {.name = "peers", .write = shape_peers},     {.name = "host", .write = shape_host},
    {.name = "jobs", .write = shape_jobs},       {.name = "nested", .write = shape_nested},
    {.name = "exec", .write = shape_exec},
};

static const struct shape *find_shape(const char *name)
{
    for (size_t i = 0; i < LENGTH(shapes); i++)
        if (streq(shapes[i].name, name))
            return &shapes[i];
    return NULL;
}

int main(int argc, char **argv)
{
    AUTO(output) struct output *output = output_open(NULL, FORMAT_EVENTS);
    const struct shape *shape = argc == 3 ? find_shape(argv[1]) : NULL;
    int64_t event_count = 0, count;

    if (argc != 3 || (!shape && parse_number(argv[1], &event_count) < 0) ||
        parse_number(argv[2], &count) < 0 || !count)
        return 2;

    sink = output_sink(output);
    emit((struct event){
        .type = EVENT_COLLECTOR,
        .collector = {.name = "record",
                      .covers = LIST("reads\0changes\0commands\0network\0memory\0samples\0packets")}});
    if (shape)
        shape->write((unsigned)count);
    else
        long_build((uint64_t)event_count, (uint64_t)count);
    return output_finish(output) < 0;
}
