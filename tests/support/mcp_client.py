"""Drives ks-mcp with the official SDK. mcp_client.py MODE DIRECTORY, where MODE is legacy or auto."""
import asyncio
import shutil
import sys

from mcp import Client, StdioServerParameters


async def main(mode, directory):
    server = StdioServerParameters(command=shutil.which("ks-mcp"), args=["--max-bytes", "4K", directory])
    async with Client(server, mode=mode) as client:
        async def call(name, fails=False, **arguments):
            result = await client.call_tool(name, arguments)
            text = result.content[0].text
            assert result.is_error == fails and len(text.encode()) <= 4096, text
            return text

        print(client.protocol_version)
        tools = (await client.list_tools()).tools
        assert {"summary", "query", "verify", "diff"} <= {tool.name for tool in tools}
        assert all(tool.annotations.read_only_hint for tool in tools)
        listing = await call("list_bundles")
        assert "good.ksb" in listing and "old/bad.ksb" in listing and "outside" not in listing
        assert "copy" in await call("summary", bundle="good.ksb")
        assert (await call("summary", bundle="good.ksb")).startswith("Time")
        assert "cp /etc/passwd copy" in await call("wall_time", bundle="good.ksb")
        assert "no snapshot" in await call("threads", bundle="good.ksb")
        assert "PASS" in await call("verify", bundle="good.ksb")
        assert "FAIL" in await call("verify", bundle="old/bad.ksb", claims=["wrote copy"])
        assert "did you mean" in await call("verify", True, bundle="good.ksb", claims=["wroet copy"])
        assert "copy" in await call("diff", before="good.ksb", after="old/bad.ksb")
        assert "[1 of 1 shown]" in await call("query", bundle="good.ksb", types=["exec"])
        first = await call("query", bundle="good.ksb", limit=10000)
        offset = int(first.split("give offset ")[1].split()[0])
        assert (await call("query", bundle="good.ksb", offset=offset - 1)).splitlines()[0] == first.splitlines()[-2]
        assert "\x1b" not in await call("query", bundle="old/bad.ksb", types=["open", "output"], paths=[])
        for name in ("../outside.ksb", directory + "/../outside.ksb", "link.ksb", "missing.ksb"):
            assert "no bundle" in await call("summary", True, bundle=name)
        assert "bundle" in await call("summary", True)


asyncio.run(main(*sys.argv[1:]))
