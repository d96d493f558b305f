/* Takes systemd's name on the bus that the environment gives, and prints each unit that it is asked to
 * restart. */
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "must.h"

static int restart(sd_bus_message *call, void *unused, sd_bus_error *error)
{
    const char *unit, *mode;
    if (!sd_bus_message_is_method_call(call, "org.freedesktop.systemd1.Manager", "TryRestartUnit") ||
        sd_bus_message_read(call, "ss", &unit, &mode) < 0)
        return 0;
    dprintf(STDOUT_FILENO, "%s %s\n", unit, mode);
    return sd_bus_reply_method_return(call, "o", "/org/freedesktop/systemd1/job/1");
}

int main(void)
{
    sd_bus *bus;
    MUST(sd_bus_open_system(&bus));
    MUST(sd_bus_add_object(bus, NULL, "/org/freedesktop/systemd1", restart, NULL));
    MUST(sd_bus_request_name(bus, "org.freedesktop.systemd1", 0));
    for (dprintf(STDOUT_FILENO, "ready\n");;)
        if (MUST(sd_bus_process(bus, NULL)) == 0)
            sd_bus_wait(bus, UINT64_MAX);
}
