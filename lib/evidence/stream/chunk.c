#include "evidence/stream/chunk.h"

#include <zlib.h>

uint16_t chunk_header_check(const struct chunk_header *header)
{
    return (uint16_t)crc32(0, (const Bytef *)&header->size, 3 * sizeof(uint32_t));
}

uint32_t chunk_checksum(const struct chunk_header *header, struct bytes payload)
{
    uLong sum = crc32(0, (const Bytef *)header, offsetof(struct chunk_header, checksum));
    return (uint32_t)(payload.size ? crc32(sum, (const Bytef *)payload.data, (uInt)payload.size) : sum);
}
