#!/usr/bin/env bats
# Evidence when a run is killed or cancelled, when the command tampers with it, and when space runs out.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

HANG='echo $$ >pid; exec sleep 600'

# Waits until $HANG runs, and has teardown end it.
await_hang() {
    eventually test -s pid
    STARTED+=("$(cat pid)")
}

# has_open PID NAME: whether that process has a file of this name open.
has_open() {
    find "/proc/$1/fd" -lname "*/$2" 2>/dev/null | grep -q .
}

# Signals the tool in the background, and leaves its exit code in $status.
cancel() {
    kill "-$1" "$PID"
    eventually has_ended "$PID"
    status=0
    wait "$PID" || status=$?
}

# Kills the recorder and then the command, and removes the cgroup that they leave.
kill_recorder() {
    cancel KILL
    kill -KILL "$(cat pid)"
    eventually has_ended "$(cat pid)"
    our_cgroups "$PID" | xargs -r rmdir 2>/dev/null || true # another run may have cleared it
}

@test "kill -9 of a pipeline's ks-bundle leaves the stream so far, and no older bundle" {
    needs_root
    ks-record -- true | ks-bundle -o run.ksb
    mkfifo pipe
    background sh -c 'exec ks-record -- sh -c "$0" >pipe' "$HANG"
    background sh -c 'exec ks-bundle -o run.ksb <pipe'
    await_hang
    eventually has_recorded_sleep run.ksb.partial
    cancel KILL
    [ ! -e run.ksb ]
    expect_verify "fail never-runs 'sleep **'" 'unknown exit 0' run.ksb.partial
    kill -KILL "$(cat pid)"
    eventually has_ended "${STARTED[0]}"
}

@test "after kill -9 the evidence is beside the output, and the older bundle does not pass" {
    needs_root
    ks-run -o run.ksb --claim 'untouched kept' -- true
    background ks-run -o run.ksb --claim 'untouched kept' -- sh -c ": >kept; $HANG"
    await_hang
    eventually has_recorded_sleep run.ksb.partial
    kill_recorder
    run -2 ks-verify run.ksb
    contains "$output" 'what it has recorded is in run.ksb.partial'
    expect_verify 'fail untouched kept' 'unknown never-runs curl' run.ksb.partial
    ks-verify run.ksb.superseded
}

@test "after kill -9 the evidence is beside the output with --log too, and for a bundle of ks-record" {
    needs_root
    for tool in 'ks-run --log app.log' ks-record; do
        rm -f pid
        read -ra words <<<"$tool"
        background "${words[@]}" -o "${words[0]}.ksb" -- sh -c "$HANG"
        await_hang
        eventually has_recorded_sleep "${words[0]}.ksb.partial"
        kill_recorder
    done
}

@test "the files beside the output count against no claim, and go when the bundle is whole" {
    needs_root
    mkdir tree
    echo text >tree/file
    cp -a tree twin
    echo old >tree/run.ksb
    ks-run -o tree/run.ksb --claim 'untouched tree/**' --claim 'identical twin tree' -- sleep 0.1
    same "$(echo tree/*)" 'tree/file tree/run.ksb'
}

@test "copies of the files beside the output count against no claim, unless they hold something else" {
    needs_root
    mkdir tree
    echo text >tree/file
    echo old >tree/run.ksb
    ks-run -o tree/run.ksb --claim 'identical tree copy' -- cp -a tree copy
    run -1 ks-run -o tree/run.ksb --claim 'identical tree other' -- sh -c 'cp -a tree other; echo hidden >other/run.ksb.partial'
    contains "$output" 'run.ksb.partial is extra'
}

@test "a run that cannot start leaves the older bundle as it was" {
    needs_root
    echo old >run.ksb
    run -125 ks-run -o run.ksb --user no-such-user -- true
    same "$(echo *) $(cat run.ksb)" 'run.ksb old'
}

@test "with --enforce the whole tree dies with the recorder" {
    needs_root
    background ks-run --enforce --claim 'never-reads secret' -- sh -c "setsid sh -c '$HANG' & wait"
    await_hang
    cancel KILL
    eventually has_ended "$(cat pid)"
    eventually eval '[ -z "$(our_cgroups "$PID")" ]'
}

@test "with --enforce nothing outlives the recording" {
    needs_root
    run -3 ks-run --enforce --grace 100ms --claim 'never-reads secret' -- sh -c 'sleep 600 & echo $! >pid'
    await_hang
    contains "$output" 'were killed'
    eventually has_ended "$(cat pid)"
}

@test "--enforce is refused when all that it could enforce is inside if-says" {
    run -2 ks-run --enforce --claim 'if-says done never-reads secret' -- touch ran
    contains "$output" 'inside if-says cannot be enforced'
    [ ! -e ran ]
}

