# For the suites of ks-run --pack and ks-replay. A test works in $WORK/project, and its bundle is ../run.ksb.
# shellcheck disable=SC2034,SC2154 # bats sets $output, and the suites use $REPEAT

REPEAT=$WORKLOADS/repeat

enter_project() {
    mkdir -p "$WORK/project"
    cd "$WORK/project" || return
}

# pack [OPTION]... -- COMMAND...: records, whatever the status. The outputs go to ../recorded and ../warnings.
pack() {
    ks-run --pack -o ../run.ksb "$@" >../recorded 2>../warnings 3>&- || [ -s ../run.ksb ]
}

# repeats [OPTION]...: asserts that a replay reproduces, and prints byte for byte what the recording did. That is stricter than
# ks-replay's own comparison. The project is moved away meanwhile.
repeats() {
    local status=0
    mv "$WORK/project" "$WORK/away"
    ks-replay "$@" ../run.ksb >../replayed </dev/null 3>&- || status=$?
    mv "$WORK/away" "$WORK/project"
    same "$(sed '/^REPRODUCED/,$d' ../replayed)" "$(cat ../recorded)"
    contains "$(cat ../replayed), status $status" 'REPRODUCED'
    same "$status" 0
}

# index FILTER: applies a jq filter to the array of the events in the pack's index.
index() {
    rm -rf ../unpacked
    tar xf ../run.ksb --one-top-level=../unpacked
    query ../unpacked/pack/index.kse "$1"
}

# packed PATH FIELD: prints a field of a file as it was before the run.
packed() {
    index ".[] | select(.type == \"pack_file\" and .path == \"$(realpath -ms "$1")\").$2"
}

# Prints all that is in the pack, decompressed.
whole_pack() {
    index length >/dev/null
    zstd -dc ../unpacked/pack/contents
    cat ../unpacked/pack/index.kse
    [ ! -f ../unpacked/pack/input ] || cat ../unpacked/pack/input
}

digest_of() {
    sha256sum | cut -d ' ' -f 1
}
