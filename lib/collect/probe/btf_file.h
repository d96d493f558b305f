/* A file of raw BTF, indexed where it lies. libbpf's own parser begins by copying all of it twice. */
#pragma once

#include <linux/btf.h>

#include "base/buf.h"

struct btf_file {
    const struct btf_file *base; /* vmlinux, if this is a module; its ids and string offsets come first */
    uint32_t first_id;
    struct bytes types, strings;
    VEC(uint32_t) offsets; /* of each type in `types`, from first_id on */

    /* The file is either mapped or read. */
    struct bytes mapping;
    struct buf contents;
};

/* `base` may be NULL. Returns NULL if the file cannot be read, is damaged, or has an unknown kind of type. */
struct btf_file *btf_file_open(const char *path, const struct btf_file *base);
void btf_file_free(struct btf_file *file);
DEFINE_CLEANUP(btf_file)

/* One more than the highest id. */
static inline uint32_t btf_file_end_id(const struct btf_file *file)
{
    return file->first_id + (uint32_t)file->offsets.count;
}

/* NULL for void, and if there is no such type. */
const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id);
/* "" if there is no such string. */
const char *btf_file_string(const struct btf_file *file, uint32_t offset);
/* The size of a type's record with what follows it, such as its members; 0 if its kind is unknown. */
size_t btf_record_size(const struct btf_type *type);
