# Sourced by a script whose first argument names a fault. It runs that script again in mount and network namespaces of its own,
# and sets ${command[@]} to the command that causes the fault and $signal to the signal that the fault should raise.
#
# Whatever `start` starts is ended on exit. Each such command has a process group of its own and, if the script has set
# ${session[@]} to (setsid), a session.
# shellcheck disable=SC2034,SC2154
fault=$1
workloads=$BUILD/tests/workloads
if [ -z "${IN_NAMESPACES:-}" ]; then
    IN_NAMESPACES=1 exec unshare --mount --net "$0" "$@"
fi
started=()
group=
stop_all() {
    exec 2>/dev/null
    for pid in "${started[@]}"; do kill -KILL -- "-$pid" 2>/dev/null || true; done
    wait 2>/dev/null
    [ -z "${scope:-}" ] || echo 1 >"$scope/cgroup.kill"
    for made in $group ${scope:-}; do until rmdir "$made" 2>/dev/null; do sleep 0.1; done; done
    [ "$fault" != swap ] || swapoff /dev/vdb
}
trap stop_all EXIT

start() {
    [ ${#session[@]} -gt 0 ] || set -m
    "${session[@]}" "$@" >/dev/null 2>&1 </dev/null &
    set +m
    started+=($!)
}

# confine FILE VALUE COMMAND...: sets ${command[@]} to run COMMAND in a new cgroup whose FILE has that VALUE. Enabling the
# controllers changes the whole host, so this works only in the guest.
confine() {
    [ -n "${GUEST:-}" ] || { echo "the fault $fault is for the QEMU guest only" >&2 && exit 2; }
    echo '+cpu +memory +io' >/sys/fs/cgroup/cgroup.subtree_control
    group=/sys/fs/cgroup/chaos-$$.service
    mkdir "$group"
    echo "$2" >"$group/$1"
    # shellcheck disable=SC2016 # for the inner shell
    command=(sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$group" "${@:3}")
}

ip link set lo up mtu 1500
mkdir -p small
mount -n -t tmpfs -o size=200M none small
printf '%s hold 8s\n' memory_leak fd_leak >thresholds
echo 'crash_loop hold 2s' >>thresholds
[ -z "${GUEST:-}" ] || echo 'swap_thrashing threshold 100' >>thresholds # an emulator swaps slowly
cpus=$(nproc)
case $fault in
cpu | apart | limit) signal=cpu_saturation command=(stress-ng --cpu $((4 * cpus))) ;;
children | jobs | sessions) signal=cpu_saturation command=("$workloads/fault" "$fault") ;;
switches) signal=process_thrashing command=(stress-ng --switch $((2 * cpus))) ;;
forks) signal=fork_storm command=(stress-ng --vfork $((3 * cpus))) ;;
memory) signal=memory_leak command=("$workloads/fault" memory) ;;
descriptors) signal=fd_leak command=("$workloads/fault" descriptors) ;;
crashes) signal=crash_loop command=("$workloads/fault" crashes) ;;
lock) signal=blocking_syscall command=("$workloads/fault" lock lock) ;;
fill) signal=disk_filling command=("$workloads/fault" fill small/log) ;;
backlog) signal=tcp_exhaustion command=("$workloads/fault" backlog) ;;
disk | bandwidth)
    dd if=/dev/zero of=large bs=1M count=128 oflag=direct status=none
    signal=io_bottleneck command=(fio --name=load --filename=large --rw=randread --bs=1M --direct=1 --thread --numjobs=32 --time_based --runtime=60)
    ;;
loss)
    nft 'add table ip chaos; add chain ip chaos in { type filter hook input priority 0; }; add rule ip chaos in numgen random mod 100 < 12 drop'
    signal=network_degradation command=("$workloads/fault" stream)
    ;;
ports)
    confine cpu.weight 100 "$workloads/fault" ports
    echo 40000 40019 >/proc/sys/net/ipv4/ip_local_port_range
    signal=tcp_exhaustion
    ;;
throttle) signal=cpu_throttling; confine cpu.max '10000 100000' stress-ng --cpu 1 ;;
oom) signal=oom_kill; confine memory.max 50M "$workloads/fault" churn 100 ;;
pressure) signal=memory_pressure; confine memory.high 50M "$workloads/fault" churn 100 ;;
swap)
    signal=swap_thrashing
    confine memory.max 16M "$workloads/fault" churn 48
    mkswap -q /dev/vdb
    swapon /dev/vdb
    ;;
esac

start_neighbours() {
    # One neighbour computes flat out, and one holds memory and writes a great deal to nowhere.
    start sh -c 'while :; do :; done'
    # shellcheck disable=SC2016 # Perl's own
    start perl -e '$kept = "x" x 30e6; $block = "y" x 1e6; while (1) { print $block; select undef, undef, undef, 0.01 }'
}
