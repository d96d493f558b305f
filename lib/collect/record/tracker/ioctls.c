/* ioctl on a file, a directory or a disk. A request that is not known to be harmless is a blind spot. */
#include <linux/btrfs.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/fscrypt.h>
#include <linux/fsverity.h>
#include <linux/hdreg.h>
#include <sys/ioctl.h>

#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/transfers.h"

/* Requests that change nothing, although their numbers lack the direction _IOC_READ. */
/* clang-format off */
#define REQUEST(request) {#request, request}
static const struct {
    const char *name;
    uint32_t number;
} harmless_requests[] = {
    REQUEST(FIOCLEX), REQUEST(FIONCLEX), REQUEST(FIONBIO),
    REQUEST(FIOASYNC), REQUEST(FIONREAD), REQUEST(FIOQSIZE),
    REQUEST(FIBMAP), REQUEST(FIGETBSZ), REQUEST(FS_IOC_FIEMAP),
    REQUEST(FIDEDUPERANGE), REQUEST(FITRIM), REQUEST(FS_IOC_GET_ENCRYPTION_POLICY),
    REQUEST(FS_IOC_GET_ENCRYPTION_POLICY_EX), REQUEST(FS_IOC_MEASURE_VERITY), REQUEST(BLKROGET),
    REQUEST(BLKGETSIZE), REQUEST(BLKRAGET), REQUEST(BLKSSZGET),
    REQUEST(BLKSECTGET), REQUEST(BLKIOMIN), REQUEST(BLKIOOPT),
    REQUEST(BLKALIGNOFF), REQUEST(BLKPBSZGET), REQUEST(BLKDISCARDZEROES),
    REQUEST(BLKROTATIONAL), REQUEST(BLKFLSBUF), REQUEST(HDIO_GETGEO),
    REQUEST(BTRFS_IOC_SYNC), REQUEST(BTRFS_IOC_TREE_SEARCH), REQUEST(BTRFS_IOC_TREE_SEARCH_V2),
    REQUEST(BTRFS_IOC_INO_LOOKUP), REQUEST(BTRFS_IOC_INO_LOOKUP_USER), REQUEST(BTRFS_IOC_GET_SUBVOL_ROOTREF),
    REQUEST(BTRFS_IOC_SPACE_INFO), REQUEST(BTRFS_IOC_DEV_INFO),
};
/* clang-format on */

/* Whether it is in a file system that stores data, unlike a pipe, a namespace or a file in /proc. */
static bool is_stored(const struct file_object *file)
{
    return file->path && *file->path == '/' && !starts_with(file->path, "/proc/");
}

static void report_unlisted(struct tracker *tracker, const struct call *call, const struct file_object *file)
{
    tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES, NULL,
                  "a process made an ioctl that may change files, on %s", file->path);
}

void report_ioctl(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[0].object;
    uint32_t request = (uint32_t)call->values[2];

    if (request == FICLONE || request == FICLONERANGE) {
        report_clone(tracker, call);
        return;
    }
    if (request == FS_IOC_SETFLAGS || request == FS_IOC32_SETFLAGS || request == FS_IOC_FSSETXATTR) {
        report_change(tracker, call);
        return;
    }

    if (!is_stored(file) || _IOC_DIR(request) == _IOC_READ)
        return;
    for (size_t i = 0; i < LENGTH(harmless_requests); i++)
        if (harmless_requests[i].number == request)
            return;
    report_unlisted(tracker, call, file);
}

/* By the name that strace gives it. A file in the log of another host is taken for a regular one, but it may
 * have been a terminal, so the requests for terminals count too. */
static bool is_harmless_name(const char *request)
{
    bool only_reads = strstr(request, "GET") || starts_with(request, "_IOC(_IOC_READ,");
    bool for_terminal =
        starts_with(request, "TC") || starts_with(request, "TIOC") || strstr(request, " or TC");
    if (only_reads || for_terminal)
        return true;

    for (size_t i = 0; i < LENGTH(harmless_requests); i++)
        if (streq(harmless_requests[i].name, request))
            return true;
    return false;
}

void tracker_named_ioctl(struct tracker *tracker, const struct call *call, const struct file_object *file,
                         const char *request)
{
    if (!is_stored(file))
        return;

    /* A log does not tell a disk from a character device, but these requests are for disks. */
    bool on_disk = starts_with(request, "BLK") || starts_with(request, "LOOP_");
    enum file_kind kind = file_kind_of(file->kind);
    if ((kind == FILE_KIND_FILE || kind == FILE_KIND_DIRECTORY || on_disk) && !is_harmless_name(request))
        report_unlisted(tracker, call, file);
}
