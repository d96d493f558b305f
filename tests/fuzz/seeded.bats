#!/usr/bin/env bats
# For a build with sanitizers: what the fuzzers found before, a short run of each, and the readers on whole and cut files.
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# One input of the content fuzzer takes as long as hundreds of any other's, so it gets fewer.
@test "each parser takes its seeds, its earlier finds and some changes of them" {
    for source in "$ROOT"/tests/fuzz/*.c; do
        target=$(basename "$source" .c) runs=1000
        [ "$target" != content ] || runs=250
        ASAN_OPTIONS='' CORPUS=$WORK "$ROOT/tests/fuzz/run.sh" "$target" -seed=1 -runs=$runs -entropic_scale_per_exec_time=0
    done
}

@test "no reader crashes on a fixture or on its first half" {
    for whole in "$ROOT"/tests/fixtures/*/*.ks[be] "$ROOT"/tests/fuzz/seeds/stream/*; do
        head -c $(($(stat -c %s "$whole") / 2)) "$whole" >half
        for file in "$whole" half; do
            for command in ks-cat 'ks-cat --format perfetto' 'ks-cat --at 1s' ks-verify 'ks-verify --suggest' ks-prompt ks-report 'ks-report --format html' \
                "ks-diff $whole" 'ks-redact -o out.ksb' 'ks-bundle -o out.ksb' ks-signal ks-agent 'ks-pcap --format pcapng'; do
                read -ra words <<<"$command"
                run "${words[@]}" "$file"
                [ "$status" -le 3 ] || same "$command $file: $output" ''
            done
        done
    done
}
