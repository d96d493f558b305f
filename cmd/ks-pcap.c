/* ks-pcap(1). Its options and its work are in lib/cli/pcap_tool.c, where the other collectors find them. */
#include "cli/nesting.h"

int main(int argc, char **argv)
{
    return collector_main(&pcap_tool, argc, argv);
}
