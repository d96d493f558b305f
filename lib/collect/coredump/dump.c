/*
 * Writes a core file in the kernel's layout: the ELF header, a PT_NOTE header, a PT_LOAD header for each
 * mapping, the notes, and then the contents of the mappings from the next page boundary.
 */
#include "collect/coredump/dump.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

/* To keep the contents within this total, the largest mappings are listed without theirs. */
#define CONTENT_LIMIT (2 * GIB)
/* A read-only mapping of a file is dumped only up to this size. */
#define READ_ONLY_DATA_LIMIT MIB
#define NOTE_ALIGNMENT 4

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

static void add_padded(struct buf *notes, const void *data, size_t size)
{
    static const char zeros[NOTE_ALIGNMENT];
    buf_add(notes, data, size);
    buf_add(notes, zeros, roundup(size, NOTE_ALIGNMENT) - size);
}

static void add_note(struct buf *notes, uint32_t type, const void *data, size_t size)
{
    static const char owner[] = "CORE";
    Elf64_Nhdr header = {.n_namesz = sizeof(owner), .n_descsz = (Elf64_Word)size, .n_type = type};
    buf_add(notes, &header, sizeof(header));
    add_padded(notes, owner, sizeof(owner));
    add_padded(notes, data, size);
}

static void add_thread_notes(struct buf *notes, const struct held_thread *thread, int signal)
{
    struct elf_prstatus status = {
        .pr_info.si_signo = signal, .pr_cursig = (short)signal, .pr_pid = thread->tid};
    if (!thread->stopped)
        return;

    memcpy(&status.pr_reg, &thread->registers, sizeof(status.pr_reg));
    add_note(notes, NT_PRSTATUS, &status, sizeof(status));
    add_note(notes, NT_FPREGSET, &thread->floats, sizeof(thread->floats));
}

static void add_process_notes(struct buf *notes, pid_t pid)
{
    struct elf_prpsinfo info = {.pr_pid = pid};

    AUTO(buf) struct buf cmdline = {0};
    process_read(pid, "cmdline", &cmdline);
    for (size_t i = 0; i + 1 < MIN(cmdline.size, sizeof(info.pr_psargs)); i++)
        info.pr_psargs[i] = (char)(cmdline.data[i] ?: ' ');

    AUTO(buf) struct buf comm = {0};
    process_read(pid, "comm", &comm);
    const char *name = buf_text(&comm);
    memcpy(info.pr_fname, name, MIN(strcspn(name, "\n"), sizeof(info.pr_fname) - 1));
    add_note(notes, NT_PRPSINFO, &info, sizeof(info));

    AUTO(buf) struct buf auxv = {0};
    process_read(pid, "auxv", &auxv);
    add_note(notes, NT_AUXV, auxv.data, auxv.size);
}

/*
 * NT_FILE holds a count, the unit of the offsets, the range and offset of each mapping, and then their paths.
 */
static void add_file_note(struct buf *notes, const mappings *all)
{
    struct {
        uint64_t count, offset_unit;
    } head = {.offset_unit = 1};
    AUTO(buf) struct buf note = {0};
    AUTO(buf) struct buf paths = {0};
    buf_add(&note, &head, sizeof(head));

    vec_each(mapping, all) {
        if (!mapping->inode)
            continue;
        uint64_t entry[] = {mapping->start, mapping->end, mapping->offset};
        buf_add(&note, entry, sizeof(entry));
        buf_item(&paths, mapping->path);
        head.count++;
    }

    memcpy(note.data, &head, sizeof(head));
    buf_add(&note, paths.data, paths.size);
    add_note(notes, NT_FILE, note.data, note.size);
}

/* The kernel's own pages ([vvar], [vsyscall]) and the memory of devices are not dumped. */
static bool is_special(const char *path)
{
    return (starts_with(path, "[v") && !streq(path, "[vdso]")) ||
           (starts_with(path, "/dev/") && !starts_with(path, "/dev/zero"));
}

/* How many bytes from the start of the mapping a debugger needs. */
static uint64_t wanted_size(const struct mapping *mapping)
{
    if (!mapping->readable || is_special(mapping->path))
        return 0;

    /* A debugger reads code from the files. Of those it needs only the first page, which has the build id. */
    uint64_t size = mapping->end - mapping->start;
    bool same_as_file = mapping->inode && !mapping->removed && !mapping->writable;
    if (same_as_file && (mapping->executable || size > READ_ONLY_DATA_LIMIT))
        return mapping->offset ? 0 : (uint64_t)getpagesize();
    return size;
}

static uint64_t dumped_size(const struct mapping *mapping, uint64_t size_limit)
{
    uint64_t size = wanted_size(mapping);
    return size <= size_limit ? size : 0;
}

