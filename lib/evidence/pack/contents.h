/* The contents of a pack's files. Whatever is read here has been checked against its digest. */
#pragma once

#include "evidence/pack/pack.h"

/* Takes the next piece of a blob. `offset` is where that lies in the blob. */
typedef int blob_consumer(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece);

/*
 * Gives one blob to `consume`, or every blob in turn if `only` is NULL. An empty blob has no pieces. A
 * wrong digest is a failure, which comes after the blob's last piece.
 */
int pack_read_contents(const struct pack *pack, const struct pack_blob *only, blob_consumer *consume,
                       void *context);
typedef VEC(const struct pack_blob *) pack_blob_list;

/* The same for some blobs, in the order of their indexes. No frame is decompressed twice, or for nothing. */
int pack_read_blobs(const struct pack *pack, const pack_blob_list *wanted, blob_consumer *consume,
                    void *context);
/* Appends a whole blob. */
int pack_read_blob(const struct pack *pack, const struct pack_blob *blob, struct buf *out);

/* Compresses the scratch file `blobs`, which has all of them in order, to the scratch file `member`. With
 * `hurried` it takes half of the time. */
int pack_compress_contents(int blobs, int member, bool hurried);
