#!/usr/bin/env bats
# ks-profile: CPU samples, their stacks and their symbols.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# sample_percent FILE PATTERN: prints the percentage of the samples whose folded stack matches PATTERN.
sample_percent() {
    ks-profile --format folded "$1" | awk -v pattern="$2" '{ all += $NF } $0 ~ pattern { part += $NF } END { printf "%d", 100 * part / all }'
}

# bats test_tags=native
@test "perf agrees with our top functions, and stacks unwind without frame pointers" {
    needs_root
    perf record -q -e cpu-clock -F 997 -o perf.data ks-profile -F 999 -o r.kse -- "$WORKLOADS/spin" 1000
    perf report -i perf.data --stdio --comms spin --percentage relative --sort symbol 2>/dev/null |
        awk '/^ +[0-9]/ { print $3, int($1) }' | head -n 2 >theirs
    same "$(ks-profile r.kse | awk '/function$/ { on = 1; next } on { print $3 }' | head -n 2 | xargs)" "$(cut -d' ' -f1 theirs | xargs)"
    while read -r function percent; do
        difference=$(($(sample_percent r.kse "^spin;_start;.*;main;outer;$function [0-9]") - percent))
        [ "${difference#-}" -le 10 ]
    done <theirs
}

# bats test_tags=native
@test "samples in stripped distribution libraries are classed by their kind of work" {
    needs_root
    make_text src 3000000
    top_kind() { ks-profile --format text -- "$@" 2>/dev/null | awk '/kind of work/ { on = 1; next } on && !NF { exit } on' | sort -rn | awk 'NR == 1 { print $2 }'; }
    same "$(top_kind xz -k src)" compression
    same "$(top_kind openssl speed -seconds 1 -bytes 16384 -evp aes-256-cbc)" cryptography
    same "$(top_kind sh -c 'for i in $(seq 20); do sha256sum src; done')" hashing
}

# bats test_tags=native
@test "a sample in the kernel has both its kernel stack and its user stack" {
    needs_root
    ks-profile -o r.kse -- dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none
    [ "$(sample_percent r.kse '__libc_start_main.*read.*_\\[k\\]')" -ge 80 ]
}

# bats test_tags=native
@test "C++ names are demangled" {
    needs_root
    echo 'namespace app { template <class T> struct Box { __attribute__((noinline)) void churn(T n) { for (volatile T i = 0; i < n; i = i + 1); } }; }
        int main() { app::Box<long>().churn(200000000); }' | g++ -O1 -xc++ -o boxes -
    expect_run "pass called 'app::Box<long>::churn'" 'pass called churn' 'unknown called absent' -- ./boxes
}

# bats test_tags=native
@test "processes that live for 2 ms are sampled with their stacks" {
    needs_root
    ks-profile -F 99 -o short.kse -- sh -c "for i in \$(seq 300); do $WORKLOADS/spin 2; done"
    [ "$(query short.kse 'map(select(.type == "sample" and (.stack | index("outer")))) | length')" -ge 25 ]
}

# bats test_tags=native
@test "a binary that is deleted while it runs keeps its symbols" {
    needs_root
    cp "$WORKLOADS/spin" doomed
    expect_run 'pass called heavy' -- sh -c './doomed 400 & until grep -q doomed /proc/$!/maps; do :; done; sleep 0.1; rm doomed; wait'
}

# Starts a process that computes, and samples it by its pid into pid.kse.
profile_running_process() {
    background "$WORKLOADS/spin" 20000
    sleep 0.1
    ks-profile -p "$PID" --timeout 500ms -o pid.kse
}

@test "a running process is sampled by its pid" {
    needs_root
    use_fixture profile_running_process
    [ "$(sample_percent pid.kse 'main;outer')" -ge 90 ]
}

@test "--all samples the whole host" {
    needs_root
    background "$WORKLOADS/spin" 20000
    sleep 0.1
    ks-profile --all --timeout 500ms -o all.kse
    [ "$(query all.kse "map(select(.pid == $PID and .stack[0] == \"heavy\")) | length")" -ge 10 ]
}

@test "protoc decodes the pprof output, which has every sample" {
    needs_root
    use_fixture profile_running_process
    cat >profile.proto <<'EOF'
syntax = "proto3";
message Sample { repeated uint64 location_id = 1; repeated int64 value = 2; }
message Profile { repeated Sample sample = 2; repeated string string_table = 6; int64 period = 12; }
EOF
    ks-profile --format pprof pid.kse | gunzip | protoc --decode Profile profile.proto >decoded
    contains "$(cat decoded)" 'string_table: "heavy"'
    same "$(awk '$1 == "value:" && ++n % 2 { all += $2 } END { print all }' decoded)" "$(query pid.kse 'map(select(.type == "sample")) | length')"
}
