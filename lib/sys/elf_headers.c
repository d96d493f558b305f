/* The file is read and not mapped, since it could be truncated meanwhile. */
#include "sys/elf_headers.h"

#include <elf.h>

#include "base/fd.h"

/* Real programs are far below these. */
#define HEADER_LIMIT 64
#define SEGMENT_SIZE_LIMIT 4096
#define BUILD_ID_LIMIT 64

struct program_headers {
    Elf64_Phdr at[HEADER_LIMIT];
    size_t count;
};

/* A file of the other byte order has a wrong e_phentsize. */
static void read_headers(int fd, struct program_headers *headers)
{
    Elf64_Ehdr file;

    headers->count = 0;
    if (fd_read_at(fd, &file, sizeof(file), 0) != sizeof(file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phentsize != sizeof(Elf64_Phdr) || file.e_phnum > HEADER_LIMIT || file.e_phoff > INT32_MAX)
        return;

    size_t size = file.e_phnum * sizeof(Elf64_Phdr);
    if (fd_read_at(fd, headers->at, size, file.e_phoff) == (ssize_t)size)
        headers->count = file.e_phnum;
}

static bool read_segment(int fd, const Elf64_Phdr *header, char contents[SEGMENT_SIZE_LIMIT])
{
    return header->p_filesz <= SEGMENT_SIZE_LIMIT && header->p_offset <= INT32_MAX &&
           fd_read_at(fd, contents, header->p_filesz, header->p_offset) == (ssize_t)header->p_filesz;
}

char *elf_loader_of(int fd)
{
    struct program_headers headers;
    char contents[SEGMENT_SIZE_LIMIT];

    read_headers(fd, &headers);
    for (size_t i = 0; i < headers.count; i++)
        if (headers.at[i].p_type == PT_INTERP && read_segment(fd, &headers.at[i], contents))
            return xmemdup(contents, headers.at[i].p_filesz);
    return NULL;
}

static bool find_build_id(struct bytes notes, size_t alignment, struct buf *id)
{
    Elf64_Nhdr note;

    for (size_t at = 0; at + sizeof(note) <= notes.size;) {
        memcpy(&note, notes.data + at, sizeof(note));
        size_t value = roundup(at + sizeof(note) + note.n_namesz, alignment);
        if (value + note.n_descsz > notes.size)
            return false;

        struct bytes owner = {notes.data + at + sizeof(note), note.n_namesz};
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= BUILD_ID_LIMIT &&
            bytes_equal(owner, (struct bytes){ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)})) {
            buf_add(id, notes.data + value, note.n_descsz);
            return true;
        }
        at = roundup(value + note.n_descsz, alignment);
    }
    return false;
}

void elf_build_id_of(int fd, struct buf *id)
{
    struct program_headers headers;
    char contents[SEGMENT_SIZE_LIMIT];

    read_headers(fd, &headers);
    for (size_t i = 0; i < headers.count; i++) {
        const Elf64_Phdr *header = &headers.at[i];
        size_t alignment = header->p_align == sizeof(uint64_t) ? sizeof(uint64_t) : sizeof(uint32_t);

        if (header->p_type == PT_NOTE && read_segment(fd, header, contents) &&
            find_build_id((struct bytes){contents, header->p_filesz}, alignment, id))
            return;
    }
}
