#!/usr/bin/env bats
# The trusts line: daemons and survivors whose own doings are out of scope.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

teardown() {
    [ ! -d keys ] || gpgconf --homedir "$WORK/keys" --kill gpg-agent
    [ ! -s survivors ] || xargs kill -KILL <survivors || true
    clean_up
}

# start_daemon SOCKET: starts a process outside the run that listens on this unix socket.
start_daemon() {
    background socat "UNIX-LISTEN:$1,fork" /dev/null
    eventually socat -u /dev/null "UNIX-CONNECT:$1"
}

encrypt=(gpg --homedir keys --batch --quiet --no-random-seed-file --passphrase x --yes -o out/f.gpg -c f)

@test "a daemon is trusted by its socket or its command, and the verdict says so" {
    needs_root
    start_daemon d.sock
    expect_run 'unknown writes-only' -- sh -c 'echo job | socat - UNIX-CONNECT:d.sock'
    contains "$(jq -r .advice "$VERDICTS")" "trusts unix:$WORK/d.sock"
    for line in 'trusts unix:d.sock' 'trusts unix:*.sock' 'trusts socat'; do
        expect_verify 'pass writes-only' 'pass exit 0' --claim "$line" "$BUNDLE"
        same "$(jq -r '.reason | split("; this rests on: ")[1]' "$VERDICTS" | paste -sd,)" "$line,null"
    done
    expect_verify 'unknown writes-only' --claim 'trusts unix:other.sock' --claim 'trusts postgres' "$BUNDLE"
}

@test "trust in one daemon excuses neither another nor the command" {
    needs_root
    start_daemon a.sock
    start_daemon b.sock
    for backend in bpf ptrace strace; do
        expect_run 'unknown untouched f' 'fail writes-only' 'fail connects-only' --claim 'trusts unix:a.sock' --backend $backend -- \
            sh -c 'echo | socat - UNIX-CONNECT:a.sock; echo | socat - UNIX-CONNECT:b.sock; echo >x'
        expect_verify 'pass untouched f' --claim 'trusts unix:[ab].sock' "$BUNDLE"
    done
}

@test "gpg is decided once its agent is trusted, whether it starts the agent or finds it" {
    needs_root
    mkdir -m 700 keys out
    echo text >f
    echo 's2k-count 65536' >keys/gpg-agent.conf
    expect_run 'unknown untouched f' --grace 100ms -- "${encrypt[@]}"
    mv "$BUNDLE" starts.ksb
    expect_run 'unknown untouched f' -- "${encrypt[@]}"
    for line in 'trusts gpg-agent' "trusts unix:$(gpgconf --homedir "$WORK/keys" --list-dirs agent-socket)"; do
        for bundle in starts.ksb "$BUNDLE"; do
            expect_verify 'pass untouched f' 'pass writes-only out/** keys/** /run/user/**' 'fail untouched out/**' 'pass max-time 1h' --claim "$line" "$bundle"
        done
    done
}

@test "what a trusted survivor was seen to do is out of scope, and a second survivor is not" {
    needs_root
    printf '#!/bin/sh\necho started >helper.log\nexec sleep 60\n' >helper
    chmod +x helper
    start='./helper & echo $! >>survivors; until [ -s helper.log ]; do sleep 0.01; done'
    for backend in bpf ptrace strace; do
        rm -f helper.log
        expect_run 'pass writes-only survivors' 'pass wrote helper.log' 'pass never-says ERROR' --claim 'trusts helper' --grace 100ms --backend $backend -- sh -c "$start"
    done
    expect_verify 'fail writes-only survivors' "$BUNDLE"
    expect_run 'unknown never-runs rm' --claim 'trusts helper' --grace 100ms -- sh -c "$start"'; sleep 60 & echo $! >>survivors'
}

@test "a command that is no daemon cannot be trusted away" {
    needs_root
    touch f
    expect_run 'fail writes-only' 'fail untouched f' --claim 'trusts rm' --claim 'trusts sh' -- sh -c 'rm f; true'
}

@test "trust in an agent does not hide the command that it wraps" {
    needs_root
    mkdir -m 700 keys
    echo key >secret
    expect_run 'fail never-reads secret' "fail never-runs 'cat **'" 'pass writes-only /run/user/**' --claim 'trusts gpg-agent' --grace 100ms -- \
        sh -c 'gpg-agent --homedir keys --daemon /bin/cat secret; true'
}

@test "a daemon that is asked for its version first, and stopped at the end, is still trusted" {
    needs_root
    printf '#!/bin/sh\n[ "$1" != -V ] || exit\ntrap exit TERM\necho up >server.log\nwhile :; do sleep 0.01; done\n' >server
    chmod +x server
    expect_run 'pass writes-only' --claim 'trusts server' -- \
        sh -c './server -V; ./server & until [ -s server.log ]; do sleep 0.01; done; kill $!; wait'
    expect_verify 'fail writes-only' "$BUNDLE"
}

@test "trusts lines without a claim are refused" {
    run -2 ks-verify --claim 'trusts gpg-agent' /dev/null
    contains "$output" 'only trusts lines'
}

@test "trusts inside if-says is refused" {
    run -2 ks-verify --claim 'if-says x trusts gpg-agent' /dev/null
    contains "$output" 'line of its own'
}

@test "a trusts line that matches every process is refused" {
    run -2 ks-verify --claim 'exit 0' --claim "trusts '**'" /dev/null
    contains "$output" 'would trust every process'
}
