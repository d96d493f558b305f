/* Opens mapped ELF files before they can disappear, and parses them with libdw on first use. */
#include "collect/symbols/binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "collect/symbols/table.h"

/* Well inside the usual limit of 1024 descriptors. Further files are reopened when they are parsed. */
#define OPEN_LIMIT 500
#define FRAME_CACHE_LIMIT 8192
/* stable_copy() does not copy a larger file. */
#define COPY_LIMIT (256 * MIB)
#define ANY_INODE 0

struct binary {
    struct binaries *owner;
    struct binary *older; /* the file that had the same path and inode before this one */
    char *path, *label;
    uint64_t inode;
    int64_t mtime; /* 0 if the path no longer led to the inode */
    int fd;        /* open until the file is parsed, or -1 */
    bool readable, parsed, has_symbols;

    Dwfl *dwfl;
    Dwfl_Module *module;
    Elf *elf;
    Dwarf_Addr bias; /* what libdw adds to an ELF address */
    symbol_table symbols;
    struct map lookups; /* the answers of binary_lookup(), by name */
    struct map frames;  /* ELF address to Dwarf_Frame */
};

/*
 * Opens `path` only if it is a regular file with that inode. It is checked through O_PATH first, because
 * opening a device can have side effects. The path is resolved with the caller's rights, which may be needed
 * to reach /proc/PID/map_files, and the file is opened with `binaries->rights`.
 */
static int open_checked(const struct binaries *binaries, const char *path, uint64_t inode)
{
    struct stat status;
    AUTO_CLOSE int found = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    if (inode != ANY_INODE && status.st_ino != inode)
        return -1;

    WITH_RIGHTS(binaries->rights);
    return fd_reopen(found, O_RDONLY | O_NONBLOCK);
}

static int open_proc_link(const struct binaries *binaries, const char *link)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    return open_checked(binaries, link, ANY_INODE);
}

/* Copies our own vDSO to a memfd. Every native process has the same one. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header)
        return -1;

    /* The section headers are at its end. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0 || fd_write(fd, header, size) < 0)
        return -1;
    return fd_take(&fd);
}

static int64_t current_mtime(const struct binary_id *id)
{
    struct stat status;
    if (stat(id->path, &status) < 0 || status.st_ino != id->inode)
        return 0;
    return file_time(status.st_mtim);
}

static void open_binary(struct binary *binary, const struct binary_id *id)
{
    struct binaries *binaries = binary->owner;
    binary->fd = streq(id->path, "[vdso]") ? copy_vdso() : open_checked(binaries, id->path, id->inode);
    if (binary->fd < 0)
        binary->fd = open_proc_link(binaries, id->fallback);
    if (binary->fd < 0)
        return;

    binary->readable = true;
    if (binaries->open_count < OPEN_LIMIT)
        binaries->open_count++;
    else
        fd_cleanup(&binary->fd);
}

struct binary *binaries_get(struct binaries *binaries, const struct binary_id *id)
{
    WITH_RIGHTS(binaries->rights);
    AUTO_FREE char *key = xprintf("%" PRIu64 ":%" PRIu64 ":%s", id->device, id->inode, id->path);
    struct map_entry *entry = map_put(&binaries->known, bytes_of(key));
    struct binary *known = entry->value;

    /* A build can put a new program at the same path with the same inode, so the mtime is compared too. */
    int64_t mtime = current_mtime(id);
    if (known && (!mtime || mtime == known->mtime))
        return known;

    const char *name = path_basename(id->path);
    struct binary *binary = NEW(struct binary);
    *binary = (struct binary){
        .owner = binaries,
        .older = known,
        .path = xstrdup(id->path),
        .label = *name == '[' ? xstrdup(name) : xprintf("[%s]", name),
        .inode = id->inode,
        .mtime = mtime,
    };
    open_binary(binary, id);
    entry->value = binary;
    return binary;
}

/*
 * Returns a new descriptor with the contents of `fd` that is safe for libdw to map. If a mapped file is
 * truncated, reading the mapping raises SIGBUS. Package managers replace files by renaming, but `cp` over a
 * program that has just run truncates it, so files that no package manager owns are copied to a memfd.
 */
static int stable_copy(const char *path, int fd)
{
    struct stat status;
    bool packaged = path_below(path, "/usr") && !path_below(path, "/usr/local");
    if (packaged || fstat(fd, &status) < 0 || status.st_size > COPY_LIMIT)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);

    int copy = memfd_create("binary", MFD_CLOEXEC);
    off_t done = 0;
    while (copy >= 0 && sendfile(copy, fd, &done, (size_t)(status.st_size - done)) > 0)
        ;
    return copy;
}

/* Takes the descriptor that open_binary() kept, or opens the file again if it kept none. */
static int take_fd(struct binary *binary)
{
    if (binary->fd < 0)
        return open_checked(binary->owner, binary->path, binary->inode);
    binary->owner->open_count--;
    return fd_take(&binary->fd);
}

static void load_elf(struct binary *binary)
{
    /* Debug files are found by build id on the local disk only. The standard lookup also asks debuginfod. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};

    WITH_RIGHTS(binary->owner->rights);
    AUTO_CLOSE int fd = take_fd(binary);
    AUTO_CLOSE int copy = fd >= 0 ? stable_copy(binary->path, fd) : -1;
    if (copy < 0)
        return;

    binary->dwfl = dwfl_begin(&callbacks);
    if (!binary->dwfl)
        return;
    binary->module = dwfl_report_elf(binary->dwfl, binary->path, binary->path, copy, 0, true);
    if (!binary->module)
        return;

    fd_take(&copy); /* libdw owns it now */
    dwfl_report_end(binary->dwfl, NULL, NULL);
    binary->elf = dwfl_module_getelf(binary->module, &binary->bias);
}

