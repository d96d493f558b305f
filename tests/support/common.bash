# Shared by every suite. Each test gets a directory of its own, and whatever it started is ended by pid.
# shellcheck disable=SC2034,SC2154 # bats sets $status and $output, and the suites use these variables

bats_require_minimum_version 1.5.0

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
export BUILD=${BUILD:-$ROOT/build}
SUPPORT=$ROOT/tests/support
WORKLOADS=$BUILD/tests/workloads
PATH=$BUILD/bin:/usr/sbin:/usr/bin:/sbin:/bin
export LC_ALL=C GIT_CONFIG_GLOBAL=/dev/null PYTHONDONTWRITEBYTECODE=1
export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.com GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.com
unset SUDO_UID SUDO_GID MAKEFLAGS MAKELEVEL CFLAGS http_proxy https_proxy HTTP_PROXY HTTPS_PROXY all_proxy ALL_PROXY

# shellcheck source=tests/support/quiet.bash
source "$SUPPORT/quiet.bash"

setup() {
    WORK=$(realpath "$(mktemp -d)")
    chmod 755 "$WORK"
    STARTED=()
    cd "$WORK" || return
}

teardown() {
    clean_up
}

# A suite that has a teardown of its own calls this last.
clean_up() {
    [ -z "${TEST_CGROUP:-}" ] || leave_test_cgroup
    for pid in "${STARTED[@]}"; do
        kill -KILL "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    cd / && rm -rf "$WORK"
}

needs_root() {
    [ "$(id -u)" -eq 0 ] || skip "recording needs root"
}

# use_fixture FUNCTION: puts the files that FUNCTION makes into the test's directory. Only the first test of a suite that
# asks runs FUNCTION. The others get a copy of its files, but not the variables that it set or the processes that it started.
use_fixture() {
    local saved=$BATS_FILE_TMPDIR/fixture-$1
    if [ -d "$saved" ]; then
        cp -a "$saved/." "$WORK"
    else
        "$1"
        cp -a "$WORK" "$saved"
    fi
}

# Starts a command that teardown will end. Its pid is in $PID.
background() {
    "$@" 3>&- &
    PID=$!
    STARTED+=("$PID")
}

has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# Retries a condition for a minute, or for ten under emulation.
eventually() {
    local deadline=$((SECONDS + (${GUEST:-0} ? 600 : 60)))
    until "$@"; do
        if [ "$SECONDS" -gt "$deadline" ]; then
            echo "never came true: $*"
            return 1
        fi
        sleep 0.05
    done
}

# Starts tests/support/server.py with the given mode. Its port is in $PORT, and in the file "port".
serve() {
    rm -f port
    background python3 "$SUPPORT/server.py" "$@"
    eventually test -s port
    PORT=$(cat port)
}

# Runs one of our tools as nobody, from a copy that nobody can reach.
as_nobody() {
    mkdir -p "$WORK/.bin"
    cp "$BUILD/bin/$1" "$WORK/.bin/"
    setpriv --reuid 65534 --regid 65534 --clear-groups "$WORK/.bin/$1" "${@:2}"
}

# same GOT EXPECTED: asserts that two texts are equal.
same() {
    [ "$1" = "$2" ] && return
    printf 'got:      %s\nexpected: %s\n' "$1" "$2"
    return 1
}

# contains TEXT PART: asserts that TEXT contains PART.
contains() {
    [[ $1 == *"$2"* ]] && return
    printf 'no "%s" in:\n%s\n' "$2" "$1"
    return 1
}

# lacks TEXT PART: asserts that TEXT does not contain PART. An empty TEXT fails too, because it mostly means that the command
# which should have printed it failed.
lacks() {
    if [ -z "$1" ]; then
        printf 'there is no text in which to look for "%s"\n' "$2"
        return 1
    fi
    [[ $1 != *"$2"* ]] && return
    printf 'unexpected "%s" in:\n%s\n' "$2" "$1"
    return 1
}

# query FILE FILTER: applies a jq filter to the array of all events. A failure is also printed, since most callers see only
# the text. A damaged file is no failure.
query() {
    ks-cat --format json "$1" | jq -rsc "$2"
    local statuses=${PIPESTATUS[*]}
    [[ $statuses == [03]' 0' ]] && return
    echo "the query of $1 failed"
    return 1
}

# Whether a stream that may still grow holds the start of sleep itself, and not only of a shell whose script names it.
has_recorded_sleep() {
    ks-cat -t exec --format json "$1" 2>/dev/null | grep -qF '"argv":["sleep"'
}

