/* Unpacks the parts of a record (bpf/record.h) into the operands of a call. */
#pragma once

#include "bpf/record.h"
#include "collect/record/tracker/tracker.h"

/* What the operands point to, until the next record is unpacked. Zero it to begin. */
struct part_storage {
    struct buf paths[OPERAND_COUNT];
    struct translation translations[OPERAND_COUNT];
    struct endpoint endpoints[OPERAND_COUNT];

    /* The record's last file that has a PART_FS_PATH. Its ns_path is NULL if there is none. */
    struct mounted_file mounted;
    struct buf fs_path;
};

/* Fills in call->operands and call->blob. `size` is that of the record with its parts. */
void parts_unpack(struct part_storage *storage, struct tracker *tracker, const struct record *record,
                  size_t size, struct call *call);
void part_storage_cleanup(struct part_storage *storage);
