/*
 * For each type that a program uses, libbpf searches all of the kernel's more than 100,000 types by name, and
 * for one that is not there it reads the BTF of every module. That takes longer than the verifier does.
 *
 * So this makes one pass over the kernel's types, copies those that share a name with one of the program's,
 * and gives them to libbpf in a memfd as btf_custom_path. The copies have other ids than the kernel's, so a
 * program cannot use bpf_core_type_id_kernel(). Nothing is kept on disk.
 *
 * libbpf still reads vmlinux itself if it needs the id of a BTF tracepoint, an iterator or a kfunc.
 */
#include "collect/probe/kernel_types.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "collect/probe/btf_subset.h"

#define BTF_DIRECTORY "/sys/kernel/btf/"

/* The parts of the kernel that bpf/kernel.h has types of, and that can be built as modules. */
static const char *const module_paths[] = {BTF_DIRECTORY "btrfs", BTF_DIRECTORY "overlay",
                                           BTF_DIRECTORY "unix"};

/* The kernel's BTF takes several megabytes, so it is kept only while an object is being loaded. */
static struct {
    pthread_mutex_t lock;
    struct btf_file *file;
    unsigned users;
} vmlinux = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct kernel_types {
    const struct btf_file *vmlinux; /* NULL if it could not be read */
    int fd;                         /* the memfd */
    char *path;                     /* of the memfd */
    struct bpf_object_open_opts options;
};

static const struct btf_file *get_vmlinux(void)
{
    pthread_mutex_lock(&vmlinux.lock);
    if (!vmlinux.file)
        vmlinux.file = btf_file_open(BTF_DIRECTORY "vmlinux", NULL);
    if (vmlinux.file)
        vmlinux.users++;
    const struct btf_file *file = vmlinux.file;
    pthread_mutex_unlock(&vmlinux.lock);
    return file;
}

static void put_vmlinux(void)
{
    pthread_mutex_lock(&vmlinux.lock);
    vmlinux.users--;
    if (!vmlinux.users)
        btf_file_free(TAKE(vmlinux.file));
    pthread_mutex_unlock(&vmlinux.lock);
}

/* A limit on the size of files applies to a memfd too. */
static bool may_write_any_size(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

struct kernel_types *kernel_types_new(void)
{
    struct kernel_types *types = NEW(struct kernel_types);

    types->vmlinux = get_vmlinux();
    types->fd = memfd_create("btf", MFD_CLOEXEC);
    types->path = xprintf("/proc/self/fd/%d", types->fd);

    /* libbpf keeps the path when it opens the object, and reads the file only when it loads it. */
    types->options.sz = sizeof(types->options);
    if (types->vmlinux && may_write_any_size() && access(types->path, R_OK) == 0)
        types->options.btf_custom_path = types->path;
    return types;
}

const struct bpf_object_open_opts *kernel_types_open_options(const struct kernel_types *types)
{
    return &types->options;
}

int kernel_types_select(struct kernel_types *types, const struct bpf_object *object)
{
    if (!types->options.btf_custom_path)
        return 0;

    AUTO(btf_subset) struct btf_subset *subset = btf_subset_new(bpf_object__btf(object));
    btf_subset_add(subset, types->vmlinux);

    /* The programs do without the types of a module that is not loaded. */
    for (size_t i = 0; i < LENGTH(module_paths); i++) {
        errno = 0;
        AUTO(btf_file) struct btf_file *module = btf_file_open(module_paths[i], types->vmlinux);
        if (module)
            btf_subset_add(subset, module);
        else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            return -errno;
    }
    return btf_subset_write(subset, types->fd) < 0 ? -errno : 0;
}

int kernel_types_find_function(const struct kernel_types *types, const char *name)
{
    const struct btf_file *file = types->vmlinux;

    for (uint32_t id = 1; file && id < btf_file_end_id(file); id++) {
        const struct btf_type *type = btf_file_type(file, id);
        if (btf_is_func(type) && streq(btf_file_string(file, type->name_off), name))
            return (int)id;
    }
    return -ENOENT;
}

void kernel_types_free(struct kernel_types *types)
{
    if (!types)
        return;

    if (types->vmlinux)
        put_vmlinux();
    fd_cleanup(&types->fd);
    free(types->path);
    free(types);
}
