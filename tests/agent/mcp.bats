#!/usr/bin/env bats
# ks-mcp, driven by the official client and by malformed requests.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "ks-mcp serves the official SDK in both generations of the protocol" {
    mkdir -p bundles/old
    ks-run -o bundles/good.ksb --claim 'wrote copy' -- cp /etc/passwd copy
    ks-run -o bundles/old/bad.ksb -- sh -c 'printf "\033[2J\377"; : >"$(printf "\033\377")"'
    cp bundles/good.ksb outside.ksb
    ln -s ../outside.ksb bundles/link.ksb
    same "$("$BUILD/venv/bin/python" "$SUPPORT/mcp_client.py" legacy bundles)" 2025-11-25
    same "$("$BUILD/venv/bin/python" "$SUPPORT/mcp_client.py" auto bundles)" 2026-07-28
}

@test "ks-mcp answers bad requests with errors, and goes on" {
    {
        printf '%s\n' '{' '[]' '{"id":1,"method":"nothing"}' '{"method":"notifications/initialized"}' '' '{"id":2,"method":"tools/call","params":{"name":"rm"}}' \
            '{"id":3,"method":"tools/list","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2099-01-01"}}}'
        head -c 3M /dev/zero | tr '\0' '['
        printf '\n%s' '{"id":"last","method":"ping"}'
    } | ks-mcp . >replies
    same "$(jq -sc 'map([.id, .error.code])' replies)" '[[null,-32700],[null,-32600],[1,-32601],[2,-32602],[3,-32022],[null,-32700],["last",null]]'
}

@test "ks-mcp gives the history of signals from a database" {
    overloaded hog | ks-signal --db a.db --keep 100000h -o signals.kse
    contains "$(echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"signal_history"}}' | ks-mcp --db a.db)" 'culprit hog'
}

@test "ks-mcp begins each report of a damaged bundle by saying so" {
    ks-run -o whole.ksb -- seq 20000 >/dev/null
    head -c -200 whole.ksb >cut.ksb
    for tool in summary threads wall_time; do
        jq -nc --arg name $tool '{id: 1, method: "tools/call", params: {name: $name, arguments: {bundle: "cut.ksb"}}}' |
            ks-mcp . | jq -r '.result.content[0].text' >reply
        contains "$(head -n 1 reply)" 'damaged: cut.ksb'
        [ "$(wc -l <reply)" -gt 1 ]
    done
}
