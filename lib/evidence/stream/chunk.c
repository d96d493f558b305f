/* The two checksums of a chunk. */
#include "evidence/stream/chunk.h"

#include <zlib.h>

uint16_t chunk_header_check(const struct chunk_header *header)
{
    size_t length = offsetof(struct chunk_header, checksum) - offsetof(struct chunk_header, size);
    return (uint16_t)crc32(0, (const Bytef *)&header->size, (uInt)length);
}

uint32_t chunk_checksum(const struct chunk_header *header, struct bytes payload)
{
    uLong sum = crc32(0, (const Bytef *)header, offsetof(struct chunk_header, checksum));
    return (uint32_t)(payload.size ? crc32(sum, (const Bytef *)payload.data, (uInt)payload.size) : sum);
}
