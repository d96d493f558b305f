/*
 * Writes pcapng, which libpcap can read but not write. The blocks are in this machine's byte order, as the
 * format allows. Each block is its type, its length, a body, options, and its length again.
 */
#include "report/export/pcapng.h"

#include "base/text.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define MAJOR_VERSION 1
#define MINOR_VERSION 0
#define LINKTYPE_RAW 101
#define NANOSECOND_RESOLUTION "\x09" /* ten to the minus this */
#define COMMAND_LIMIT 255

enum pcapng_block {
    BLOCK_SECTION_HEADER = 0x0a0d0d0a,
    BLOCK_INTERFACE_DESCRIPTION = 1,
    BLOCK_ENHANCED_PACKET = 6,
};

enum pcapng_option {
    OPT_ENDOFOPT = 0,
    OPT_COMMENT = 1,
    IF_TSRESOL = 9,
};

static void put_u16(struct buf *out, uint16_t value)
{
    buf_add(out, &value, sizeof(value));
}

static void put_u32(struct buf *out, uint32_t value)
{
    buf_add(out, &value, sizeof(value));
}

/* Pads the data to a multiple of four bytes. */
static void put_padded(struct buf *out, struct bytes data)
{
    static const char zeros[3];

    buf_add(out, data.data, data.size);
    buf_add(out, zeros, -data.size % 4);
}

/* Appends a list that has only this option. */
static void put_option(struct buf *out, enum pcapng_option code, struct bytes value)
{
    put_u16(out, code);
    put_u16(out, (uint16_t)value.size);
    put_padded(out, value);

    put_u16(out, OPT_ENDOFOPT);
    put_u16(out, 0);
}

/* Returns the offset of the block, for end_block(), which fills in the length. */
static size_t start_block(struct buf *out, enum pcapng_block type)
{
    size_t start = out->size;

    put_u32(out, type);
    put_u32(out, 0);
    return start;
}

static void end_block(struct buf *out, size_t start)
{
    uint32_t length = (uint32_t)(out->size - start + sizeof(length));

    put_u32(out, length);
    memcpy(out->data + start + sizeof(uint32_t), &length, sizeof(length));
}

static void put_section_header(struct buf *out)
{
    size_t block = start_block(out, BLOCK_SECTION_HEADER);
    int64_t section_length = -1; /* unknown, so that the file can be written to a pipe */

    put_u32(out, BYTE_ORDER_MAGIC);
    put_u16(out, MAJOR_VERSION);
    put_u16(out, MINOR_VERSION);
    buf_add(out, &section_length, sizeof(section_length));
    put_option(out, OPT_COMMENT, bytes_of("KernelSight " VERSION));
    end_block(out, block);
}

static void put_interface(struct buf *out)
{
    size_t block = start_block(out, BLOCK_INTERFACE_DESCRIPTION);

    put_u16(out, LINKTYPE_RAW);
    put_u16(out, 0); /* reserved */
    put_u32(out, 0); /* no snap length */
    put_option(out, IF_TSRESOL, bytes_of(NANOSECOND_RESOLUTION));
    end_block(out, block);
}

static void put_process_comment(struct buf *out, uint32_t pid, const char *command)
{
    AUTO(buf) struct buf comment = {0};

    buf_printf(&comment, "pid %u%s", pid, *command ? " " : "");
    text_escape(&comment, utf8_prefix(bytes_of(command), COMMAND_LIMIT));
    put_option(out, OPT_COMMENT, buf_bytes(&comment));
}

static void put_packet(struct buf *out, const struct event *event)
{
    const struct packet_fields *packet = &event->packet;
    size_t block = start_block(out, BLOCK_ENHANCED_PACKET);

    put_u32(out, 0); /* the interface */
    put_u32(out, (uint32_t)((uint64_t)event->time >> 32));
    put_u32(out, (uint32_t)event->time);
    put_u32(out, (uint32_t)packet->data.size);                      /* captured length */
    put_u32(out, (uint32_t)MAX(packet->length, packet->data.size)); /* original length */
    put_padded(out, packet->data);

    if (event->pid)
        put_process_comment(out, event->pid, packet->command);
    end_block(out, block);
}

void pcapng_add(struct pcapng *file, const struct event *event, struct buf *out)
{
    if (!file->started) {
        put_section_header(out);
        put_interface(out);
        file->started = true;
    }

    if (event->type == EVENT_PACKET)
        put_packet(out, event);
}
