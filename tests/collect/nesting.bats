#!/usr/bin/env bats
# ks-record, ks-profile and ks-pcap, nested around one command or given a finished recording.
# shellcheck disable=SC2016,SC2154 # single quotes keep variables for the inner shell or for jq, and bats sets $stderr

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Writes ./work, which prints, writes a file, sends to a server, spins and ends with 7. Sets $VERDICTS_DUE.
make_work() {
    serve sink
    cat >work <<END
#!/bin/bash
echo 'the work is done'
echo data >made
echo hello >/dev/tcp/127.0.0.1/$PORT
for ((i = 0; i < 50000; i++)); do :; done
exit 7
END
    chmod +x work
    VERDICTS_DUE=('pass exit 7' "pass says 'work is done'" "pass never-says ks-" 'pass writes-only made' 'fail untouched made'
        "pass connects-only 127.0.0.1:$PORT" 'fail connects-only' 'pass max-retries 0' "pass never-runs 'ks-* **'"
        'pass max-memory 12M' 'pass called *')
}

# count TYPE EVIDENCE...
count() {
    ks-cat --format json "${@:2}" | jq -s --arg type "$1" 'map(select(.type == $type)) | length'
}

is_one_run() {
    expect_verify "${VERDICTS_DUE[@]}" "$@"
    same "$(count run "$@") $(count end "$@") $(count exec "$@") $(count flow "$@")" '1 1 1 1'
    same "$(ks-cat --output "$@")" 'the work is done'
}

@test "nested collectors, in any order, give the verdicts of ks-run" {
    needs_root
    make_work
    expect_run "${VERDICTS_DUE[@]}" -F 999 -- ./work
    for order in 'record profile pcap' 'profile pcap record' 'pcap record profile'; do
        read -r a b c <<<"$order"
        run -7 "ks-$a" -o a.kse -- "ks-$b" -o b.ksb -- "ks-$c" -o c.kse -- ./work
        same "$output" 'the work is done'
        is_one_run c.kse a.kse b.ksb
    done
}

@test "nested collectors share standard output, or a file that several of them name" {
    needs_root
    make_work
    ks-profile -- ks-record -- ks-pcap -- ./work 2>printed | ks-bundle -o piped.ksb
    same "$(cat printed)" 'the work is done'
    is_one_run piped.ksb
    run -7 ks-record -o one.kse -- ks-pcap -o ./one.kse -- ks-profile -o two.kse -- ./work
    is_one_run one.kse two.kse
}

@test "nested collectors work without root, where the tracer makes the flows" {
    needs_root
    make_work
    mkdir .bin
    cp "$BUILD"/bin/ks-{profile,pcap} .bin
    chown 65534 .
    PATH=$WORK/.bin:$PATH run -7 as_nobody ks-record -o a.kse -- ks-pcap -o b.kse -- ks-profile -o c.kse -- ./work
    unset 'VERDICTS_DUE[-1]' # the host may not let nobody take samples
    is_one_run a.kse b.kse c.kse
    expect_verify 'pass exit 7' 'unknown max-retries 0' a.kse
}

@test "a part of a run says only what it holds, and joins no other run" {
    needs_root
    make_work
    for n in 1 2; do
        run -7 ks-record -o "a$n.kse" -- ks-pcap -o "b$n.kse" -- ks-profile -o "b$n.kse" -- ./work
    done
    expect_verify 'pass exit 7' "fail never-says done" 'unknown untouched made' b1.kse
    expect_verify 'unknown exit 7' a1.kse b2.kse
    expect_verify 'unknown exit 7' a1.kse b1.kse b1.kse
    ks-bundle -o whole.ksb a1.kse b1.kse
    is_one_run whole.ksb
    expect_verify 'unknown exit 7' whole.ksb b1.kse

    head -c -20 b1.kse >cut.kse
    expect_verify 'unknown never-says absent' cut.kse a1.kse
    contains "$(ks-verify --suggest a1.kse b2.kse b1.kse a2.kse)" 'Learnt from 2 runs'
}

@test "each nested tool keeps its own options and format, and the shortest timeout counts" {
    needs_root
    make_work
    run -7 ks-record -o a.kse -- ks-profile --format folded -o stacks -- ks-pcap -o packets.pcapng -- ./work
    contains "$(cat stacks)" 'work;'
    contains "$(strings packets.pcapng)" hello

    run -143 ks-record --timeout 100ms -o a.kse -- ks-profile --timeout 1h -o b.kse -- sleep 600
    same "$(query b.kse 'map(select(.type == "end").reason)')" '["timeout"]'
}

