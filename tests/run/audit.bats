#!/usr/bin/env bats
# What a recording keeps of ks-jail's own work.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

sandbox_work() { # STREAM ACTION FIELD
    ks-cat --format json "$1" | jq -r "select(.type == \"sandbox\" and .action == \"$2\") | .$3"
}

@test "the cgroup that the jail makes is recorded as its own work, and not as the command's" {
    needs_root
    ks-record -o run.kse -- ks-jail --processes 50 -- cat /proc/self/cgroup >cgroups
    name=$(grep -o 'kernelsight[^/]*$' cgroups | head -1)
    [ -n "$name" ]

    contains "$(sandbox_work run.kse mkdir path)" "/$name"
    same "$(ks-cat --format json run.kse | jq -r 'select(.type == "mkdir" and (.path | startswith("/"))) | .path')" ""
}

@test "the connection that the jail makes for its command is recorded beside the command's own" {
    needs_root
    serve sink
    ks-record -o run.kse -- ks-jail --connect "127.0.0.1:$PORT" -- bash -c "echo hello >/dev/tcp/127.0.0.1/$PORT"

    same "$(sandbox_work run.kse connect address)" "127.0.0.1:$PORT"
    same "$(ks-cat --format json run.kse | jq -r 'select(.type == "connect" and .protocol == "tcp") | .address')" "127.0.0.1:$PORT"
}
