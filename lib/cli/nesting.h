/* The main flow of ks-record, ks-pcap and ks-profile, alone or nested around one command. */
#pragma once

#include "cli/collector_tool.h"

/* Parses the command line of the tool, does its job, and returns its exit code. */
int collector_main(const struct collector_tool *tool, int argc, char **argv);
