#!/bin/bash
# chaos.sh FAULT: causes one real fault beside innocent busy neighbours, under ks-watch | ks-signal, in the current
# directory. It leaves watch.kse, signals.json and thresholds, and prints the signal that it meant, then "right" or "wrong"
# for the culprit (or "missed"), the seconds that raising took, and whether it was cleared.
set -euo pipefail
session=(setsid)
# shellcheck source=tests/support/faults.bash
source "$(dirname "$0")/faults.bash"

start_neighbours
mkfifo ready stream
setsid ks-watch --ready-fd 5 5>ready >stream &
watcher=$!
started+=("$watcher")
tee watch.kse <stream | ks-signal --thresholds thresholds --format json >signals.json &
reader=$!
read -r <ready
sleep 1.5

await() {
    for _ in $(seq "400${GUEST:+0}"); do
        grep -q "\"name\":\"$signal\",\"state\":\"$1\"" signals.json && return
        sleep 0.1
    done
    return 1
}

began=$EPOCHREALTIME
start "${command[@]}"
culprit=$!
outcome=missed cleared=uncleared took=0
if await raised; then
    read -r pid name time < <(jq -r --arg signal "$signal" 'select(.name == $signal) | "\(.pid) \(.culprit) \(.time)"' signals.json | head -n 1)
    took=$(awk -v end="$(date -d "$time" +%s.%N)" -v start="$began" 'BEGIN { printf "%.2f", end - start }')
    outcome=wrong
    [[ $pid != "$culprit" && $name != crasher && $(ps -o sid= -p "$pid" | xargs) != "$culprit" ]] || outcome=right
    [[ $fault != @(cpu|children) || $pid == "$culprit" ]] || outcome=wrong
    kill -KILL -- "-$culprit" 2>/dev/null || true
    rm -f small/log
    [ -n "${HASTY:-}" ] || ! await cleared || cleared=cleared
fi
kill "$watcher"
wait "$reader"
echo "$signal $outcome $took $cleared"
