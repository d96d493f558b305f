#!/bin/bash
# remedy.sh FAULT [OPTION]...: lets ks-agent loose on one real fault, in a cgroup that also holds a victim and innocent
# neighbours. It leaves phases.json, and prints the last action and its outcome; the victim's own throughput during the fault
# and afterwards, in percent of before; the seconds from the fault until it had 75% again; the harm that was predicted and
# that was measured, in percent of before; and whether the innocent were "untouched".
set -euo pipefail
session=()
# shellcheck source=tests/support/faults.bash
source "$(dirname "$0")/faults.bash"

timeout_seconds=${TEST_TIMEOUT:-60}
if [ -n "${GUEST:-}" ]; then
    timeout_seconds=120 bounds=(--window 4s)
else
    scope=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)$(sed -n 's/^0:://p' /proc/self/cgroup)/remedy-$$
    mkdir "$scope"
    bounds=(--scope "$scope")
fi

# This script and our tools run ahead of the queue. Otherwise they would count among the victims, by an amount that
# depends on the machine's speed. All else is started with the usual niceness.
renice --priority -15 -p $$ >/dev/null
inside() {
    # shellcheck disable=SC2016 # for the inner shell
    start nice -n 15 sh -c '[ -z "$0" ] || echo $$ >"$0/cgroup.procs"; exec "$@"' "${scope:-}" "$@"
}

work=(cpu file)
case $fault in
disk | bandwidth) work=(disk large) ;;
lock) work=(lock lock) ;;
esac
victim=("$workloads/victim" "${work[@]}" rounds)
[ -z "${PINNED:-}" ] || victim=(taskset -c $((cpus - 1)) "${victim[@]}")
[[ $fault != @(limit|bandwidth) ]] || confine cpu.weight 400 "${command[@]}"
inside "${victim[@]}"
# shellcheck disable=SC2016 # Perl's own
inside perl -e '$kept = "x" x 30e6; while (1) { $n++ for 1 .. 50000; select undef, undef, undef, 0.01 }'
inside sleep 600
innocent=("${started[@]}")
[ -z "${BESIDE:-}" ] || start nice -n 15 bash -c "$BESIDE"
standing() {
    for pid in "${innocent[@]}"; do
        ps -o nice=,class= -p "$pid" && ionice -p "$pid" && taskset -p "$pid" && cat "/proc/$pid/cgroup"
        ! grep 'State:.[TZ]' "/proc/$pid/status" || true
    done
}

printf '%s\n' 'allow all' 'auto all' >policy
[ -z "${POLICY:-}" ] || echo "$POLICY" >policy
mkfifo ready stream
ks-watch --ready-fd 5 5>ready >stream &
watcher=$!
ks-signal --db signals.db <stream | ks-agent --db signals.db --approve auto --policy policy "${bounds[@]}" --format json "${@:2}" >phases.json &
reader=$!
trap 'kill $watcher 2>/dev/null; stop_all' EXIT
read -r <ready
sleep 1.5
before=$(standing)
began=$EPOCHREALTIME
[[ $fault != @(apart|sessions) ]] || session=(setsid)
inside "${command[@]}"
echo $! >culprit
for ((SECONDS = 0; SECONDS < timeout_seconds; )); do
    sleep 0.2
    [ -z "$(sqlite3 -cmd '.timeout 1000' signals.db "SELECT 1 FROM incidents WHERE outcome != 'reported' OR signal = '$signal'")" ] || break
done
ended=$EPOCHREALTIME
innocence=touched
[ "$before" != "$(standing)" ] || innocence=untouched
[ -z "${AFTERWARDS:-}" ] || bash -c "$AFTERWARDS" >afterwards
kill "$watcher"
wait "$reader"
trap stop_all EXIT

acted=$(jq -rs 'map(select(.outcome == "done"))[0].time // empty' phases.json | xargs -r -I{} date -d {} +%s.%N)
jq -js 'map(select(.phase == "verify")) | (map(select(.action != "none"))[-1] // .[-1]) | "\(.action) \(.outcome) "' phases.json
awk -v began="$began" -v acted="${acted:-$ended}" -v ended="$ended" '
    function at(time,    i) { for (i = 1; i < NR && times[i + 1] <= time; i++); return i }
    function rounds(time,    i) { i = at(time); return counts[i] + (i < NR ? (counts[i + 1] - counts[i]) * (time - times[i]) / (times[i + 1] - times[i]) : 0) }
    function rate(from, to) { return (rounds(to) - rounds(from)) / (to - from) }
    { times[NR] = $1; counts[NR] = $2 }
    END {
        usual = rate(began - 1.2, began)
        for (time = acted; time + 0.5 < ended && rate(time, time + 0.5) < 0.75 * usual; time += 0.1);
        printf "%.0f %.0f %s ", 100 * rate(acted - 1.5, acted) / usual, 100 * rate(ended - 1.7, ended - 0.2) / usual, time + 0.5 < ended ? sprintf("%.1f", time - began) : "never"
    }' rounds
jq -js 'map(select(.phase == "verify" and .before))[-1] // {before: 1} | "\((.predicted // 0) * 100 / .before | round) \((.measured // 0) * 100 / .before | round) "' phases.json
echo "$innocence"