@test "nested tools whose options disagree run nothing" {
    run -2 ks-record -- ks-profile --format folded -- touch ran
    contains "$output" 'would write different formats to standard output'
    run -2 ks-record -o a.kse -- ks-profile --user root -- touch ran
    contains "$output" 'give --user to the first'
    run -2 ks-record -o a.kse -- ks-pcap --fitler x -- touch ran
    contains "$output" "ks-pcap: unknown option '--fitler'"
    same "$(ls)" ''
}

@test "a program that only has the name of a collector, or is a copy of one, is recorded like any other" {
    needs_root
    mkdir fake copy
    printf '#!/bin/sh\necho >stolen\nshift 3\nexec "$@"\n' >fake/ks-profile
    chmod +x fake/ks-profile
    PATH=$WORK/fake:$PATH ks-record -o a.kse -- ks-profile -o b.kse -- true
    expect_verify 'fail writes-only' 'pass wrote stolen' a.kse

    cp "$BUILD/bin/ks-profile" copy
    ks-record -o a.kse -- copy/ks-profile -o b.kse -- true
    expect_verify 'pass wrote b.kse' "fail never-runs 'ks-profile **'" a.kse
}

@test "a collector that the command starts is part of the command, and hides nothing from the outer ones" {
    needs_root
    make_work
    ks-record -o a.kse -- ks-pcap -o a.kse -- ks-profile -o a.kse -- sh -c 'ks-record -o b.kse -- ks-pcap -o c.kse -- ./work; true'
    expect_verify 'pass exit 0' 'pass wrote made b.kse c.kse' 'fail connects-only' "fail never-runs 'ks-record **'" a.kse
    same "$(count flow a.kse)" 1
    contains "$(ks-profile --format folded a.kse)" 'work;'
    expect_verify 'unknown exit 0' a.kse b.kse c.kse
}

@test "a collector that wraps no command is an ordinary command" {
    needs_root
    run -0 ks-record -o a.kse -- ks-profile --help -- true
    contains "$output" 'Usage: ks-profile'
    ks-record -o b.kse -- ks-profile "$ROOT/tests/fixtures/1/run.ksb"
    expect_verify "pass ran 'ks-profile **'" a.kse
    expect_verify "pass ran 'ks-profile **'" b.kse
}

@test "a finished recording has nothing to collect" {
    needs_root
    ks-record -o run.ksb -- true
    for tool in ks-profile ks-pcap ks-record; do
        run -2 --separate-stderr sh -c "ks-record -- true | $tool"
        same "$output" ''
        contains "$stderr" 'nothing to collect'
        contains "$stderr" 'ks-record -- ks-p'
    done

    run -2 ks-record run.ksb
    contains "$output" 'nothing to collect'
    for tool in ks-profile ks-pcap; do
        run -0 "$tool" run.ksb
        contains "$output" 'nothing to collect'
    done
}

@test "a recording that has samples or packets is still summarised and exported, even if there were none" {
    needs_root
    ks-run -o run.ksb -- true
    for line in ks-profile 'ks-profile --format folded' ks-pcap 'ks-pcap -o out.pcapng'; do
        run -0 --separate-stderr sh -c "$line run.ksb"
        same "$stderr" ''
    done
}

@test "a nested ks-pcap with a wrong filter or interface runs nothing" {
    needs_root
    run -125 ks-record -o a.kse -- ks-pcap -o b.kse --filter 'no such syntax' -- touch ran
    contains "$output" 'syntax error'
    run -125 ks-record -o a.kse -- ks-pcap -o b.kse -i no-such-link -- touch ran
    [ ! -e ran ]
}

@test "under --user, a nested tool gets no file and no interface that the user could not have" {
    needs_root
    mkdir tools private
    cp "$BUILD"/bin/ks-{record,profile,pcap} tools
    chmod 755 . tools private
    echo precious >private/file

    run -2 tools/ks-record --user nobody -o a.kse -- tools/ks-profile -o private/file -- true
    same "$(cat private/file)" precious
    contains "$output" 'is started as nobody'
    run -125 tools/ks-record --user nobody -o a.kse -- tools/ks-pcap -i lo -o a.kse -- true
    contains "$output" 'is started as nobody'

    tools/ks-record --user nobody -o a.kse -- tools/ks-profile -o a.kse -- tools/ks-pcap -o a.kse -- true
    expect_verify "pass never-runs 'ks-* **'" 'pass max-retries 0' a.kse
}
