#!/usr/bin/env bats
# Replay with ks-cat: --replay, --output and --at.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "replay keeps the events and waits between them" {
    needs_root
    ks-record -o r.kse -- sh -c 'echo first; until grep -q first shown; do sleep 0.05; done; sleep 0.3; echo second' >shown
    ks-cat r.kse >events
    ks-cat --replay=4 --format events r.kse | ks-cat | diff - events

    # The slow replay starts at the first line, so that our own start-up is not slowed with it. The second is five minutes later.
    first=$(query r.kse 'map(select(.type == "output"))[0].time')
    background sh -c "exec ks-cat --since $first --replay=0.001 --output r.kse >slow"
    eventually grep -q first slow
    eventually grep -q nanosleep "/proc/$PID/wchan"
    same "$(cat slow)" first
}

@test "--output plays back the exact bytes" {
    needs_root
    { head -c 200000 /dev/urandom; printf '\x89KSE'; } >noise
    ks-run -o r.ksb -- cat noise >/dev/null
    cmp noise <(ks-cat --output r.ksb)
}

@test "--output lets only colours reach a terminal, and escapes other control sequences" {
    needs_root
    ks-run -o r.ksb -- printf '\033[31mred\033]0;title\007\033[2J\n' >/dev/null
    shown=$(TERM=xterm script -qec 'ks-cat --output r.ksb' /dev/null)
    contains "$shown" $'\e[31mred\\x1b]0;title\\x07\\x1b[2J'
}

@test "--at shows what /proc showed at that moment" {
    needs_root
    serve sink
    ks-record -o r.kse -- bash -c "cat /etc/passwd >closed; exec 7>kept 8<>/dev/tcp/127.0.0.1/$PORT; sleep 600 >redirected &
        until grep -q nanosleep /proc/\$!/wchan; do sleep 0.05; done
        date -u +%FT%T.%NZ >moment; echo \$! >pid; ls -l /proc/\$!/fd >theirs; sleep 0.1; kill \$!; wait"
    ks-cat --at "$(cat moment)" --pid "$(cat pid)" --format json r.kse >ours
    same "$(jq -c 'select(.type == "exec").argv' ours)" '["sleep","600"]'
    same "$(jq -r 'select(.path // "" | startswith("/")) | select(.fd) | "\(.fd) \(.path)"' ours)" "$(awk '$NF ~ /^\// { print $(NF - 2), $NF }' theirs | sort -n)"
    same "$(jq -r 'select(.type == "connect") | "\(.fd) \(.address)"' ours)" "8 127.0.0.1:$PORT"
    same "$(ks-cat --at 1h r.kse)" ''
}

@test "the Perfetto trace is JSON with a slice for each program" {
    needs_root
    ks-record -o r.kse -- sh -c 'true | cat "$0"; echo "\"<\\"' /etc/passwd >/dev/null
    ks-cat --format perfetto r.kse >trace.json
    same "$(jq -c '.traceEvents | [map(select(.ph == "B")), map(select(.ph == "E"))] | map(length) | .[0] == .[1] and .[0] >= 4' trace.json)" true
    same "$(jq -c '[.traceEvents[] | select(.ph == "M").args.name] | index("cat") != null' trace.json)" true
}

@test "the Perfetto trace of an empty stream is valid and empty" {
    same "$(ks-cat --format perfetto /dev/null | jq -c .traceEvents)" '[]'
}
