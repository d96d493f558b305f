#include "collect/pcap/capture.h"

#include <pcap/pcap.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/host.h"
#include "base/path.h"
#include "content/net/link.h"
#include "evidence/stream/source.h"

#define SNAPSHOT_LENGTH 262144
#define DISPATCH_BATCH 256
#define BLOCK_TIMEOUT_MS 10

struct packet_filter {
    struct bpf_program program;
};

struct packet_filter *packet_filter_new(const char *expression)
{
    pcap_t *raw = pcap_open_dead(DLT_RAW, SNAPSHOT_LENGTH);
    struct packet_filter *filter = NEW(struct packet_filter);
    if (pcap_compile(raw, &filter->program, expression, 1, PCAP_NETMASK_UNKNOWN) < 0) {
        error_set(0, "--filter '%s': %s; pcap-filter(7) has the syntax", expression, pcap_geterr(raw));
        free(TAKE(filter));
    }
    pcap_close(raw);
    return filter;
}

bool packet_filter_passes(const struct packet_filter *filter, const struct packet *packet)
{
    struct pcap_pkthdr header = {.caplen = (bpf_u_int32)packet->data.size,
                                 .len = (bpf_u_int32)packet->length};
    return !filter || pcap_offline_filter(&filter->program, &header, (const u_char *)packet->data.data);
}

void packet_filter_free(struct packet_filter *filter)
{
    if (filter)
        pcap_freecode(&filter->program);
    free(filter);
}

static int announce_filter(const struct capture_options *options, int64_t time, struct sink *sink)
{
    AUTO_FREE char *reason =
        options->filter ? xprintf("only packets matching '%s' were kept", options->filter) : NULL;
    return reason ? sink_blind(sink, (struct blind_spot){.time = time,
                                                         .affects = ASPECT_PACKETS,
                                                         .reason = reason,
                                                         .remedy = "capture without --filter"})
                  : 0;
}

int capture_announce(const struct capture_options *options, struct sink *sink)
{
    return sink_collector(sink, "pcap", ASPECT_PACKETS) < 0 ? -1 : announce_filter(options, host_now(), sink);
}

/* An open handle of libpcap's, live or on a file. */
struct device {
    struct collector collector;
    pcap_t *pcap;
    struct sink *sink;
    struct flows *flows;
    enum link_layer layer;
    bool failed;
    int64_t last;
};

static void on_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    struct device *device = (struct device *)context;
    struct packet packet = {
        /* tv_usec holds nanoseconds, as asked for. */
        .time = (int64_t)((uint64_t)header->ts.tv_sec * SECOND + (uint64_t)header->ts.tv_usec),
        .data = {(const char *)bytes, header->caplen},
        .length = MAX(header->len, header->caplen),
    };
    device->last = packet.time;

    enum frame_content content = link_unwrap(device->layer, &packet);
    if (content == FRAME_UNKNOWN)
        flows_skip(device->flows, SKIP_UNKNOWN, packet.time);
    if (content != FRAME_IP)
        return;

    if (header->caplen < header->len)
        flows_skip(device->flows, SKIP_CUT, packet.time);
    if (flows_add(device->flows, &packet) < 0) {
        device->failed = true;
        pcap_breakloop(device->pcap);
    }
}

static int prepare(struct device *device, const struct capture_options *options, const char *name)
{
    static const struct {
        int type;
        enum link_layer layer;
    } links[] = {
        {DLT_EN10MB, LINK_ETHERNET}, {DLT_LINUX_SLL, LINK_COOKED}, {DLT_LINUX_SLL2, LINK_COOKED_V2},
        {DLT_RAW, LINK_RAW},         {DLT_IPV4, LINK_RAW},         {DLT_IPV6, LINK_RAW},
        {DLT_NULL, LINK_LOOPBACK},   {DLT_LOOP, LINK_LOOPBACK},
    };
    struct bpf_program program;
    bool known = false;
    for (size_t i = 0; i < LENGTH(links); i++) {
        if (pcap_datalink(device->pcap) == links[i].type) {
            device->layer = links[i].layer;
            known = true;
        }
    }
    if (!known)
        return fail("%s: the link type %s is not supported; Ethernet, Linux cooked and raw IP are", name,
                    pcap_datalink_val_to_description_or_dlt(pcap_datalink(device->pcap)));
    device->flows = flows_new(&options->flows, device->sink);
    if (!options->filter)
        return 0;
    if (pcap_compile(device->pcap, &program, options->filter, 1, PCAP_NETMASK_UNKNOWN) < 0)
        return fail("--filter '%s': %s; pcap-filter(7) has the syntax", options->filter,
                    pcap_geterr(device->pcap));
    int result = pcap_setfilter(device->pcap, &program);
    pcap_freecode(&program);
    return result < 0 ? fail("%s: %s", name, pcap_geterr(device->pcap)) : 0;
}

