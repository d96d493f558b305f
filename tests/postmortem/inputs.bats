#!/usr/bin/env bats
# ks-diff on real build tools: honest runs show no difference, cause or race, and a planted fault is named.
# ROUNDS sets how many honest runs are compared with the first.
# bats file_tags=on-request
# shellcheck disable=SC2016 # single quotes keep variables for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/runner_projects.bash
source "$SUPPORT/runner_projects.bash"

PATH=$PATH:$HOME/.cargo/bin
export GOCACHE=$BATS_FILE_TMPDIR/go GOPROXY=off GOFLAGS='' CARGO_NET_OFFLINE=true npm_config_update_notifier=false
unset PYTHONDONTWRITEBYTECODE

start() {
    needs_root
    export OUTSIDE=$WORK/outside npm_config_cache=$WORK/outside/npm
    mkdir -p "$OUTSIDE/npm/_logs" project
    cd project || return
    "$1" >/dev/null
}

# record NAME SCRIPT: runs the script on a fresh copy of the project, so that every file has a new inode and time.
record() {
    cd "$WORK" || return
    [ -d pristine ] || cp -r project pristine
    rm -rf project
    cp -r pristine project
    cd project || return
    [ "$1" != broken ] || sed -i 's/a + b/a - b/' "$SOURCE"
    ks-run -o "../$1.ksb" -- sh -c "$2" >"../$1.out" 2>&1
}

# compare SCRIPT
compare() {
    record first "$1"
    for _ in $(seq "${ROUNDS:-1}"); do
        record again "$1"
        run ks-diff --inputs ../first.ksb ../again.ksb
        echo "$output"
        same "$status" 0
        lacks "$output" ' race '
    done

    record broken "$1" || true
    run -1 ks-diff --format json ../first.ksb ../broken.ksb
    same "$(jq -rs '.[0] | "\(.category) \(.name)"' <<<"$output")" "input $SOURCE"
    contains "$(jq -r 'select(.category == "command" and .weight == "differs").after' <<<"$output")" 'exit '
    contains "$output" '"category":"output"'
}

@test "cargo" {
    start cargo_project
    compare 'cargo test'
}

@test "go" {
    start go_project
    go test ./...
    compare 'go test -count=1 ./...'
}

@test "cmake" {
    start cmake_project
    rm -r build
    compare 'cmake -B build && cmake --build build -j3 && cd build && ctest -j2'
}

@test "Maven" {
    start maven_project
    mvn -B -q test
    rm -r target
    compare 'mvn -B test'
}

@test "pytest" {
    start python_project
    compare pytest
}

@test "node" {
    start node_project
    compare 'npm test'
}
