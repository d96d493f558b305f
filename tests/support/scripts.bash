# What the tests of interpreted code share. Each check takes the path of a Python.
# shellcheck disable=SC2016,SC2154 # single quotes keep variables for jq and awk; common.bash sets the others

SCRIPTS=$SUPPORT/scripts
STACKS=$BUILD/tests/bench/stacks

stacks_are_true() {
    "$STACKS" "$1" >got
    cmp -s got truth
}

# Our stacks of parked threads are those that Python itself gives. The process is left running as $PID.
check_parked_stacks() {
    rm -f truth
    background "$1" "$SCRIPTS/parked.py"
    eventually test -s truth
    eventually stacks_are_true "$PID" || diff got truth
    contains "$(cat got)" '/no/such/é.py:1102 far'
}

# python_frames EVIDENCE: prints the Python frames of its crash.
python_frames() {
    query "$1" '.[] | select(.type == "crash") | [.locations, .stack] | transpose[] | select(.[0] | test(":[0-9]+$")) | join(" ")'
}

# check_crashes PYTHON BACKEND HOW...: the frames of each crash of crash.py are those that Python itself gives.
check_crashes() {
    for how in "${@:3}"; do
        rm -f truth
        ks-record --backend "$2" -o crash.kse -- "$1" "$SCRIPTS/crash.py" "$how" || true
        [ -s truth ]
        same "$1 $2 $how: $(python_frames crash.kse)" "$1 $2 $how: $(cat truth)"
    done
}

# check_shares FOLDED: the samples of shares.py are divided as its own clock says, and zlib is only where it is called.
check_shares() {
    local all
    all=$(awk '/;(arithmetic|strings|squeeze)[; ]/ { all += $NF } END { print all }' "$1")
    [ "$all" -ge 200 ]
    [ "$(wc -l <shares)" -eq 3 ]
    while read -r function percent; do
        got=$(awk -v all="$all" -v pattern=";${function}[; ]" '$0 ~ pattern { part += $NF } END { printf "%d", 100 * part / all }' "$1")
        echo "$function has $got% of the samples and $percent% of the time"
        [ "$got" -ge $((percent - 10)) ]
        [ "$got" -le $((percent + 10)) ]
    done <shares
    [ "$(awk '/libz|deflate/ && !/;squeeze;/ { stray += $NF } END { print stray + 0 }' "$1")" -le $((all / 50)) ]
}

# hottest EVIDENCE: prints the function that ks-report puts on top.
hottest() {
    ks-report "$1" | sed -n 's/^.*[0-9]% of .* in //p' | head -n 1
}
