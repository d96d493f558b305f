/* Link layers, IP, TCP reassembly, DNS and TLS names, from a capture file. */
#include "tests/fuzz/fuzz.h"

#include "collect/pcap/capture.h"

static void take_data(struct flow_tap *tap, void **stream, struct bytes data)
{
    *stream = *stream ?: NEW(uint32_t);
    *(uint32_t *)*stream ^= hash_bytes_stable(data);
}

static void take_end(struct flow_tap *tap, void *stream, const struct stream_end *end)
{
    free(stream);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct flow_tap tap = {take_data, take_end};
    capture_import(
        as_file((struct bytes){data, size}),
        &(struct capture_options){.flows = {.keep_packets = true, .keep_payload = size % 2, .tap = &tap}},
        &(struct sink){render_event});
    return 0;
}
