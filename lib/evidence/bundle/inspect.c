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

/* `directory` is our own fresh one and the manifest's names are checked, so no link can lie in the way. */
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
    for (struct bytes piece; (piece = source_peek(contents, 1)).size; source_skip(contents, piece.size))
        if (fd_write(fd, piece.data, piece.size) < 0)
            return fail_errno("cannot unpack %s", name);
    return 0;
}

static int check_room(const char *directory, const struct manifest *manifest)
{
    struct statvfs space;
    uint64_t needed = 0;
    vec_each(member, &manifest->members)
        needed += member->size;
    if (statvfs(directory, &space) == 0 && space.f_blocks &&
        needed > (uint64_t)space.f_bavail * space.f_frsize)
        return fail("unpacking needs %s, and only %s is free", show_size(needed).text,
                    show_size((uint64_t)space.f_bavail * space.f_frsize).text);
    return 0;
}

/* A bundle can be just as it was packed and still hold a stream that was cut before that. */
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
    return result < 0 ? INTEGRITY_TROUBLE : INTEGRITY_WHOLE;
}

static enum integrity read_members(struct bundle *bundle, const struct inspection *inspection,
                                   const char *directory)
{
    const struct member *member;
    struct source *contents;
    int found;
    vec_each(listed, &bundle_manifest(bundle)->members)
        if (inspection->listing && list_member(inspection->listing, listed) < 0)
            return INTEGRITY_TROUBLE;
    while ((found = bundle_next(bundle, &member, &contents)) > 0) {
        enum integrity integrity = INTEGRITY_WHOLE;
        if (directory)
            integrity =
                unpack_member(directory, member->name, contents) < 0 ? INTEGRITY_TROUBLE : INTEGRITY_WHOLE;
        else if (member->role == ROLE_STREAM)
            integrity = check_stream(member->name, contents);
        if (integrity != INTEGRITY_WHOLE)
            return integrity;
    }
    if (found == 0 && inspection->signer && !bundle_signed_by(bundle, inspection->signer))
        found = fail("%s", bundle_is_signed(bundle) ? "the signature does not match this key and manifest"
                                                    : "it is not signed");
    return found < 0 ? INTEGRITY_DAMAGED : INTEGRITY_WHOLE;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static enum integrity unpack(struct bundle *bundle, const struct inspection *inspection)
{
    AUTO_FREE char *target = xstrdup(inspection->unpack_to);
    for (size_t end = strlen(target); end > 1 && target[end - 1] == '/';)
        target[--end] = '\0';
    AUTO_FREE char *staging = xprintf("%s.ks-XXXXXX", target);
    if (!mkdtemp(staging))
        return fail_errno("cannot unpack into %s", target);
    AUTO(source) struct source *manifest = source_of_bytes(bundle_manifest_text(bundle));
    enum integrity integrity = INTEGRITY_TROUBLE;
    if (check_room(staging, bundle_manifest(bundle)) == 0 &&
        unpack_member(staging, MANIFEST_NAME, manifest) == 0)
        integrity = read_members(bundle, inspection, staging);
    AUTO(source) struct source *signature = source_of_bytes(bundle_signature(bundle));
    if (integrity == INTEGRITY_WHOLE && bundle_is_signed(bundle))
        integrity = unpack_member(staging, SIGNATURE_NAME, signature);
    if (integrity == INTEGRITY_WHOLE && rename(staging, target) < 0)
        integrity = fail_errno("cannot unpack into %s, which must be a new or empty directory", target);
    if (integrity != INTEGRITY_WHOLE)
        nftw(staging, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return integrity;
}

enum integrity bundle_inspect(const char *path, const struct inspection *inspection)
{
    struct source *raw = source_open(path, NULL);
    if (!raw)
        return INTEGRITY_TROUBLE;
    AUTO(source) struct source *source = source_decompress(raw);
    if (!bundle_detect(source)) {
        error_set(0, "%s: %s", path, source->problem ? source->problem : "not a bundle");
        return source->problem ? INTEGRITY_DAMAGED : INTEGRITY_TROUBLE;
    }
    AUTO(bundle) struct bundle *bundle = bundle_open(source);
    enum integrity integrity = INTEGRITY_DAMAGED;
    if (bundle)
        integrity =
            inspection->unpack_to ? unpack(bundle, inspection) : read_members(bundle, inspection, NULL);
    if (integrity != INTEGRITY_WHOLE)
        error_prefix("%s", path);
    return integrity;
}
