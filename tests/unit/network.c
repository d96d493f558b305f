/* Reassembly gives back what was sent, whatever the network did to it; no packet can upset the parsers. */
#include "check.h"

#include <netinet/tcp.h>

#include "content/net/flows.h"
#include "content/net/host_names.h"
#include "content/net/reassembly.h"

static void collect(void *stream, struct bytes data, size_t length)
{
    CHECK(data.size == length);
    buf_add(stream, data.data, data.size);
}

static void check_reassembly(void)
{
    AUTO(buf) struct buf sent = {0};
    AUTO(buf) struct buf received = {0};
    struct reassembly stream = {0};
    size_t held = 0;
    struct delivery delivery = {.consume = collect, .context = &received, .held = &held};
    uint32_t first =
        draw(2) ? UINT32_MAX - (uint32_t)draw(3000) : (uint32_t)draw(0); /* often across the wrap */
    draw_bytes(&sent, 5000);
    reassembly_add(&stream, &(struct packet){.flags = TH_SYN, .sequence = first}, &delivery);
    while (received.size < sent.size) {
        size_t start = draw(4) ? draw(sent.size) : received.size,
               size = 1 + draw(MIN(400, sent.size - start));
        reassembly_add(&stream,
                       &(struct packet){.sequence = first + 1 + (uint32_t)start,
                                        .payload_length = size,
                                        .payload = {sent.data + start, size}},
                       &delivery);
    }
    reassembly_finish(&stream, &delivery);
    CHECK(bytes_equal(buf_bytes(&sent), buf_bytes(&received)) && !stream.incomplete && held == 0);
}

static int count_packets(struct sink *sink, const struct event *event)
{
    CHECK(event->type != EVENT_PACKET ||
          (event->packet.bytes < event->packet.length && event->packet.data.size <= event->packet.length));
    return 0;
}

static void check_malformed_packets(void)
{
    static const char tcp[] =
        "\x45\0\0\x3c\0\0\0\0\x40\x06\0\0\x7f\0\0\1\x7f\0\0\1\0\x35\0\x50\0\0\0\1\0\0\0\1\x50\x18\0\0\0\0\0\0"
        "\x16\3\1\0\x10\1\0\0\x0c\3\3abcdefghi";
    struct sink sink = {count_packets};
    AUTO(flows) struct flows *flows =
        flows_new(&(struct flows_options){.keep_packets = true, .keep_payload = true}, &sink);
    struct packet whole = {.data = {tcp, sizeof(tcp) - 1}, .length = sizeof(tcp) - 1};
    CHECK(packet_parse(&whole) && whole.payload_length == 20 && whole.source.port == 53 &&
          stream_is_encrypted(whole.payload));
    for (int i = 0; i < 200000; i++) {
        size_t size = 1 + draw(sizeof(tcp) - 1);
        AUTO_FREE char *bytes = xmemdup(tcp, size);
        AUTO(buf) struct buf name = {0};
        for (size_t changes = draw(6); changes--;)
            bytes[draw(size)] = (char)(draw(2) ? draw(256) : 0x60);
        CHECK(flows_add(flows, &(struct packet){.time = i * 1000000LL,
                                                .data = {bytes, size},
                                                .length = size + draw(2) * 100}) == 0);
        dns_parse_answer((struct bytes){bytes, size}, &name, &name);
    }
    CHECK(flows_finish(flows) == 0);
}

int main(void)
{
    for (int i = 0; i < 300; i++)
        check_reassembly();
    check_malformed_packets();
    return 0;
}
