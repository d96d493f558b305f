/* The file is read and not mapped, since the command could truncate it meanwhile. */
#include "collect/symbols/elf_notes.h"

#include <gelf.h>

/* Real programs are far below these. */
#define HEADER_LIMIT 128
#define SEGMENT_SIZE_LIMIT 65536
#define BUILD_ID_LIMIT 64

static Elf *open_elf(int fd)
{
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf && gelf_getehdr(elf, &header) && header.e_phnum <= HEADER_LIMIT)
        return elf;

    elf_end(elf);
    return NULL;
}

/* Reads the next segment of this type, from the header `*index` on. NULL if there is none. */
static Elf_Data *next_segment(Elf *elf, uint32_t type, int *index)
{
    GElf_Phdr header;

    while (elf && gelf_getphdr(elf, (*index)++, &header)) {
        if (header.p_type != type || header.p_filesz > SEGMENT_SIZE_LIMIT)
            continue;

        Elf_Type contents = ELF_T_BYTE;
        if (type == PT_NOTE)
            contents = header.p_align == sizeof(uint64_t) ? ELF_T_NHDR8 : ELF_T_NHDR;
        return elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, contents);
    }
    return NULL;
}

char *elf_loader_of(int fd)
{
    Elf *elf = open_elf(fd);
    const Elf_Data *segment = next_segment(elf, PT_INTERP, &(int){0});
    char *path = segment && segment->d_size ? xmemdup(segment->d_buf, segment->d_size) : NULL;

    elf_end(elf);
    return path;
}

static bool find_build_id(Elf_Data *notes, struct buf *id)
{
    const char *bytes = notes->d_buf;
    GElf_Nhdr note;
    size_t name, value;

    for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &value));) {
        struct bytes owner = {bytes + name, note.n_namesz};

        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= BUILD_ID_LIMIT &&
            bytes_equal(owner, (struct bytes){ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)})) {
            buf_add(id, bytes + value, note.n_descsz);
            return true;
        }
    }
    return false;
}

void elf_build_id_of(int fd, struct buf *id)
{
    Elf *elf = open_elf(fd);
    int index = 0;

    for (Elf_Data *notes; (notes = next_segment(elf, PT_NOTE, &index));)
        if (find_build_id(notes, id))
            break;
    elf_end(elf);
}