@test "SIGTERM during the first hashing gives a bundle, and the command never starts" {
    truncate -s 1T large
    background ks-run -o run.ksb --claim 'identical large copy' -- touch ran
    eventually has_open "$PID" large
    cancel TERM
    same "$status" 3
    expect_verify 'unknown identical large copy' 'unknown untouched ran' run.ksb
    ks-bundle --check run.ksb
    [ ! -e ran ]
}

@test "SIGTERM during the last hashing gives a bundle with what the run did" {
    echo text >small
    background ks-run -o run.ksb --grace 200ms --claim 'identical small large' -- truncate -s 1T large
    eventually has_open "$PID" large
    cancel TERM
    expect_verify 'unknown identical small large' 'pass exit 0' 'fail untouched large' run.ksb
    ks-bundle --check run.ksb
}

@test "SIGTERM during a content comparison gives a bundle" {
    make_text source 100000
    truncate -s 1T large
    background ks-run -o run.ksb --grace 200ms --claim 'compressed source large' -- touch ran
    eventually eval '[ -e ran ] && has_open "$PID" large'
    cancel TERM
    same "$status" 3
    expect_verify 'unknown compressed source large' 'pass wrote ran' run.ksb
}

@test "SIGTERM during --check ends the check, even one that ignores it, and its work decides nothing" {
    echo text >source
    background ks-run -o run.ksb --grace 200ms --claim 'identical source restored' --check "trap '' TERM; sh -c '$HANG'; :" -- true
    await_hang
    cancel TERM
    same "$status" 3
    expect_verify 'unknown identical source restored' 'pass exit 0' run.ksb
    eventually has_ended "$(cat pid)"
}

@test "a stream that the command replaces is an error, and is put back" {
    ks-run -o clean.kse -- true
    run -125 ks-run -o e.kse -- sh -c ': >forbidden; cp clean.kse new; mv new e.kse'
    contains "$output" 'e.kse: it was replaced or removed during the run'
    expect_verify 'fail untouched forbidden' e.kse
}

@test "a stream that the command writes over is an error, and cannot pass" {
    ks-run -o clean.kse -- true
    # A copy that came before our first write would simply be written over.
    export SWAP='until [ -s e.kse ]; do sleep 0.02; done; cp clean.kse e.kse'
    for line in 'ks-record -o e.kse -- sh -c "$SWAP"' 'ks-record -- sh -c "$SWAP" >e.kse' 'ks-record -- sh -c "$SWAP" | ks-cat -o e.kse'; do
        rm -f e.kse
        run sh -c "$line"
        [[ $status == 2 || $status == 125 ]]
        contains "$output" 'another process changed it during the run'
        [ ! -s e.kse ]
    done
}

@test "the bundle is not made from the partial stream, which the command can edit" {
    ks-run -o clean.kse -- true
    run -1 ks-run -o run.ksb --claim 'untouched forbidden' -- sh -c ': >forbidden; cp clean.kse run.ksb.partial; cp clean.kse run.ksb'
    run -1 ks-verify run.ksb
}

@test "when the output's directory is replaced by a link, the bundle is where it was meant to be" {
    mkdir out elsewhere
    run -0 ks-run -o out/run.ksb -- sh -c 'mv out moved; ln -s elsewhere out'
    contains "$output" "the evidence is in $WORK/moved/run.ksb"
    same "$(echo moved/* elsewhere/*)" 'moved/run.ksb elsewhere/*'
    ks-bundle --check moved/run.ksb
}

@test "a forgery at the output's path is an error" {
    mkdir out
    run -125 ks-run -o out/run.ksb -- sh -c 'mv out moved; mkdir out; echo forged >out/run.ksb'
    contains "$output" "the evidence is in $WORK/moved/run.ksb"
}

@test "a command may remove the output's directory, but not redirect it" {
    mkdir -p build/logs elsewhere
    ks-run -o build/logs/run.ksb -- rm -r build
    ks-bundle --check build/logs/run.ksb
    run -0 ks-run -o build/logs/run.ksb -- sh -c 'rm -r build/logs; ln -s ../elsewhere build/logs'
    contains "$output" "the evidence is in $WORK/build/run.ksb"
    same "$(ls -A elsewhere)" ''
}

@test "when the output's disk is full, the verdicts are still printed" {
    needs_root
    mkdir full
    for name in run.ksb run.kse; do
        run -2 unshare -m sh -c 'mount -t tmpfs -o size=16k none full && exec "$@"' - \
            ks-run -o full/$name --claim 'says 99999' -- sh -c 'seq 99999 >&2' 3>&-
        contains "${output: -2000}" "cannot write full/$name: No space left on device"
        contains "${output: -2000}" PASS
    done
}

@test "a TMPDIR that is missing is named as the cause" {
    make_text source 100000
    TMPDIR=$WORK/missing run -3 ks-run --claim 'compressed source source.gz' --claim 'exit 0' -- gzip -k source
    contains "$output" "$WORK/missing (TMPDIR): No such file or directory"
    contains "$output" PASS
}
