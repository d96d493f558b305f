/* Learns whom the command may contact, and how often it may try: connects-only and max-retries. */
#include "judge/suggest/gate.h"

#include "base/address.h"
#include "base/path.h"
#include "judge/claims/peers.h"
#include "judge/suggest/names.h"

/* The first port that Linux hands out by itself, by default. */
#define FIRST_EPHEMERAL_PORT 32768
/* What is allowed if the runs needed none, since a busy peer may refuse a few attempts. */
#define RETRY_ALLOWANCE 3

static bool is_contacted_by(const struct good_run *run, const char *address)
{
    const struct peer *peer = map_get(&run_model(run)->network.peers, bytes_of(address));
    return peer && peer->contact;
}

/* Whether there are several runs, and not all of them contacted the peer. */
static bool varies(const struct gate *gate, const struct peer *peer)
{
    vec_each(run, gate->runs)
        if (!is_contacted_by(run, peer->address))
            return true;
    return false;
}

static char *socket_pattern(const struct model *model, const char *address)
{
    const char *rest = path_shorten(address + strlen(UNIX_PREFIX), model_directory(model));
    struct buf pattern = {0};

    buf_puts(&pattern, UNIX_PREFIX);
    while (*rest) {
        AUTO_FREE char *name = xmemdup(rest, strcspn(rest, "/"));
        AUTO_FREE char *family = name_family(name + (*name == '@'));

        if (name_has_serial(name) || starts_with(name, "tmp."))
            buf_printf(&pattern, "%s%s", *name == '@' ? "@" : "", family);
        else
            glob_of_text(&pattern, bytes_of(name));

        rest += strlen(name);
        if (*rest)
            buf_char(&pattern, *rest++);
    }
    return buf_take(&pattern);
}

/* Returns the ADDR that is most likely to match the peer in another run. The caller frees it. */
static char *peer_pattern(const struct gate *gate, const struct model *model, const struct peer *peer)
{
    struct address address = {0};

    if (starts_with(peer->address, UNIX_PREFIX))
        return socket_pattern(model, peer->address);

    address_parse(peer->address, &address);
    if (address.port == DNS_PORT)
        return xstrdup("dns");
    if (address_is_loopback(&address) &&
        (peer->own || (address.port >= FIRST_EPHEMERAL_PORT && varies(gate, peer))))
        return xstrdup("loopback");
    if (*peer->name && network_resolved(&model->network, peer->name, show_ip(address).text))
        return xprintf("%s:%u", peer->name, address.port);
    return xstrdup(peer->address);
}

void learn_peers(struct gate *gate)
{
    AUTO(strings) strings patterns = {0};
    AUTO(set) struct map seen = {0};

    vec_each(run, gate->runs) {
        map_each(entry, &run_model(run)->network.peers) {
            const struct peer *peer = entry->value;
            AUTO_FREE char *pattern = peer_pattern(gate, run_model(run), peer);

            if (peer->contact)
                strings_add_once(&patterns, &seen, pattern);
        }
    }

    if (!gate_offer_list(gate, "connects-only", &patterns))
        gate_warn_refused(gate, "connects-only");

    /* A run that starts a server polls it until it is up, and more often on a slow machine. */
    if (patterns.count && !set_has(&seen, bytes_of("loopback")) && gate_holds(gate, "max-retries 0"))
        gate_offer(gate, "max-retries %d", RETRY_ALLOWANCE);
}
