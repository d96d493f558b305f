#include <unistd.h>

#include "base/units.h"
#include "cli/tool.h"
#include "agent/mcp/mcp.h"

static int64_t max_bytes = 16 * KIB;
static const char *database_path;

static const struct option_spec options[] = {
    {"db", 0, OPTION_TEXT, &database_path, "FILE", "also serve the signals in this database of ks-signal"},
    {"max-bytes", 0, OPTION_SIZE, &max_bytes, "SIZE", "fit each tool's reply in SIZE (16K)"},
    {0},
};

static const struct tool tool = {
    "ks-mcp", "[OPTION]... [DIRECTORY]",
    "Serve the bundles in a directory to an MCP client, read-only, on standard input and output.", options};

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    if (operands.count > 1 || (!operands.count && !database_path))
        usage_error("give the one directory that holds the bundles, or --db");
    if (max_bytes < KIB)
        usage_error("--max-bytes must be at least 1K");
    CLEANUP(heap) char *inside = operands.count ? xprintf("%s/", operands.at[0]) : NULL;
    CLEANUP(heap) char *directory = inside ? realpath(inside, NULL) : NULL;
    if (inside && !directory)
        usage_error("%s: %s", operands.at[0], strerror(errno));
    CLEANUP(database)
    struct database *database = database_path ? database_open(database_path, DATABASE_READ) : NULL;
    CLEANUP(source) struct source *requests = database_path && !database ? NULL : source_open("-", NULL);
    return !requests || mcp_serve(&(struct workbench){directory, (size_t)max_bytes, .database = database},
                                  requests, STDOUT_FILENO) < 0
               ? tool_trouble()
               : EXIT_FINE;
}
