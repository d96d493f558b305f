#include "collect/symbols/binary.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "collect/symbols/table.h"

/* Well inside the usual limit of 1024 descriptors. Past it, a file is opened when it is needed. */
#define OPEN_LIMIT 500
#define FRAME_CACHE_LIMIT 8192
#define COPY_LIMIT (256 * MIB)

struct binary {
    struct binaries *owner;
    struct binary *older; /* what had the same name and inode before */
    char *path, *label;
    uint64_t inode;
    int64_t version;
    int fd;
    bool readable, parsed, has_symbols;
    Dwfl *session;
    Dwfl_Module *module;
    Elf *elf;
    Dwarf_Addr bias;
    symbol_table symbols;
    struct map frames;
};

/* The file is looked at before it is opened, because opening a device can do things. It is found with the
 * caller's rights, which reach /proc/PID/map_files, and opened with those of `binaries`. */
static int open_checked(const struct binaries *binaries, const char *path, uint64_t inode)
{
    struct stat status;
    AUTO_CLOSE int found = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode) ||
        (inode && status.st_ino != inode))
        return -1;

    WITH_RIGHTS(binaries->rights);
    return fd_reopen(found, O_RDONLY | O_NONBLOCK);
}

static int open_mapped(const struct binaries *binaries, const char *link)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    return open_checked(binaries, link, 0);
}

/* Every native process has the same one as ours. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    AUTO_CLOSE int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0 || fd_write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0)
        return -1;
    return fd_take(&fd);
}

struct binary *binaries_get(struct binaries *binaries, const struct binary_id *id)
{
    WITH_RIGHTS(binaries->rights);
    struct stat status;
    /* A build can put a new program in the same place with the same inode. */
    int64_t version =
        stat(id->path, &status) == 0 && status.st_ino == id->inode ? file_time(status.st_mtim) : 0;
    AUTO_FREE char *key =
        xprintf("%llu:%llu:%s", (unsigned long long)id->device, (unsigned long long)id->inode, id->path);
    struct map_entry *entry = map_put(&binaries->known, bytes_of(key));
    struct binary *known = entry->value;
    if (known && (!version || version == known->version))
        return known;
    struct binary *binary = entry->value = NEW(struct binary);
    const char *name = path_basename(id->path);
    *binary = (struct binary){.owner = binaries,
                              .older = known,
                              .path = xstrdup(id->path),
                              .label = *name == '[' ? xstrdup(name) : xprintf("[%s]", name),
                              .inode = id->inode,
                              .version = version};
    binary->fd = streq(id->path, "[vdso]") ? copy_vdso() : open_checked(binaries, id->path, id->inode);
    if (binary->fd < 0)
        binary->fd = open_mapped(binaries, id->fallback);
    binary->readable = binary->fd >= 0;
    if (binary->readable && binaries->open_count >= OPEN_LIMIT)
        fd_cleanup(&binary->fd);
    binaries->open_count += binary->fd >= 0;
    return binary;
}

/* libdw maps the file, and a mapping whose file is then truncated kills with SIGBUS. Package managers replace
 * files by renaming, but `cp` over a program that has just run does not, so the user's own are copied. */
static int stable_copy(const char *path, int fd)
{
    struct stat status;
    off_t done = 0;
    if (fstat(fd, &status) < 0 || status.st_size > COPY_LIMIT ||
        (path_below(path, "/usr") && !path_below(path, "/usr/local")))
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int copy = memfd_create("binary", MFD_CLOEXEC);
    while (copy >= 0 && sendfile(copy, fd, &done, (size_t)(status.st_size - done)) > 0)
        ;
    return copy;
}

static bool parse(struct binary *binary)
{
    /* By build id on this disk only: the standard lookup would also ask servers on the network. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    if (binary->parsed)
        return binary->elf;
    WITH_RIGHTS(binary->owner->rights);
    binary->parsed = true;
    binary->owner->open_count -= binary->fd >= 0;
    AUTO_CLOSE int fd =
        binary->fd >= 0 ? fd_take(&binary->fd) : open_checked(binary->owner, binary->path, binary->inode);
    AUTO_CLOSE int copy = fd >= 0 ? stable_copy(binary->path, fd) : -1;
    binary->session = copy >= 0 ? dwfl_begin(&callbacks) : NULL;
    binary->module =
        binary->session ? dwfl_report_elf(binary->session, binary->path, binary->path, copy, 0, true) : NULL;
    if (!binary->module)
        return false;
    fd_take(&copy);
    dwfl_report_end(binary->session, NULL, NULL);
    binary->elf = dwfl_module_getelf(binary->module, &binary->bias);
    return binary->elf;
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

bool binary_code(struct binary *binary, struct code_segment *code)
{
    GElf_Phdr segment;
    *code = (struct code_segment){0};
    for (int i = 0; parse(binary) && gelf_getphdr(binary->elf, i, &segment); i++) {
        Elf_Data *name =
            segment.p_type == PT_INTERP
                ? elf_getdata_rawchunk(binary->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE)
                : NULL;
        if (name && memchr(name->d_buf, '\0', name->d_size))
            code->interpreter = name->d_buf;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && !code->size)
            *code = (struct code_segment){.address = segment.p_vaddr,
                                          .offset = segment.p_offset,
                                          .size = segment.p_filesz,
                                          .interpreter = code->interpreter};
    }
    return code->size;
}

static void load_symbols(struct binary *binary)
{
    WITH_RIGHTS(binary->owner->rights);
    binary->has_symbols = true;
    for (int i = 1, count = dwfl_module_getsymtab(binary->module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(binary->module, i, &symbol, &address, NULL, NULL, NULL);
        int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
        /* In a stripped file, a symbol without a size would claim every nameless function after it. */
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF || !symbol.st_size)
            continue;
        int rank = (int)strspn(name, "_") * 2 + (GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
        vec_push(&binary->symbols,
                 (struct symbol){
                     .address = address - binary->bias, .size = symbol.st_size, .name = name, .rank = rank});
    }
    symbol_table_sort(&binary->symbols);
}

const char *binary_symbol(struct binary *binary, uint64_t address)
{
    if (parse(binary) && !binary->has_symbols)
        load_symbols(binary);
    return symbol_table_find(&binary->symbols, address);
}

struct bytes binary_build_id(struct binary *binary)
{
    const unsigned char *bits = NULL;
    int size = parse(binary) ? dwfl_module_build_id(binary->module, &bits, &(GElf_Addr){0}) : 0;
    return (struct bytes){(const char *)bits, (size_t)MAX(size, 0)};
}

Dwarf_Frame *binary_frame(struct binary *binary, uint64_t address)
{
    Dwarf_Frame *frame = map_get(&binary->frames, KEY(address));
    Dwarf_Addr bias;
    if (frame || !parse(binary))
        return frame;
    WITH_RIGHTS(binary->owner->rights);
    Dwarf_CFI *table = dwfl_module_eh_cfi(binary->module, &bias);
    if (!table) /* Go has only .debug_frame */
        table = dwfl_module_dwarf_cfi(binary->module, &bias);
    if (!table || dwarf_cfi_addrframe(table, address + binary->bias - bias, &frame) != 0)
        return NULL;
    if (binary->frames.entries.count == FRAME_CACHE_LIMIT)
        map_cleanup(&binary->frames);
    return map_put(&binary->frames, KEY(address))->value = frame;
}

static void free_binary(void *newest)
{
    for (struct binary *binary = newest, *older; binary; binary = older) {
        older = binary->older;
        map_cleanup(&binary->frames);
        symbol_table_cleanup(&binary->symbols);
        dwfl_end(binary->session);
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
