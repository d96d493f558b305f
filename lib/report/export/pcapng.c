/* libpcap reads pcapng but cannot write it. The blocks are in this machine's byte order, as the format
 * allows. */
#include "report/export/pcapng.h"

#include "base/text.h"

enum {
    BLOCK_SECTION = 0x0a0d0d0a,
    BLOCK_INTERFACE = 1,
    BLOCK_PACKET = 6
};
enum {
    OPTION_END = 0,
    OPTION_COMMENT = 1,
    OPTION_TIME_RESOLUTION = 9,
    LINK_RAW_IP = 101
};

static void put_word(struct buf *out, uint32_t word)
{
    buf_add(out, &word, sizeof(word));
}

static void put_halves(struct buf *out, uint16_t first, uint16_t second)
{
    buf_add(out, (uint16_t[]){first, second}, 4);
}

static void put_padded(struct buf *out, struct bytes data)
{
    buf_add(out, data.data, data.size);
    buf_add(out, "\0\0", -data.size % 4);
}

static size_t start_block(struct buf *out, uint32_t type)
{
    put_word(out, type);
    put_word(out, 0);
    return out->size - 8;
}

static void end_block(struct buf *out, size_t start, uint16_t option, struct bytes value)
{
    if (value.size) {
        put_halves(out, option, (uint16_t)value.size);
        put_padded(out, value);
        put_halves(out, OPTION_END, 0);
    }
    uint32_t size = (uint32_t)(out->size - start + 4);
    put_word(out, size);
    memcpy(out->data + start + 4, &size, sizeof(size));
}

static void put_file_header(struct buf *out)
{
    size_t block = start_block(out, BLOCK_SECTION);
    put_word(out, 0x1a2b3c4d);
    put_halves(out, 1, 0);
    buf_add(out, &(int64_t){-1}, sizeof(int64_t)); /* of unknown length, so that it can go through a pipe */
    end_block(out, block, OPTION_COMMENT, bytes_of("KernelSight " VERSION));
    block = start_block(out, BLOCK_INTERFACE);
    put_halves(out, LINK_RAW_IP, 0);
    put_word(out, 0);
    end_block(out, block, OPTION_TIME_RESOLUTION, bytes_of("\x09"));
}

void pcapng_add(struct pcapng *file, const struct event *event, struct buf *out)
{
    AUTO(buf) struct buf comment = {0};
    if (!file->started)
        put_file_header(out);
    file->started = true;
    if (event->type != EVENT_PACKET)
        return;
    if (event->pid) {
        const char *name = event->packet.command;
        buf_printf(&comment, "pid %u%s", event->pid, *name ? " " : "");
        text_escape(&comment, utf8_prefix(bytes_of(name), 255));
    }
    size_t block = start_block(out, BLOCK_PACKET);
    put_word(out, 0);
    put_word(out, (uint32_t)((uint64_t)event->time >> 32));
    put_word(out, (uint32_t)event->time);
    put_word(out, (uint32_t)event->packet.data.size);
    put_word(out, (uint32_t)MAX(event->packet.length, event->packet.data.size));
    put_padded(out, event->packet.data);
    end_block(out, block, OPTION_COMMENT, buf_bytes(&comment));
}