/* Parses the file on the first call. Returns whether it is a usable ELF file. */
static bool parse(struct binary *binary)
{
    if (!binary->parsed)
        load_elf(binary);
    binary->parsed = true;
    return binary->elf != NULL;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const char *binary_label(const struct binary *binary)
{
    return binary->label;
}

bool binary_is_readable(const struct binary *binary)
{
    return binary->readable;
}

bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; parse(binary) && gelf_getphdr(binary->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = segment.p_vaddr + (offset - segment.p_offset);
            return true;
        }
    }
    return false;
}

/* The string that a segment holds, or NULL if it is not terminated. */
static const char *segment_string(const struct binary *binary, const GElf_Phdr *segment)
{
    Elf_Data *data =
        elf_getdata_rawchunk(binary->elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data && memchr(data->d_buf, '\0', data->d_size) ? data->d_buf : NULL;
}

bool binary_code(struct binary *binary, struct code_segment *code)
{
    GElf_Phdr segment;
    *code = (struct code_segment){0};
    for (int i = 0; parse(binary) && gelf_getphdr(binary->elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            code->interpreter = segment_string(binary, &segment) ?: code->interpreter;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && !code->size) {
            code->address = segment.p_vaddr;
            code->offset = segment.p_offset;
            code->size = segment.p_filesz;
        }
    }
    return code->size != 0;
}

static bool is_defined_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF;
}

static void load_symbols(struct binary *binary)
{
    WITH_RIGHTS(binary->owner->rights);
    binary->has_symbols = true;

    int count = dwfl_module_getsymtab(binary->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(binary->module, i, &symbol, &address, NULL, NULL, NULL);

        /* In a stripped file, a symbol without a size would cover every nameless function after it. */
        if (!name || !is_defined_function(&symbol) || !symbol.st_size)
            continue;
        vec_push(&binary->symbols, (struct symbol){
                                       .address = address - binary->bias,
                                       .size = symbol.st_size,
                                       .name = name,
                                       .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                   });
    }
    symbol_table_sort(&binary->symbols);
}

const char *binary_symbol(struct binary *binary, uint64_t address)
{
    if (parse(binary) && !binary->has_symbols)
        load_symbols(binary);
    return symbol_table_find(&binary->symbols, address);
}

static uint64_t search_symbols(struct binary *binary, const char *wanted)
{
    WITH_RIGHTS(binary->owner->rights);

    /* Global symbols follow the local ones, which in a large program are most. */
    int count = dwfl_module_getsymtab(binary->module);
    for (int i = count - 1; i > 0; i--) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(binary->module, i, &symbol, &address, NULL, NULL, NULL);
        if (name && symbol.st_shndx != SHN_UNDEF && streq(name, wanted))
            return address - binary->bias;
    }
    return 0;
}

uint64_t binary_lookup(struct binary *binary, const char *name)
{
    uint64_t *address = map_get(&binary->lookups, bytes_of(name));
    if (!address) {
        address = map_make(&binary->lookups, bytes_of(name), sizeof(*address));
        *address = parse(binary) ? search_symbols(binary, name) : 0;
    }
    return *address;
}

bool binary_read(struct binary *binary, uint64_t address, void *data, size_t size)
{
    GElf_Phdr segment;
    for (int i = 0; parse(binary) && gelf_getphdr(binary->elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || within >= segment.p_filesz || size > segment.p_filesz - within)
            continue;

        size_t file_size;
        const char *file = elf_rawfile(binary->elf, &file_size);
        uint64_t offset = segment.p_offset + within;
        if (!file || offset > file_size || size > file_size - offset)
            return false;
        memcpy(data, file + offset, size);
        return true;
    }
    return false;
}

struct bytes binary_build_id(struct binary *binary)
{
    const unsigned char *bits = NULL;
    int size = parse(binary) ? dwfl_module_build_id(binary->module, &bits, &(GElf_Addr){0}) : 0;
    return (struct bytes){(const char *)bits, (size_t)MAX(size, 0)};
}

Dwfl_Module *binary_module(struct binary *binary, Dwarf_Addr *bias)
{
    if (!parse(binary))
        return NULL;

    *bias = binary->bias;
    return binary->module;
}

Dwarf_Frame *binary_frame(struct binary *binary, uint64_t address)
{
    Dwarf_Frame *frame = map_get(&binary->frames, KEY(address));
    if (frame || !parse(binary))
        return frame;

    WITH_RIGHTS(binary->owner->rights);
    Dwarf_Addr bias;
    Dwarf_CFI *table = dwfl_module_eh_cfi(binary->module, &bias);
    if (!table) /* Go has only .debug_frame */
        table = dwfl_module_dwarf_cfi(binary->module, &bias);
    if (!table || dwarf_cfi_addrframe(table, address + binary->bias - bias, &frame) != 0)
        return NULL;

    if (binary->frames.entries.count == FRAME_CACHE_LIMIT)
        map_cleanup(&binary->frames);
    map_put(&binary->frames, KEY(address))->value = frame;
    return frame;
}

static void free_binary(void *newest)
{
    for (struct binary *binary = newest, *older; binary; binary = older) {
        older = binary->older;
        map_cleanup(&binary->frames);
        map_cleanup(&binary->lookups);
        symbol_table_cleanup(&binary->symbols);
        dwfl_end(binary->dwfl);
        fd_cleanup(&binary->fd);
        free(binary->path);
        free(binary->label);
        free(binary);
    }
}

void binaries_cleanup(struct binaries *binaries)
{
    map_clear(&binaries->known, free_binary);
}
