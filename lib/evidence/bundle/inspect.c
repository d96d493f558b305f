/* Lists, checks and unpacks a bundle, for ks-bundle. */
#include "evidence/bundle/inspect.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "evidence/bundle/bundle.h"
#include "evidence/stream/reader.h"

#define NFTW_OPEN_DIRECTORIES 16

static int list_member(struct output *listing, const struct member *member)
{
    AUTO(buf) struct buf line = {0};
    AUTO_FREE char *sha256 = digest_text(&member->sha256);
    if (output_format(listing) == FORMAT_JSON) {
        buf_puts(&line, "{\"name\":");
        text_json(&line, bytes_of(member->name));
        buf_printf(&line, ",\"role\":\"%s\",\"size\":%" PRIu64 ",\"sha256\":\"%s\"}", role_name(member->role),
                   member->size, sha256);
    } else {
        buf_printf(&line, "%s %12" PRIu64 " %-10s ", sha256, member->size, role_name(member->role));
        text_word(&line, member->name);
    }
    buf_char(&line, '\n');
    return output_write(listing, buf_bytes(&line));
}

/*
 * The path cannot lead out of `directory`: we have just created that, so it holds no links, and
 * manifest_check_name() has checked `name`.
 */
static int unpack_member(const char *directory, const char *name, struct source *contents)
{
    AUTO_FREE char *path = xprintf("%s/%s", directory, name);
    for (char *slash = path + strlen(directory); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }

    AUTO_CLOSE int fd = file_create(path);
    if (fd < 0)
        return -1;
    for (struct bytes piece; source_next_piece(contents, &piece);)
        if (fd_write(fd, piece.data, piece.size) < 0)
            return fail_errno("cannot unpack %s", name);
    return 0;
}

static int check_free_space(const char *directory, const struct manifest *manifest)
{
    struct statvfs space;
    if (statvfs(directory, &space) < 0 || !space.f_blocks)
        return 0; /* The file system does not say. */

    uint64_t available = (uint64_t)space.f_bavail * space.f_frsize;
    uint64_t needed = 0;
    vec_each(member, &manifest->members)
        needed += member->size;
    if (needed > available)
        return fail("unpacking needs %s, and only %s is free", show_size(needed).text,
                    show_size(available).text);
    return 0;
}

/* A member that matches the manifest can still be a stream that was damaged before it was packed. */
static enum integrity check_stream(const char *name, struct source *contents)
{
    AUTO(reader) struct reader *reader = reader_new(contents, name);
    const struct event *event;
    int result;
    while ((result = reader_next(reader, &event)) > 0) {
        if (event->type == EVENT_DAMAGE) {
            error_set(0, "%s", event->damage.reason);
            return INTEGRITY_DAMAGED;
        }
    }
    return result < 0 ? INTEGRITY_ERROR : INTEGRITY_INTACT;
}

/* Reads every member, and unpacks it into `directory` unless that is NULL. */
static enum integrity read_members(struct bundle *bundle, const struct inspection *inspection,
                                   const char *directory)
{
    vec_each(listed, &bundle_manifest(bundle)->members)
        if (inspection->listing && list_member(inspection->listing, listed) < 0)
            return INTEGRITY_ERROR;

    const struct member *member;
    struct source *contents;
    int found;
    while ((found = bundle_next(bundle, &member, &contents)) > 0) {
        if (directory) {
            if (unpack_member(directory, member->name, contents) < 0)
                return INTEGRITY_ERROR;
        } else if (member->role == ROLE_STREAM) {
            enum integrity integrity = check_stream(member->name, contents);
            if (integrity != INTEGRITY_INTACT)
                return integrity;
        }
    }
    if (found < 0)
        return INTEGRITY_DAMAGED;

    if (inspection->signer && !bundle_signed_by(bundle, inspection->signer)) {
        error_set(0, "%s",
                  bundle_is_signed(bundle) ? "the signature does not match this key and manifest"
                                           : "it is not signed");
        return INTEGRITY_DAMAGED;
    }
    return INTEGRITY_INTACT;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static int unpack_bytes(const char *directory, const char *name, struct bytes bytes)
{
    AUTO(source) struct source *contents = source_of_bytes(bytes);
    return unpack_member(directory, name, contents);
}

static enum integrity unpack_into(struct bundle *bundle, const struct inspection *inspection,
                                  const char *directory)
{
    if (check_free_space(directory, bundle_manifest(bundle)) < 0 ||
        unpack_bytes(directory, MANIFEST_NAME, bundle_manifest_text(bundle)) < 0)
        return INTEGRITY_ERROR;

    enum integrity integrity = read_members(bundle, inspection, directory);
    if (integrity != INTEGRITY_INTACT)
        return integrity;

    if (bundle_is_signed(bundle) && unpack_bytes(directory, SIGNATURE_NAME, bundle_signature(bundle)) < 0)
        return INTEGRITY_ERROR;
    return INTEGRITY_INTACT;
}

/* Unpacks into a staging directory beside the target, and renames that only if the bundle proves intact. */
static enum integrity unpack(struct bundle *bundle, const struct inspection *inspection)
{
    AUTO_FREE char *target = xstrdup(inspection->unpack_to);
    for (size_t end = strlen(target); end > 1 && target[end - 1] == '/';)
        target[--end] = '\0';
    AUTO_FREE char *staging = xprintf("%s.ks-XXXXXX", target);
    if (!mkdtemp(staging))
        return fail_errno("cannot unpack into %s", target);

    enum integrity integrity = unpack_into(bundle, inspection, staging);
    if (integrity == INTEGRITY_INTACT && rename(staging, target) < 0)
        integrity = fail_errno("cannot unpack into %s, which must be a new or empty directory", target);
    if (integrity != INTEGRITY_INTACT)
        nftw(staging, remove_entry, NFTW_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    return integrity;
}

enum integrity bundle_inspect(const char *path, const struct inspection *inspection)
{
    struct source *raw = source_open(path, NULL);
    if (!raw)
        return INTEGRITY_ERROR;
    AUTO(source) struct source *source = source_decompress(raw);
    if (!bundle_detect(source)) {
        error_set(0, "%s: %s", path, source->problem ? source->problem : "not a bundle");
        return source->problem ? INTEGRITY_DAMAGED : INTEGRITY_ERROR;
    }

    AUTO(bundle) struct bundle *bundle = bundle_open(source);
    enum integrity integrity = INTEGRITY_DAMAGED;
    if (bundle)
        integrity =
            inspection->unpack_to ? unpack(bundle, inspection) : read_members(bundle, inspection, NULL);
    if (integrity != INTEGRITY_INTACT)
        error_prefix("%s", path);
    return integrity;
}
