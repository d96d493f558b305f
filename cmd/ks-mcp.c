/* ks-mcp serves bundles and a database of signals to an MCP client. */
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

/* Returns the directory's real path. The added slash makes realpath() refuse anything but a directory. */
static char *resolve_directory(const char *operand)
{
    AUTO_FREE char *with_slash = xprintf("%s/", operand);
    char *directory = realpath(with_slash, NULL);
    if (!directory)
        usage_error("%s: %s", operand, strerror(errno));
    return directory;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    if (operands.count > 1 || (!operands.count && !database_path))
        usage_error("give the one directory that holds the bundles, or --db");
    if (max_bytes < KIB)
        usage_error("--max-bytes must be at least 1K");

    AUTO_FREE char *directory = operands.count ? resolve_directory(operands.at[0]) : NULL;
    AUTO(database) struct database *database =
        database_path ? database_open(database_path, DATABASE_READ) : NULL;
    if (database_path && !database)
        return tool_trouble();

    struct tool_context context = {
        .reply_limit = (size_t)max_bytes, .bundle_directory = directory, .database = database};
    AUTO(source) struct source *requests = source_open("-", NULL);
    if (!requests || mcp_serve(&context, requests, STDOUT_FILENO) < 0)
        return tool_trouble();
    return EXIT_FINE;
}
