/* Requests of an MCP client, about the fixtures. */
#include "tests/fuzz/fuzz.h"

#include "agent/mcp/mcp.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static char *directory;
    AUTO(buf) struct buf out = {0};
    CHECK((directory = directory ?: realpath("tests/fixtures/1", NULL)));
    mcp_answer(&(struct tool_context){.bundle_directory = directory, .reply_limit = 1024},
               (struct bytes){data, size}, &out);
    json_auto_t *reply = out.size ? json_loadb(out.data, out.size, 0, NULL) : NULL;
    CHECK(!out.size ||
          (member_text(reply, "jsonrpc") && memchr(out.data, '\n', out.size) == out.data + out.size - 1));
    return 0;
}
