#include "collect/coredump/dump.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

/* Mappings past this total are listed without their contents, largest first. */
#define CONTENT_LIMIT (2 * GIB)

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

static void add_note(struct buf *notes, uint32_t type, const void *data, size_t size)
{
    buf_add(notes, &(Elf64_Nhdr){.n_namesz = sizeof("CORE"), .n_descsz = (Elf64_Word)size, .n_type = type},
            sizeof(Elf64_Nhdr));
    buf_add(notes, "CORE\0\0\0", 8);
    buf_add(notes, data, size);
    buf_add(notes, "\0\0", -size % 4);
}

static void add_thread(struct buf *notes, pid_t tid, int signal)
{
    struct elf_prstatus status = {.pr_info.si_signo = signal, .pr_cursig = (short)signal, .pr_pid = tid};
    elf_fpregset_t floats;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&status.pr_reg, sizeof(status.pr_reg)}) <
        0)
        return;
    add_note(notes, NT_PRSTATUS, &status, sizeof(status));
    if (ptrace(PTRACE_GETREGSET, tid, NT_FPREGSET, &(struct iovec){&floats, sizeof(floats)}) == 0)
        add_note(notes, NT_FPREGSET, &floats, sizeof(floats));
}

static void add_process(struct buf *notes, pid_t pid)
{
    struct elf_prpsinfo info = {.pr_pid = pid};
    AUTO(buf) struct buf text = {0};
    process_read(pid, "cmdline", &text);
    for (size_t i = 0; i + 1 < MIN(text.size, sizeof(info.pr_psargs)); i++)
        info.pr_psargs[i] = (char)(text.data[i] ?: ' ');
    text.size = 0;
    process_read(pid, "comm", &text);
    memcpy(info.pr_fname, buf_text(&text), MIN(strcspn(buf_text(&text), "\n"), sizeof(info.pr_fname) - 1));
    add_note(notes, NT_PRPSINFO, &info, sizeof(info));
    text.size = 0;
    process_read(pid, "auxv", &text);
    add_note(notes, NT_AUXV, text.data, text.size);
}

static void add_files(struct buf *notes, const mappings *all)
{
    AUTO(buf) struct buf table = {0};
    AUTO(buf) struct buf names = {0};
    uint64_t head[] = {0, 1}; /* how many, and the unit of their offsets */
    buf_add(&table, head, sizeof(head));
    vec_each(mapping, all) {
        if (!mapping->inode)
            continue;
        buf_add(&table, (uint64_t[]){mapping->start, mapping->end, mapping->offset}, 3 * sizeof(uint64_t));
        buf_item(&names, mapping->path);
        head[0]++;
    }
    memcpy(table.data, head, sizeof(head));
    buf_add(&table, names.data, names.size);
    add_note(notes, NT_FILE, table.data, table.size);
}

/* A debugger reads code from the files. Of those it needs only the first page, which has the build id. */
static uint64_t wanted_size(const struct mapping *mapping)
{
    uint64_t size = mapping->end - mapping->start;
    if (!mapping->readable || starts_with(mapping->path, "[v") != streq(mapping->path, "[vdso]") ||
        starts_with(mapping->path, "/dev/") != starts_with(mapping->path, "/dev/zero"))
        return 0;
    if (mapping->inode && !mapping->removed && !mapping->writable && (mapping->executable || size > MIB))
        return mapping->offset ? 0 : (uint64_t)getpagesize();
    return size;
}

static uint64_t largest_allowed(const mappings *all)
{
    for (uint64_t largest = CONTENT_LIMIT;; largest /= 2) {
        uint64_t total = 0;
        vec_each(mapping, all)
            total += wanted_size(mapping) <= largest ? wanted_size(mapping) : 0;
        if (total <= CONTENT_LIMIT)
            return largest;
    }
}

/* Zeros, and what cannot be read, are left as holes. */
static int copy_memory(int memory, const Elf64_Phdr *segment, int fd)
{
    char block[64 * KIB];
    for (uint64_t done = 0; done < segment->p_filesz; done += sizeof(block)) {
        ssize_t size = pread(memory, block, MIN(sizeof(block), segment->p_filesz - done),
                             (off_t)(segment->p_vaddr + done));
        if (size > 0 && (block[0] || memcmp(block, block + 1, (size_t)size - 1) != 0) &&
            pwrite(fd, block, (size_t)size, (off_t)(segment->p_offset + done)) != size)
            return -1;
    }
    return 0;
}

int core_dump(pid_t pid, const pids *threads, const siginfo_t *signal, int fd)
{
    AUTO(mappings) mappings all = {0};
    AUTO(buf) struct buf notes = {0};
    AUTO(buf) struct buf head = {0};
    AUTO_FREE char *path = xprintf("/proc/%d/mem", threads->at[0]);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    process_mappings(threads->at[0], &all);
    if (memory < 0 || !all.count || all.count >= PN_XNUM - 1)
        return fail("cannot read the memory of process %d", pid);
    vec_each(tid, threads) {
        add_thread(&notes, *tid, signal->si_signo);
        if (tid == threads->at)
            add_note(&notes, NT_SIGINFO, signal, sizeof(*signal));
    }
    add_process(&notes, pid);
    add_files(&notes, &all);
    uint64_t offset = sizeof(Elf64_Ehdr) + (all.count + 1) * sizeof(Elf64_Phdr),
             page = (uint64_t)getpagesize(), largest = largest_allowed(&all);
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_CORE,
                         .e_machine = MACHINE,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof(header),
                         .e_ehsize = sizeof(header),
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = (Elf64_Half)(all.count + 1)};
    buf_add(&head, &header, sizeof(header));
    buf_add(&head, &(Elf64_Phdr){.p_type = PT_NOTE, .p_offset = offset, .p_filesz = notes.size, .p_align = 4},
            sizeof(Elf64_Phdr));
    offset = roundup(offset + notes.size, page);
    vec_each(mapping, &all) {
        Elf64_Phdr segment = {.p_type = PT_LOAD,
                              .p_flags = mapping->readable * PF_R | mapping->writable * PF_W |
                                         mapping->executable * PF_X,
                              .p_offset = offset,
                              .p_vaddr = mapping->start,
                              .p_paddr = 0,
                              .p_filesz = wanted_size(mapping) <= largest ? wanted_size(mapping) : 0,
                              .p_memsz = mapping->end - mapping->start,
                              .p_align = page};
        buf_add(&head, &segment, sizeof(segment));
        offset += segment.p_filesz;
        if (copy_memory(memory, &segment, fd) < 0)
            return fail_errno("cannot write the core of process %d", pid);
    }
    buf_add(&head, notes.data, notes.size);
    if (ftruncate(fd, (off_t)offset) < 0 || pwrite(fd, head.data, head.size, 0) != (ssize_t)head.size)
        return fail_errno("cannot write the core of process %d", pid);
    return 0;
}
