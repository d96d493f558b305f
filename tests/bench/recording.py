"""What recording costs."""
import os
import socket
import subprocess
import time

from measuring import BUILD, ENVIRONMENT, ROOT, medians, needs_root, peak_mb, shell, timed

# perf and bpftrace find their tracepoints in tracefs, which is mounted for them alone.
TRACEFS = "unshare -m sh -c 'mount -n -t tracefs none /sys/kernel/tracing; exec \"$@\"' - "
TRACERS = {
    "bare": "%s",
    "empty hook": "{0}/tests/bench/floor {0}/tests/bench/floor.bpf.o %s".format(BUILD),
    "ks-record": "ks-record --backend bpf -o out.kse -- %s",
    "perf record": TRACEFS + "perf record -q -e 'raw_syscalls:*' -o perf.data -- %s",
    "perf trace": TRACEFS + "perf trace -o trace.log -- %s",
    "bpftrace": TRACEFS + "bpftrace -q -o bpftrace.log " + ROOT + "/tests/bench/same-events.bt -c '%s'",
    "strace -f -y": "strace -f -y -o strace.log %s",
}
TREE = "-C /usr include share/doc lib/python3"
lost = 0


def note_loss(tracer):
    global lost
    if tracer == "ks-record":
        lost += sum(int(line.split()[3]) for line in shell("ks-cat -t lost out.kse").stdout.splitlines() if " lost " in line)


def own_seconds(tracer, command):
    """By the workload's own clock, which leaves out the tracer's start and end."""
    with open("workload", "w") as script:
        script.write("start=$EPOCHREALTIME; %s && echo $start $EPOCHREALTIME >took" % command)
    shell("rm -f took; sync; " + TRACERS[tracer] % "/bin/bash workload")
    note_loss(tracer)
    start, end = map(float, open("took").read().split())
    return end - start


def dd_call_ns(tracer):
    count = {"strace -f -y": 10000, "perf trace": 100000, "bpftrace": 200000}.get(tracer, 1000000)
    return own_seconds(tracer, "dd if=/dev/zero of=/dev/null bs=1 count=%d" % count) * 1e9 / (2 * count)


def tar_ms(tracer):
    shell("rm -f tree.tar")
    return 1000 * own_seconds(tracer, "tar -cf tree.tar " + TREE)


def build_ms(tracer):
    shell("rm -rf objects")
    return 1000 * own_seconds(tracer, "make -s -j%d -C %s BUILD=$PWD/objects" % (os.cpu_count(), ROOT))


def request_us(tracer):
    """nginx is traced, and wrk is not."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with open("nginx.conf", "w") as settings:
        settings.write("daemon off; master_process off; pid nginx.pid; events {} http { access_log access.log; keepalive_requests 1000000;"
                       "server { listen 127.0.0.1:%d; root .; } }" % port)
    shell("rm -f nginx.pid access.log; head -c 1K /dev/zero >page")
    server = subprocess.Popen(TRACERS[tracer] % ("/usr/sbin/nginx -p %s -e stderr -c nginx.conf" % os.getcwd()), shell=True, env=ENVIRONMENT,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not os.path.exists("nginx.pid") and server.poll() is None:
        time.sleep(0.05)
    try:
        report = shell("wrk -t 1 -c 16 -d 2s http://127.0.0.1:%d/page" % port).stdout
    finally:
        shell("kill -QUIT $(cat nginx.pid)")
        server.wait()
    note_loss(tracer)
    return 1e6 / float(report.split("Requests/sec:")[1].split()[0])


def bench_record():
    if not needs_root("What tracing adds to each workload: medians of interleaved rounds"):
        return
    for title, unit, measure, rounds in [("dd bs=1, a system call", "ns", dd_call_ns, 5), ("tar of a large tree", "ms", tar_ms, 3),
                                         ("nginx under wrk, a request", "us", request_us, 3), ("a parallel build of KernelSight", "ms", build_ms, 3)]:
        costs = medians({tracer: lambda tracer=tracer: measure(tracer) for tracer in TRACERS}, rounds)
        bare = costs.pop("bare")
        print("  %s: %.1f %s bare" % (title, bare, unit))
        for tracer, cost in costs.items():
            print("    %-14s %+10.1f %s %+8.1f%%" % (tracer, cost - bare, unit, 100 * (cost / bare - 1)), flush=True)
    print("  ks-record lost %d events" % lost)


def bench_size():
    if not needs_root("The size of the tar run"):
        return
    shell("ks-record -o tar.ksb -- tar -cf tree.tar {0}; strace -f -y -o strace.log tar -cf tree.tar {0}; zstd -3 -qf strace.log".format(TREE))
    ours, theirs = os.path.getsize("tar.ksb"), os.path.getsize("strace.log.zst")
    print("  a bundle of %d bytes, %.2f of strace's log after zstd -3" % (ours, ours / theirs))


def bench_memory():
    if not needs_root("The recorder's peak memory"):
        return
    for calls in (1000000, 10000000, 100000000):
        summed = peak_mb("ks-record -o /dev/null -- dd if=/dev/zero of=/dev/null bs=1 count=%d" % (calls // 2))
        each = peak_mb("ks-record -o /dev/null -- %s/tests/workloads/storm 1 %d" % (BUILD, calls // 10))
        print("  %3d million reads and writes: %2.0f MB; a tenth as many calls that are an event each: %2.0f MB" % (calls / 1e6, summed, each), flush=True)


def bench_others():
    if not needs_root("What a recording adds to the host's other processes"):
        return

    def beside_recorder(measure):
        recorder = subprocess.Popen("exec ks-record -o /dev/null -- sh -c 'echo >&2; exec cat'", shell=True, env=ENVIRONMENT,
                                    stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        recorder.stderr.readline()
        cost = measure("bare")
        recorder.communicate()
        return cost

    for title, unit, measure in [("dd bs=1, a system call", "ns", dd_call_ns), ("tar of a large tree", "ms", tar_ms)]:
        costs = medians({"alone": lambda: measure("bare"), "beside": lambda: beside_recorder(measure)}, 7)
        print("  %s: %+.0f %s, %+.0f%%" % (title, costs["beside"] - costs["alone"], unit, 100 * (costs["beside"] / costs["alone"] - 1)))


def bench_run():
    if not needs_root("All collectors together"):
        return
    start = timed({"ks-run": "ks-run -o out.ksb -- true", "perf": "perf record -q -o perf.data -- true"}, 5)
    print("  ks-run -- true: %.0f ms, %.2f of perf record -- true" % (1000 * start["ks-run"], start["ks-run"] / start["perf"]), flush=True)
    make = "make -s -j%d -C %s BUILD=%s/objects" % (os.cpu_count(), ROOT, os.getcwd())
    builds = timed({"bare": "rm -rf objects; " + make, "ks-run": "rm -rf objects; ks-run -o out.ksb -- " + make}, 3)
    print("  a parallel build of KernelSight: %.1f s bare, %+.1f%% under ks-run" % (builds["bare"], 100 * (builds["ks-run"] / builds["bare"] - 1)))
