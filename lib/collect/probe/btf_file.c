/* Reads the format that the kernel's Documentation/bpf/btf.rst describes, in the host's byte order. */
#include "collect/probe/btf_file.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

#define SIZE_LIMIT (256 * MIB)

size_t btf_record_size(const struct btf_type *type)
{
    size_t count = btf_vlen(type);

    switch (btf_kind(type)) {
    case BTF_KIND_PTR:
    case BTF_KIND_FWD:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_FUNC:
    case BTF_KIND_FLOAT:
    case BTF_KIND_TYPE_TAG:
        return sizeof(*type);
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
        return sizeof(*type) + sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof(*type) + sizeof(struct btf_array);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return sizeof(*type) + count * sizeof(struct btf_member);
    case BTF_KIND_ENUM:
        return sizeof(*type) + count * sizeof(struct btf_enum);
    case BTF_KIND_ENUM64:
        return sizeof(*type) + count * sizeof(struct btf_enum64);
    case BTF_KIND_FUNC_PROTO:
        return sizeof(*type) + count * sizeof(struct btf_param);
    case BTF_KIND_DATASEC:
        return sizeof(*type) + count * sizeof(struct btf_var_secinfo);
    default:
        return 0;
    }
}

/* Reading from sysfs takes a system call for each page. Newer kernels let vmlinux be mapped instead. */
static struct bytes load(struct btf_file *file, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return (struct bytes){0};

    const char *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data != MAP_FAILED) {
        file->mapping = (struct bytes){data, (size_t)status.st_size};
        return file->mapping;
    }

    buf_reserve(&file->contents, (size_t)status.st_size);
    return file_read(path, SIZE_LIMIT, &file->contents) < 0 ? (struct bytes){0} : buf_bytes(&file->contents);
}

static bool find_sections(struct btf_file *file, struct bytes whole)
{
    const struct btf_header *header = (const void *)whole.data;
    if (whole.size < sizeof(*header) || header->magic != BTF_MAGIC || header->version != BTF_VERSION)
        return false;

    uint64_t types_at = (uint64_t)header->hdr_len + header->type_off;
    uint64_t strings_at = (uint64_t)header->hdr_len + header->str_off;
    if (types_at + header->type_len > whole.size || strings_at + header->str_len > whole.size)
        return false;

    file->types = (struct bytes){whole.data + types_at, header->type_len};
    file->strings = (struct bytes){whole.data + strings_at, header->str_len};
    return !file->strings.size || !file->strings.data[file->strings.size - 1];
}

static bool index_types(struct btf_file *file)
{
    for (size_t at = 0; at < file->types.size;) {
        size_t left = file->types.size - at;
        size_t size =
            left >= sizeof(struct btf_type) ? btf_record_size((const void *)(file->types.data + at)) : 0;
        if (!size || size > left)
            return false;

        vec_push(&file->offsets, (uint32_t)at);
        at += size;
    }
    return true;
}

struct btf_file *btf_file_open(const char *path, const struct btf_file *base)
{
    AUTO(btf_file) struct btf_file *file = NEW(struct btf_file);

    file->base = base;
    file->first_id = base ? btf_file_end_id(base) : 1;
    return find_sections(file, load(file, path)) && index_types(file) ? TAKE(file) : NULL;
}

const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id)
{
    if (id < file->first_id && file->base)
        file = file->base;
    if (id < file->first_id || id >= btf_file_end_id(file))
        return NULL;
    return (const void *)(file->types.data + file->offsets.at[id - file->first_id]);
}

const char *btf_file_string(const struct btf_file *file, uint32_t offset)
{
    if (file->base && offset < file->base->strings.size)
        file = file->base;
    else if (file->base)
        offset -= (uint32_t)file->base->strings.size;
    return offset < file->strings.size ? file->strings.data + offset : "";
}

void btf_file_free(struct btf_file *file)
{
    if (!file)
        return;

    if (file->mapping.data)
        munmap((void *)file->mapping.data, file->mapping.size);
    buf_cleanup(&file->contents);
    free(file->offsets.at);
    free(file);
}
