#!/usr/bin/env bats
# Every example in the README and the manual, run as it is written.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

examples_of() {
    sed -n '/^\.EX/,/^\.EE/{ /^\.E[XE]/d; s/\\-/-/g; s/\\(aq/'\''/g; s/\\&//; s/\\e/\\/g; p }' "$1" | sed -z 's/\\\n//g'
}

# Prints the lines that do not end in 0, after their status. It has a network of its own, with a server on port 8080.
run_lines() {
    PATH=$PWD/bin:$PATH HOME=$PWD setsid -w unshare -n bash -o pipefail -c 'ip link set lo up
        python3 -m http.server -b 127.0.0.1 -d src 8080 &>/dev/null &
        server=$!
        trap "kill $server" EXIT
        until curl -s localhost:8080 >/dev/null; do sleep 0.1; done
        while read -r line; do
            (eval "$line") </dev/null &>>"$1" || echo "$? $line"
        done' - "$BATS_TEST_TMPDIR/log" 3>&-
}

@test "the commands in the manual work" {
    needs_root
    mkdir scene
    env -C scene "$SUPPORT/scene.sh"
    overloaded hog | ks-signal --db scene/signals.db --keep 100000h -o scene/signals.kse
    export RESTIC_REPOSITORY=$WORK/repository RESTIC_PASSWORD=secret RESTIC_CACHE_DIR=$WORK/cache
    restic init -q
    for page in "$ROOT"/man/*.[17] "$ROOT/formats/ks-signals.5"; do
        cp -a scene copy
        cd copy
        [[ $page != */ks-mcp.1 ]] || mkdir runs
        sleep 600 3>&- &
        server=$!
        echo "$server" >server.pid
        examples_of "$page" | grep -vE '^[a-z]+_[a-z_]+ ' | run_lines >>../failures
        kill "$server"
        cd "$WORK"
        rm -r copy
    done
    cat "$BATS_TEST_TMPDIR/log"
    same "$(cat failures)" '139 sudo ks-run -o crash.ksb --core -- ./server'
}

@test "each claim in the example of ks-claims(5) gets a verdict" {
    examples_of "$ROOT/man/ks-claims.5" >claims
    [ -s claims ]
    run -1 ks-verify --claims claims -D SRC=a -D DST=b --format json "$ROOT/tests/fixtures/1/run.ksb"
    same "$(jq -s length <<<"$output")" "$(grep -cv '^trusts' claims)"
}

@test "the thresholds and the policy in the manual are accepted" {
    examples_of "$ROOT/man/ks-signal.1" >thresholds
    examples_of "$ROOT/man/ks-policy.5" >policy
    [ -s thresholds ]
    [ -s policy ]
    overloaded hog | ks-signal --thresholds thresholds | ks-agent --policy policy >said
    contains "$(cat said)" 'hog (pid 8'
}

@test "the policy in examples/fleet is accepted" {
    overloaded hog | ks-signal | ks-agent --policy "$ROOT/examples/fleet/agent.policy" >/dev/null
}

@test "the README shows what its example prints, and its other commands work" {
    needs_root
    sed -n '/^```console/,/^```$/{ /^```/d; p }' "$ROOT/README.md" >session
    run -1 sh -c "$(sed -n 's/^\$ //p' session)" 3>&-
    grep -vE '^\$|\.\.\.$' session >shown
    while IFS= read -r line; do
        contains "$output" "$line"
    done <shown
    grep -oE '`(sudo )?ks-[^`]*(\.ksb|signal|doctor|\?.)`' "$ROOT/README.md" | tr -d '`' >commands
    [ "$(wc -l <commands)" -ge 5 ]
    mkdir scene
    cd scene
    "$SUPPORT/scene.sh"
    mv ../run.ksb .
    same "$(run_lines <../commands)" '1 ks-verify run.ksb'
}