/* Finds a limit on the size of one mapping that keeps the total within CONTENT_LIMIT. */
static uint64_t choose_size_limit(const mappings *all)
{
    for (uint64_t size_limit = CONTENT_LIMIT;; size_limit /= 2) {
        uint64_t total = 0;
        vec_each(mapping, all)
            total += dumped_size(mapping, size_limit);
        if (total <= CONTENT_LIMIT)
            return size_limit;
    }
}

static bool is_all_zero(const char *data, size_t size)
{
    return data[0] == 0 && memcmp(data, data + 1, size - 1) == 0;
}

/* Zeros, and what cannot be read, are left as holes. */
static int copy_memory(int memory, const Elf64_Phdr *segment, int fd, int64_t deadline)
{
    char block[64 * KIB];
    for (uint64_t done = 0; done < segment->p_filesz; done += sizeof(block)) {
        if (host_now() > deadline) {
            errno = ETIMEDOUT;
            return -1;
        }

        ssize_t size = pread(memory, block, MIN(sizeof(block), segment->p_filesz - done),
                             (off_t)(segment->p_vaddr + done));
        if (size <= 0 || is_all_zero(block, (size_t)size))
            continue;
        if (pwrite(fd, block, (size_t)size, (off_t)(segment->p_offset + done)) != size)
            return -1;
    }
    return 0;
}

static void build_notes(struct buf *notes, pid_t pid, const held_threads *threads, const siginfo_t *signal,
                        const mappings *all)
{
    vec_each(thread, threads) {
        add_thread_notes(notes, thread, signal->si_signo);
        if (thread == threads->at && signal->si_signo)
            add_note(notes, NT_SIGINFO, signal, sizeof(*signal));
    }
    add_process_notes(notes, pid);
    add_file_note(notes, all);
}

static void add_elf_header(struct buf *head, size_t segment_count)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = MACHINE,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(header),
        .e_ehsize = sizeof(header),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (Elf64_Half)segment_count,
    };
    buf_add(head, &header, sizeof(header));
}

static Elf64_Phdr load_segment(const struct mapping *mapping, uint64_t offset, uint64_t size_limit)
{
    return (Elf64_Phdr){
        .p_type = PT_LOAD,
        .p_flags = (mapping->readable ? PF_R : 0) | (mapping->writable ? PF_W : 0) |
                   (mapping->executable ? PF_X : 0),
        .p_offset = offset,
        .p_vaddr = mapping->start,
        .p_filesz = dumped_size(mapping, size_limit),
        .p_memsz = mapping->end - mapping->start,
        .p_align = (uint64_t)getpagesize(),
    };
}

/* Returns -1 with errno set. */
static int write_core(int fd, int memory, const mappings *all, struct bytes notes, int64_t deadline)
{
    size_t segment_count = 1 + all->count;
    Elf64_Phdr note_segment = {
        .p_type = PT_NOTE,
        .p_offset = sizeof(Elf64_Ehdr) + segment_count * sizeof(Elf64_Phdr),
        .p_filesz = notes.size,
        .p_align = NOTE_ALIGNMENT,
    };
    AUTO(buf) struct buf head = {0};
    add_elf_header(&head, segment_count);
    buf_add(&head, &note_segment, sizeof(note_segment));

    uint64_t size_limit = choose_size_limit(all);
    uint64_t offset = roundup(note_segment.p_offset + notes.size, (uint64_t)getpagesize());
    vec_each(mapping, all) {
        Elf64_Phdr segment = load_segment(mapping, offset, size_limit);
        if (copy_memory(memory, &segment, fd, deadline) < 0)
            return -1;
        buf_add(&head, &segment, sizeof(segment));
        offset += segment.p_filesz;
    }

    buf_add(&head, notes.data, notes.size);
    if (ftruncate(fd, (off_t)offset) < 0 || pwrite(fd, head.data, head.size, 0) != (ssize_t)head.size)
        return -1;
    return 0;
}

int core_dump(pid_t pid, const held_threads *threads, const siginfo_t *signal, int fd, int64_t deadline)
{
    AUTO_FREE char *path = xprintf("/proc/%d/mem", threads->at[0].tid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(mappings) mappings all = {0};
    process_mappings(threads->at[0].tid, &all);
    if (memory < 0 || !all.count || all.count >= PN_XNUM - 1)
        return fail("cannot read the memory of process %d", pid);

    AUTO(buf) struct buf notes = {0};
    build_notes(&notes, pid, threads, signal, &all);
    if (ftruncate(fd, 0) < 0 || write_core(fd, memory, &all, buf_bytes(&notes), deadline) < 0)
        return fail_errno("cannot write the core of process %d", pid);
    return 0;
}
