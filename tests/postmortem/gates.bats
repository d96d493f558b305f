#!/usr/bin/env bats
# Claims that are learnt from three runs of a real project's tests, against honest reruns and planted regressions.
# $RERUNS is the number of honest reruns: 2 by default, and 10 for the full trial. $LESSONS is the number of runs to learn from.
# bats file_tags=on-request
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/runner_projects.bash
source "$SUPPORT/runner_projects.bash"

PATH=$PATH:$HOME/.cargo/bin
export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} GOPROXY=off GOFLAGS='' CARGO_NET_OFFLINE=true npm_config_update_notifier=false
unset PYTHONDONTWRITEBYTECODE GOCACHE XDG_CACHE_HOME CARGO_HOME CARGO_TARGET_DIR

# Each of these makes a project with one more test, which runs the script in $PLANT. It sets $COMMAND, the $SETTINGS file,
# and the scripts after which there are $FEWER tests and $NONE.

pytest_trial() {
    python_project
    put pytest.ini '[pytest]'
    put tests/test_plant.py 'import os' 'def test_plant(tmp_path):' '    (tmp_path / "scratch").write_text("x")' \
        '    os.system(os.getenv("PLANT", ""))'
    COMMAND=(pytest) SETTINGS=pytest.ini FEWER='rm tests/more/test_more.py' NONE='echo "addopts = --collect-only" >>pytest.ini'
}

cargo_trial() {
    cargo_project
    put calc/tests/plant.rs '#[test] fn plant() {' 'let script = std::env::var("PLANT").unwrap_or_default();' \
        'std::process::Command::new("sh").arg("-c").arg(script).status().unwrap(); }'
    COMMAND=(cargo test) SETTINGS=Cargo.toml FEWER='rm calc/tests/more.rs'
    NONE='sed -i "s/#\[test\]/& #[ignore]/" calc/src/lib.rs calc/tests/*.rs'
}

go_trial() {
    go_project
    put plant_test.go 'package calc' 'import ("os"; "os/exec"; "testing")' \
        'func TestPlant(t *testing.T) { exec.Command("sh", "-c", os.Getenv("PLANT")).Run() }'
    COMMAND=(go test ./...) SETTINGS=go.mod FEWER='rm -r more' NONE='sed -i "s/func Test/func Skipped/" ./*_test.go more/*_test.go'
}

node_trial() {
    node_project
    put test/plant.test.js 'require("node:test")("plant", () => { require("child_process").execSync(process.env.PLANT || ":"); });'
    COMMAND=(npm test) SETTINGS=package.json FEWER='sed -i /small/d test/add.test.js' NONE='sed -i "s/node --test/true/" package.json'
}

cmake_trial() {
    cmake_project >/dev/null
    rm -r build
    put plant.sh 'eval "$PLANT"'
    echo 'add_test(plant sh ${CMAKE_SOURCE_DIR}/plant.sh)' >>CMakeLists.txt
    COMMAND=(sh -c 'cmake -B build && cmake --build build && ctest --test-dir build')
    SETTINGS=CMakeLists.txt FEWER='sed -i s/add_test/#/ more/CMakeLists.txt' NONE='sed -i s/add_test/#/ CMakeLists.txt */CMakeLists.txt'
}

# check_out NAME: enters a clean copy of the project, with a home directory of its own, so that every cache is cold.
check_out() {
    export HOME=$WORK/$1/home
    put "$HOME/.ssh/id_ed25519" 'not a real key'
    cp -r "$WORK/template" "$WORK/$1/$1-checkout"
    cd "$WORK/$1/$1-checkout" || return
}

# gate [WRAPPER]...: runs the command under the learnt claims.
gate() {
    "$@" ks-run --backend "$BACKEND" --claims "$WORK/learnt.claims" -- "${COMMAND[@]}" 3>&-
}

# caught SCRIPT CLAIM...: the gate fails those claims if one of the tests runs the script.
caught() {
    PLANT=$1 run -1 gate
    for claim in "${@:2}"; do
        contains "$output" "FAIL    $claim"
    done
}

# missed SCRIPT: the gate notices that tests are missing after the script has changed the project.
missed() {
    cp -r "$WORK/template/." .
    sh -c "$1"
    run -1 gate
    contains "$output" 'FAIL    min-passes'
}

# trial PROJECT BACKEND
trial() {
    needs_root
    BACKEND=$2
    mkdir template
    cd template || return
    "$1_trial"

    check_out first
    for ((n = 1; n <= ${LESSONS:-3}; n++)); do
        ks-run --backend "$BACKEND" -o "$WORK/$n.ksb" -- "${COMMAND[@]}" 3>&-
    done
    ks-verify --suggest "$WORK"/*.ksb | tee "$WORK/learnt.claims"
    [ "$(wc -c <"$WORK/learnt.claims")" -lt 1000 ]
    lacks "$(cat "$WORK/learnt.claims")" "$WORK"

    # The second rerun, and every third from there, is cold and in another checkout.
    for ((n = 1; n <= ${RERUNS:-2}; n++)); do
        [ $((n % 3)) -ne 2 ] || check_out "rerun$n"
        gate
    done

    serve sink
    caught "echo >$WORK/outside; cat ~/.ssh/id_ed25519
        python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", $PORT)); b\"x\" * (1 << 30)'" \
        changes-only never-reads connects-only max-memory
    caught "echo >>$PWD/$SOURCE" changes-only
    caught "echo >>$PWD/$SETTINGS" changes-only
    missed "$FEWER"
    missed "$NONE"
    run -1 ks-run --backend "$BACKEND" --claims "$WORK/learnt.claims" -- true
}

# The toolchain of Rust is in root's home directory, so this is for the others.
passes_for_another_user() {
    check_out other
    chown -R 65534:65534 "$WORK/other"
    chmod a+r "$WORK/learnt.claims"
    gate as_nobody
}

@test "pytest, with eBPF" {
    trial pytest bpf
}

@test "pytest, with ptrace" {
    trial pytest ptrace
    passes_for_another_user
}

@test "cargo, with eBPF" {
    trial cargo bpf
}

@test "cargo, with ptrace" {
    trial cargo ptrace
}

@test "go, with eBPF" {
    trial go bpf
}

@test "go, with ptrace" {
    trial go ptrace
    passes_for_another_user
}

@test "node, with eBPF" {
    trial node bpf
}

@test "node, with ptrace" {
    trial node ptrace
    passes_for_another_user
}

@test "cmake, with eBPF" {
    trial cmake bpf
}

@test "cmake, with ptrace" {
    trial cmake ptrace
    passes_for_another_user
}
