/*
 * Everything that needs libpcap: capturing on an interface, importing a capture file, and tcpdump's filters.
 */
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
/* The kernel hands over a block of packets when it is full, or after this long. */
#define BLOCK_TIMEOUT_MS 10
/* Arguments of pcap_compile() and pcap_loop(). */
#define OPTIMIZE 1
#define ALL_PACKETS (-1)

struct packet_filter {
    struct bpf_program program;
};

static int compile_filter(pcap_t *pcap, const char *expression, struct bpf_program *program)
{
    if (pcap_compile(pcap, program, expression, OPTIMIZE, PCAP_NETMASK_UNKNOWN) < 0)
        return fail("--filter '%s': %s; pcap-filter(7) has the syntax", expression, pcap_geterr(pcap));
    return 0;
}

struct packet_filter *packet_filter_new(const char *expression)
{
    pcap_t *raw = pcap_open_dead(DLT_RAW, SNAPSHOT_LENGTH);
    struct packet_filter *filter = NEW(struct packet_filter);

    if (compile_filter(raw, expression, &filter->program) < 0)
        free(TAKE(filter));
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
    if (!options->filter)
        return 0;

    AUTO_FREE char *reason = xprintf("only packets matching '%s' were kept", options->filter);
    return sink_blind(sink, (struct blind_spot){.time = time,
                                                .affects = ASPECT_PACKETS,
                                                .reason = reason,
                                                .remedy = "capture without --filter"});
}

int capture_announce(const struct capture_options *options, struct sink *sink)
{
    if (sink_collector(sink, "pcap", ASPECT_PACKETS) < 0)
        return -1;
    return announce_filter(options, host_now(), sink);
}

/* An open handle of libpcap, on an interface or on a file. */
struct capture_device {
    struct collector collector; /* only for an interface */
    pcap_t *pcap;
    struct sink *sink;
    struct flows *flows;
    enum link_layer layer;
    bool failed;       /* flows_add() has failed */
    int64_t last_time; /* of the latest packet */
};

static void on_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    struct capture_device *device = (struct capture_device *)context;
    struct packet packet = {
        /* With PCAP_TSTAMP_PRECISION_NANO, tv_usec holds nanoseconds. */
        .time = (int64_t)((uint64_t)header->ts.tv_sec * SECOND + (uint64_t)header->ts.tv_usec),
        .data = {(const char *)bytes, header->caplen},
        .length = MAX(header->len, header->caplen),
    };
    device->last_time = packet.time;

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

static int find_link_layer(struct capture_device *device, const char *name)
{
    static const struct {
        int type;
        enum link_layer layer;
    } links[] = {
        {DLT_EN10MB, LINK_ETHERNET}, {DLT_LINUX_SLL, LINK_COOKED}, {DLT_LINUX_SLL2, LINK_COOKED_V2},
        {DLT_RAW, LINK_RAW},         {DLT_IPV4, LINK_RAW},         {DLT_IPV6, LINK_RAW},
        {DLT_NULL, LINK_LOOPBACK},   {DLT_LOOP, LINK_LOOPBACK},
    };
    int type = pcap_datalink(device->pcap);

    for (size_t i = 0; i < LENGTH(links); i++) {
        if (links[i].type == type) {
            device->layer = links[i].layer;
            return 0;
        }
    }
    return fail("%s: the link type %s is not supported; Ethernet, Linux cooked and raw IP are", name,
                pcap_datalink_val_to_description_or_dlt(type));
}

static int set_filter(struct capture_device *device, const char *expression, const char *name)
{
    struct bpf_program program;
    if (compile_filter(device->pcap, expression, &program) < 0)
        return -1;

    int result = pcap_setfilter(device->pcap, &program);
    pcap_freecode(&program);
    return result < 0 ? fail("%s: %s", name, pcap_geterr(device->pcap)) : 0;
}

/* Gets an open handle ready for on_frame(). `name` is that of the interface or the file, for errors. */
static int prepare(struct capture_device *device, const struct capture_options *options, const char *name)
{
    if (find_link_layer(device, name) < 0)
        return -1;

    device->flows = flows_new(&options->flows, device->sink);
    return options->filter ? set_filter(device, options->filter, name) : 0;
}

static void capture_device_cleanup(struct capture_device *device)
{
    flows_free(device->flows);
    if (device->pcap)
        pcap_close(device->pcap);
}

/* Files. */

