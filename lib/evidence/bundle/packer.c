/*
 * Writes a bundle: a tar archive, compressed with zstd.
 *
 * The manifest comes first and needs the size and digest of every member. The members are therefore appended
 * to one scratch file, the spool, and hashed as they arrive. packer_finish() then writes the whole archive
 * from the spool.
 */
#include "evidence/bundle/packer.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"

#define COPY_SIZE (256 * KIB)
/* A bundle of this size is compressed by several threads, each of which takes so much at a time. */
#define THREADED_SIZE (16 * MIB)
#define THREAD_JOB_SIZE (2 * MIB)
#define THREAD_LIMIT 4

/* A range of the spool that belongs to one member. */
struct spool_extent {
    int member; /* an index into manifest.members */
    off_t offset;
    size_t size;
};

struct packer {
    char *name;
    struct atomic_file *file;
    struct manifest manifest;
    int spool;
    off_t spool_size;
    VEC(struct spool_extent) extents;
    VEC(struct hasher *) hashers; /* one for each member */
    ZSTD_CCtx *zstd;
    struct archive *tar;
    int write_errno;
};

struct packer *packer_open(const char *path)
{
    AUTO(packer) struct packer *packer = NEW(struct packer);
    packer->spool = -1;
    packer->name = xstrdup(path ? path : "standard output");
    if (path) {
        packer->file = atomic_file_open(path);
        if (!packer->file)
            return NULL;
    }

    /* The spool goes beside the bundle, because /tmp is often small. */
    AUTO_FREE char *directory = path ? path_dirname(path) : NULL;
    packer->spool = file_scratch(directory);
    return packer->spool < 0 ? NULL : TAKE(packer);
}

int packer_add(struct packer *packer, const char *name, enum member_role role)
{
    if (manifest_check_name(&packer->manifest, name) < 0)
        return -1;
    vec_push(&packer->manifest.members, (struct member){.name = xstrdup(name), .role = role});
    vec_push(&packer->hashers, hasher_new());
    return (int)packer->hashers.count - 1;
}

int packer_write(struct packer *packer, int member, struct bytes data)
{
    if (fd_write(packer->spool, data.data, data.size) < 0)
        return fail_errno("cannot write %s", packer->name);

    if (!packer->extents.count || packer->extents.at[packer->extents.count - 1].member != member)
        vec_push(&packer->extents,
                 (struct spool_extent){.member = member, .offset = packer->spool_size, .size = 0});
    packer->extents.at[packer->extents.count - 1].size += data.size;
    packer->spool_size += (off_t)data.size;

    packer->manifest.members.at[member].size += data.size;
    hasher_add(packer->hashers.at[member], data.data, data.size);
    return 0;
}

void packer_define(struct packer *packer, const char *definition)
{
    strings_add(&packer->manifest.defines, definition);
}

/* zstd is driven here, not by libarchive, to get a content checksum and to choose where blocks end. */
static int compress(struct packer *packer, struct bytes data, ZSTD_EndDirective directive)
{
    int fd = packer->file ? packer->file->fd : STDOUT_FILENO;
    char block[64 * KIB];
    ZSTD_inBuffer in = {.src = data.data, .size = data.size, .pos = 0};
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {.dst = block, .size = sizeof(block), .pos = 0};
        unflushed = ZSTD_compressStream2(packer->zstd, &out, &in, directive);
        if (ZSTD_isError(unflushed) || fd_write(fd, block, out.pos) < 0) {
            packer->write_errno = ZSTD_isError(unflushed) ? ENOMEM : errno;
            return -1;
        }
    } while (in.pos < in.size || (directive != ZSTD_e_continue && unflushed));
    return 0;
}

static la_ssize_t on_tar_write(struct archive *tar, void *context, const void *data, size_t size)
{
    return compress(context, (struct bytes){data, size}, ZSTD_e_continue) < 0 ? -1 : (la_ssize_t)size;
}

static int put_header(struct packer *packer, const char *name, uint64_t size)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    int result = archive_write_header(packer->tar, entry);
    archive_entry_free(entry);
    return result < ARCHIVE_WARN ? -1 : 0;
}

static int put_text(struct packer *packer, const char *name, struct bytes text)
{
    if (put_header(packer, name, text.size) < 0 || archive_write_data(packer->tar, text.data, text.size) < 0)
        return -1;
    return 0;
}