static void device_cleanup(struct device *device)
{
    flows_free(device->flows);
    if (device->pcap)
        pcap_close(device->pcap);
}

bool capture_file_detect(const char *path)
{
    static const char *const magics[] = {"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1",
                                         "\xa1\xb2\x3c\x4d", "\n\r\r\n"};
    struct stat status;
    AUTO(source) struct source *source =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? source_open(path, NULL) : NULL;
    for (size_t i = 0; source && i < LENGTH(magics); i++)
        if (source_starts_with(source, 0, magics[i]))
            return true;
    return false;
}

int capture_import(const char *path, const struct capture_options *options, struct sink *sink)
{
    char problem[PCAP_ERRBUF_SIZE];
    AUTO(device) struct device device = {
        .pcap = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, problem),
        .sink = sink};
    AUTO(buf) struct buf covers = {0};
    if (!device.pcap)
        return starts_with(problem, path) ? fail("%s", problem) : fail("%s: %s", path, problem);
    aspects_to_list(ASPECT_PACKETS, &covers);
    if (prepare(&device, options, path) < 0)
        return -1;
    bool cut = pcap_loop(device.pcap, -1, on_frame, (u_char *)&device) == PCAP_ERROR;
    /* The collector is not this host, and it is announced last so as to have a time from the file. */
    if (device.failed || flows_finish(device.flows) < 0 || announce_filter(options, device.last, sink) < 0 ||
        sink_emit(sink,
                  &(struct event){
                      .type = EVENT_COLLECTOR,
                      .time = device.last,
                      .collector = {.name = "pcap", .version = VERSION, .covers = buf_bytes(&covers)}}) < 0)
        return -1;
    if (!cut)
        return 0;
    AUTO_FREE char *reason = xprintf("%s: %s", path_basename(path), pcap_geterr(device.pcap));
    if (sink_emit(sink, &(struct event){
                            .type = EVENT_DAMAGE, .time = device.last, .damage = {.reason = reason}}) < 0)
        return -1;
    error_set(0, "%s", reason);
    return 1;
}

static int64_t drain(struct collector *collector)
{
    struct device *device = CONTAINER_OF(collector, struct device, collector);
    int64_t now = host_now();
    return pcap_dispatch(device->pcap, DISPATCH_BATCH, on_frame, (u_char *)device) == DISPATCH_BATCH
               ? device->last
               : now;
}

static void finish(struct collector *collector)
{
    struct device *device = CONTAINER_OF(collector, struct device, collector);
    struct pcap_stat counts;
    /* The kernel hands over a part-filled block only after the timeout. */
    poll(NULL, 0, 3 * BLOCK_TIMEOUT_MS);
    for (int64_t end = host_now(); drain(collector) < end;)
        ;
    if (pcap_stats(device->pcap, &counts) == 0 && counts.ps_drop)
        sink_lost(device->sink, counts.ps_drop, ASPECT_PACKETS);
    flows_finish(device->flows);
}

static void release(struct collector *collector)
{
    struct device *device = CONTAINER_OF(collector, struct device, collector);
    device_cleanup(device);
    free(device);
}

static int activate(struct device *device, const struct capture_options *options)
{
    char problem[PCAP_ERRBUF_SIZE];
    if (!(device->pcap = pcap_create(options->interface, problem)))
        return fail("%s: %s", options->interface, problem);
    pcap_set_snaplen(device->pcap, SNAPSHOT_LENGTH);
    pcap_set_timeout(device->pcap, BLOCK_TIMEOUT_MS);
    pcap_set_buffer_size(device->pcap, (int)MIN(options->buffer, GIB));
    pcap_set_tstamp_precision(device->pcap, PCAP_TSTAMP_PRECISION_NANO);
    int status = pcap_activate(device->pcap);
    if (status < 0)
        return fail("%s: %s", options->interface,
                    status == PCAP_ERROR_PERM_DENIED ? "capturing needs privileges; run this with sudo"
                                                     : pcap_statustostr(status));
    return pcap_setnonblock(device->pcap, 1, problem) < 0 ? fail("%s", problem)
                                                          : prepare(device, options, options->interface);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct device *device = NEW(struct device);
    *device =
        (struct device){.collector = {.wake_fd = -1, .drain = drain, .finish = finish, .release = release},
                        .sink = timeline_sink(timeline)};
    if (activate(device, options) < 0 || capture_announce(options, device->sink) < 0) {
        release(&device->collector);
        return NULL;
    }
    device->collector.wake_fd = pcap_get_selectable_fd(device->pcap);
    return &device->collector;
}

struct collector_plan capture_interface_plan(const struct capture_options *options)
{
    return (struct collector_plan){
        .name = "pcap", .covers = ASPECT_PACKETS, .required = false, .start = start, .options = options};
}
