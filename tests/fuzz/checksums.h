/* For the targets whose input has a stream in it. */
#pragma once

#include "evidence/stream/chunk.h"

/* So that a mutation gets past them. */
static inline void repair_checksums(char *data, size_t size)
{
    struct chunk_header header;
    uint32_t previous = 0;
    for (char *at = data, *end = data + size;
         (at = memmem(at, (size_t)(end - at), CHUNK_MAGIC, 4)) && (size_t)(end - at) >= sizeof(header);
         at += sizeof(header) + header.size) {
        memcpy(&header, at, sizeof(header));
        header.size = (uint32_t)MIN(header.size, (size_t)(end - at) - sizeof(header));
        header.previous = header.flags & CHUNK_FIRST ? header.previous : previous;
        header.header_check = chunk_header_check(&header);
        previous = header.checksum =
            chunk_checksum(&header, (struct bytes){at + sizeof(header), header.size});
        memcpy(at, &header, sizeof(header));
    }
}