# Turns "pass CLAIM" arguments, up to a "--", into $CLAIMS and $EXPECTED. Others go to $OPTIONS.
read_expectations() {
    CLAIMS=() EXPECTED=() OPTIONS=()
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        case $1 in
        pass\ * | fail\ * | unknown\ *) EXPECTED+=("${1%% *}") CLAIMS+=(--claim "${1#* }") ;;
        *) OPTIONS+=("$1") ;;
        esac
        shift
    done
    REST=("${@:2}")
}

# check_verdicts FILE [STATUS]: the first verdicts are those of $EXPECTED, and the tool's exit status goes with all of
# them. Where it should not, as when the evidence is damaged, the caller names it: EXIT_STATUS=3 expect_verify ...
check_verdicts() {
    local words results due=0
    words=$(jq -j '.result + " "' "$1") || return
    read -ra results <<<"$words"
    case $words in
    *fail*) due=1 ;;
    *unknown*) due=3 ;;
    esac
    if [ "${#EXPECTED[@]}" -eq 0 ]; then
        echo 'no verdict is expected, so nothing is checked'
        return 1
    fi
    same "${results[*]:0:${#EXPECTED[@]}}${2:+, exit status $2}" "${EXPECTED[*]}${2:+, exit status ${EXIT_STATUS:-$due}}" && return
    jq -r '"\(.result) \(.claim): \(.reason)"' "$1"
    return 1
}

# expect_run 'pass CLAIM' 'fail CLAIM' [OPTION]... -- COMMAND: records into $BUNDLE and checks the verdicts.
expect_run() {
    local exited=0
    read_expectations "$@"
    BUNDLE=$BATS_TEST_TMPDIR/run.ksb
    VERDICTS=$BATS_TEST_TMPDIR/verdicts.json
    ks-run -o "$BUNDLE" --format json "${CLAIMS[@]}" "${OPTIONS[@]}" -- "${REST[@]}" >"$VERDICTS" 3>&- || exited=$?
    check_verdicts "$VERDICTS" "$exited"
}

# expect_verify 'pass CLAIM'... EVIDENCE...
expect_verify() {
    local exited=0
    read_expectations "$@"
    VERDICTS=$BATS_TEST_TMPDIR/verdicts.json
    ks-verify --format json "${CLAIMS[@]}" "${OPTIONS[@]}" >"$VERDICTS" || exited=$?
    check_verdicts "$VERDICTS" "$exited"
}

# make_text FILE BYTES: compressible text that does not repeat.
make_text() {
    awk -v size="$2" -v seed="${3:-1}" 'BEGIN { srand(seed)
        while (size > 0) { line = sprintf("%d,customer-%d,%.2f,paid by card\n", n++, rand() * 1e6, rand() * 900); size -= length(line); printf "%s", line } }' >"$1"
    truncate -s "$2" "$1"
}

# make_tree DIRECTORY: makes a small tree with text, random bytes, a dotfile, a link, and an empty file and directory.
make_tree() {
    mkdir -p "$1/sub/deep" "$1/empty"
    make_text "$1/a.txt" 200000
    head -c 70000 /dev/urandom >"$1/sub/b.bin"
    echo hidden >"$1/.dot"
    echo spaced >"$1/sub/deep/with space"
    : >"$1/zero"
    ln -s sub/b.bin "$1/link"
    chmod 751 "$1/a.txt"
}

# flip_byte FILE OFFSET
flip_byte() {
    python3 -c 'import sys; f = open(sys.argv[1], "r+b"); f.seek(int(sys.argv[2])); b = f.read(1); f.seek(-1, 1); f.write(bytes([b[0] ^ 0x41]))' "$@"
}

# our_cgroups PID: prints the cgroups that the tool with this pid has made.
our_cgroups() {
    find "$(findmnt -n -o TARGET -t cgroup2 | head -n 1)" -type d -name "kernelsight-$1-*"
}

# Prints the directory of the test's own cgroup.
own_cgroup() {
    echo "$(findmnt -n -o TARGET -t cgroup2 | head -n 1)$(sed -n 's/^0:://p' /proc/self/cgroup)"
}

# telemetry LINE...: prints made-up host telemetry as events. tests/bench/telemetry.c describes the lines.
telemetry() {
    printf '%s\n' "$@" | "$BUILD/tests/bench/telemetry"
}

# overloaded [NAME [INTERVALS]]: prints the telemetry of a host that is healthy, then saturated by the process NAME, and then
# healthy again for that many intervals.
# shellcheck disable=SC2120 # both arguments are optional
overloaded() {
    telemetry 'one 0 40 1 7 1 9 calm' "one 10 20 9 8 1 9 ${1:-hog}" "one 15 ${2:-20} 0 7 1 9 calm"
}
