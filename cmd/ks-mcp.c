#include <unistd.h>

#include "agent/mcp/mcp.h"
#include "base/units.h"
#include "cli/tool.h"

static int64_t max_bytes = 16 * KIB;
static const char *database_path;

static const struct option_spec options[] = {
    {.name = "db",
     .kind = OPTION_TEXT,
     .value = &database_path,
     .argument = "FILE",
     .help = "also serve the signals in this database of ks-signal"},
    {.name = "max-bytes",
     .kind = OPTION_SIZE,
     .value = &max_bytes,
     .argument = "SIZE",
     .help = "fit each tool's reply in SIZE (16K)"},
    {0},
};

static const struct tool tool = {
    .name = "ks-mcp",
    .usage = "[OPTION]... [DIRECTORY]",
    .summary = "Serve the bundles in a directory to an MCP client, read-only, on standard input and output.",
    .options = options};

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    if (operands.count > 1 || (!operands.count && !database_path))
        usage_error("give the one directory that holds the bundles, or --db");
    if (max_bytes < KIB)
        usage_error("--max-bytes must be at least 1K");
    AUTO_FREE char *inside = operands.count ? xprintf("%s/", operands.at[0]) : NULL;
    AUTO_FREE char *directory = inside ? realpath(inside, NULL) : NULL;
    if (inside && !directory)
        usage_error("%s: %s", operands.at[0], strerror(errno));
    AUTO(database) struct database *database =
        database_path ? database_open(database_path, DATABASE_READ) : NULL;
    AUTO(source) struct source *requests = database_path && !database ? NULL : source_open("-", NULL);
    return !requests || mcp_serve(&(struct tool_context){.bundles = directory,
                                                         .reply_limit = (size_t)max_bytes,
                                                         .database = database},
                                  requests, STDOUT_FILENO) < 0
               ? tool_trouble()
               : EXIT_FINE;
}