/* Copies an extent from the spool to the archive, through `block`, which has COPY_SIZE bytes. */
static int put_extent(struct packer *packer, const struct spool_extent *extent, char *block)
{
    for (size_t done = 0; done < extent->size;) {
        size_t size = MIN(extent->size - done, COPY_SIZE);
        if (fd_read_at(packer->spool, block, size, extent->offset + (off_t)done) != (ssize_t)size ||
            archive_write_data(packer->tar, block, size) < 0)
            return -1;
        done += size;
    }
    return 0;
}

static int put_member(struct packer *packer, const struct member *member)
{
    /*
     * Ending the zstd block here keeps the earlier members readable if the bundle is truncated in this one.
     */
    if (put_header(packer, member->name, member->size) < 0 ||
        compress(packer, (struct bytes){0}, ZSTD_e_flush) < 0)
        return -1;

    AUTO_FREE char *block = xrealloc(NULL, COPY_SIZE, 1);
    vec_each(extent, &packer->extents)
        if (&packer->manifest.members.at[extent->member] == member && put_extent(packer, extent, block) < 0)
            return -1;
    return 0;
}

/* zstd starts its threads at the first call, here with no data. If a limit forbids them, it does without. */
static void start_threads(ZSTD_CCtx *zstd)
{
    ZSTD_inBuffer in = {0};
    ZSTD_outBuffer out = {0};

    ZSTD_CCtx_setParameter(zstd, ZSTD_c_nbWorkers, (int)MIN(host_cpu_count(), THREAD_LIMIT));
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_jobSize, THREAD_JOB_SIZE);
    if (ZSTD_isError(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_continue))) {
        ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_nbWorkers, 0);
    }
}

static int put_archive(struct packer *packer, struct bytes manifest, struct bytes signature)
{
    packer->zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    if (packer->spool_size >= (off_t)THREADED_SIZE && host_cpu_count() > 1)
        start_threads(packer->zstd);
    packer->tar = archive_write_new();
    archive_write_set_format_gnutar(packer->tar); /* it stores names as bytes, whatever the locale */
    archive_write_set_bytes_per_block(packer->tar, 0);

    if (archive_write_open(packer->tar, packer, NULL, on_tar_write, NULL) != ARCHIVE_OK ||
        put_text(packer, MANIFEST_NAME, manifest) < 0 ||
        (signature.size && put_text(packer, SIGNATURE_NAME, signature) < 0))
        return -1;

    /* Claims come before the streams, so that a judge knows what to look for in one pass. */
    static const enum member_role order[] = {ROLE_CLAIMS, ROLE_STREAM, ROLE_ATTACHMENT};
    for (size_t i = 0; i < LENGTH(order); i++)
        vec_each(member, &packer->manifest.members)
            if (member->role == order[i] && put_member(packer, member) < 0)
                return -1;

    if (compress(packer, (struct bytes){0}, ZSTD_e_flush) < 0 ||
        archive_write_close(packer->tar) != ARCHIVE_OK)
        return -1;
    return compress(packer, (struct bytes){0}, ZSTD_e_end);
}

int packer_finish(struct packer *packer, const struct key *key)
{
    AUTO(buf) struct buf manifest = {0};
    AUTO(buf) struct buf signature = {0};
    for (size_t i = 0; i < packer->hashers.count; i++)
        packer->manifest.members.at[i].sha256 = hasher_finish(packer->hashers.at[i]);

    if (manifest_print(&packer->manifest, &manifest) < 0 ||
        (key && key_sign(key, buf_bytes(&manifest), &signature) < 0))
        return -1;

    if (put_archive(packer, buf_bytes(&manifest), buf_bytes(&signature)) < 0)
        return fail("cannot write %s: %s", packer->name,
                    strerror(packer->write_errno ? packer->write_errno : EIO));
    return packer->file ? atomic_file_commit(packer->file) : 0;
}

const struct atomic_file *packer_file(const struct packer *packer)
{
    return packer->file;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    archive_write_free(packer->tar);
    ZSTD_freeCCtx(packer->zstd);
    vec_each(hasher, &packer->hashers)
        hasher_free(*hasher);
    free(packer->hashers.at);
    free(packer->extents.at);
    fd_cleanup(&packer->spool);
    manifest_cleanup(&packer->manifest);
    atomic_file_free(packer->file);
    free(packer->name);
    free(packer);
}