bool capture_file_detect(const char *path)
{
    static const char *const magics[] = {
        "\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", /* pcap in microseconds, in both byte orders */
        "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d", /* pcap in nanoseconds */
        "\n\r\r\n",                             /* pcapng */
    };
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO(source) struct source *source = source_open(path, NULL);
    for (size_t i = 0; source && i < LENGTH(magics); i++)
        if (source_starts_with(source, 0, magics[i]))
            return true;
    return false;
}

/*
 * This is capture_announce() for a file. The event says nothing of this host, which did not capture the
 * packets, and it comes last, so that it can have a time from the file.
 */
static int announce_import(const struct capture_device *device, const struct capture_options *options)
{
    AUTO(buf) struct buf covers = {0};

    if (announce_filter(options, device->last_time, device->sink) < 0)
        return -1;

    aspects_to_list(ASPECT_PACKETS, &covers);
    struct event event = {
        .type = EVENT_COLLECTOR,
        .time = device->last_time,
        .collector = {.name = "pcap", .version = VERSION, .covers = buf_bytes(&covers)},
    };
    return sink_emit(device->sink, &event);
}

/* Returns what capture_import() does for a damaged file. */
static int report_damage(const struct capture_device *device, const char *path)
{
    AUTO_FREE char *reason = xprintf("%s: %s", path_basename(path), pcap_geterr(device->pcap));
    struct event event = {.type = EVENT_DAMAGE, .time = device->last_time, .damage = {.reason = reason}};

    if (sink_emit(device->sink, &event) < 0)
        return -1;
    error_set(0, "%s", reason);
    return 1;
}

int capture_import(const char *path, const struct capture_options *options, struct sink *sink)
{
    char problem[PCAP_ERRBUF_SIZE];
    AUTO(capture_device) struct capture_device device = {.sink = sink};

    device.pcap = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, problem);
    if (!device.pcap)
        return starts_with(problem, path) ? fail("%s", problem) : fail("%s: %s", path, problem);
    if (prepare(&device, options, path) < 0)
        return -1;

    bool damaged = pcap_loop(device.pcap, ALL_PACKETS, on_frame, (u_char *)&device) == PCAP_ERROR;
    if (device.failed || flows_finish(device.flows) < 0 || announce_import(&device, options) < 0)
        return -1;
    return damaged ? report_damage(&device, path) : 0;
}

/* Interfaces. */

static int64_t drain(struct collector *collector)
{
    struct capture_device *device = CONTAINER_OF(collector, struct capture_device, collector);
    int64_t now = host_now();

    int count = pcap_dispatch(device->pcap, DISPATCH_BATCH, on_frame, (u_char *)device);
    return count == DISPATCH_BATCH ? device->last_time : now;
}

static void finish(struct collector *collector)
{
    struct capture_device *device = CONTAINER_OF(collector, struct capture_device, collector);

    /* Wait for the kernel to hand over the last, partly filled block. */
    poll(NULL, 0, 3 * BLOCK_TIMEOUT_MS);
    int64_t end = host_now();
    while (drain(collector) < end)
        continue;

    struct pcap_stat counts;
    if (pcap_stats(device->pcap, &counts) == 0 && counts.ps_drop)
        sink_lost(device->sink, counts.ps_drop, ASPECT_PACKETS);
    flows_finish(device->flows);
}

static void release(struct collector *collector)
{
    struct capture_device *device = CONTAINER_OF(collector, struct capture_device, collector);

    capture_device_cleanup(device);
    free(device);
}

static int activate(struct capture_device *device, const struct capture_options *options)
{
    char problem[PCAP_ERRBUF_SIZE];

    device->pcap = pcap_create(options->interface, problem);
    if (!device->pcap)
        return fail("%s: %s", options->interface, problem);

    pcap_set_snaplen(device->pcap, SNAPSHOT_LENGTH);
    pcap_set_timeout(device->pcap, BLOCK_TIMEOUT_MS);
    pcap_set_buffer_size(device->pcap, (int)MIN(options->buffer, GIB));
    pcap_set_tstamp_precision(device->pcap, PCAP_TSTAMP_PRECISION_NANO);

    int status = pcap_activate(device->pcap);
    if (status == PCAP_ERROR_PERM_DENIED)
        return fail("%s: capturing needs privileges; run this with sudo", options->interface);
    if (status < 0)
        return fail("%s: %s", options->interface, pcap_statustostr(status));

    if (pcap_setnonblock(device->pcap, true, problem) < 0)
        return fail("%s", problem);
    return prepare(device, options, options->interface);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct capture_device *device = NEW(struct capture_device);

    *device = (struct capture_device){
        .collector = {.wake_fd = -1, .drain = drain, .finish = finish, .release = release},
        .sink = timeline_sink(timeline),
    };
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
