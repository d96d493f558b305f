"""What recording costs. To compare another tracer, add a line to TRACERS.

TRACERS="ks-run,perf record" in the environment chooses some of them, and LONGER=3 measures three times as long."""
import glob
import os
import socket
import statistics
import subprocess
import time
import typing

from measuring import BUILD, ENVIRONMENT, FEWEST_ROUNDS, ROOT, medians, needs_root, paired_ratio, peak_mb, rounds_for, shell, wall

EVERYDAY = ("build", "imports", "find")
STRESSING = ("nginx", "tar", "dd")
# perf and bpftrace find their tracepoints in tracefs, which is mounted for them alone.
TRACEFS = "unshare -m sh -c 'mount -n -t tracefs none /sys/kernel/tracing; exec \"$@\"' - "
EVIDENCE = "evidence.ks"
TREE = "-C /usr include share/doc lib/python3"
BUILT_FILES = 12
IMPORTS = "argparse, asyncio, decimal, email.parser, http.server, json, logging, multiprocessing, sqlite3, ssl, unittest, xml.dom.minidom"


class Tracer(typing.NamedTuple):
    command: str  # %s stands for the workload
    workloads: tuple = EVERYDAY + STRESSING
    period: int = 1  # a slow tracer takes part only in every so many rounds
    needs_root: bool = True
    dd_calls: int = 1000000


TRACERS = {
    "bare": Tracer("%s", workloads=EVERYDAY + STRESSING + ("python",), needs_root=False),
    "ks-run": Tracer("ks-run --backend bpf -o " + EVIDENCE + "b -- %s", workloads=EVERYDAY + STRESSING + ("python",)),
    "ks-profile": Tracer("ks-profile -o " + EVIDENCE + "e -- %s", workloads=("python",), needs_root=False),
    "ks-record": Tracer("ks-record --backend bpf -o " + EVIDENCE + "e -- %s"),
    "ks-run ptrace --lean": Tracer("ks-run --backend ptrace --lean -o " + EVIDENCE + "b -- %s", workloads=EVERYDAY, needs_root=False),
    "ks-run ptrace": Tracer("ks-run --backend ptrace -o " + EVIDENCE + "b -- %s", workloads=EVERYDAY, period=2, needs_root=False),
    "ks-run ptrace --lookups": Tracer("ks-run --backend ptrace --lookups -o " + EVIDENCE + "b -- %s", workloads=EVERYDAY, period=4, needs_root=False),
    "ks-run strace": Tracer("ks-run --backend strace -o " + EVIDENCE + "b -- %s", workloads=EVERYDAY, period=8, needs_root=False),
    "empty hook": Tracer("{0}/tests/bench/floor {0}/tests/bench/floor.bpf.o %s".format(BUILD), workloads=("find",) + STRESSING, period=2),
    "perf record": Tracer(TRACEFS + "perf record -q -e 'raw_syscalls:*' -o perf.data -- %s", period=2),
    "bpftrace": Tracer(TRACEFS + "bpftrace -q -o bpftrace.log " + ROOT + "/tests/bench/same-events.bt -c '%s'", period=8, dd_calls=400000),
    "perf trace": Tracer(TRACEFS + "perf trace -o trace.log -- %s", period=8, dd_calls=200000),
    "strace -f -y": Tracer("strace -f -y -o strace.log %s", period=16, needs_root=False, dd_calls=20000),
}


class Cost(typing.NamedTuple):
    own: float  # by the workload's own clock, which leaves out the tracer's start and end
    whole: float = None  # the seconds of the whole command, if its work is the same under every tracer
    lost: int = 0  # events


def lost_events():
    """Of the recording that has just been made, if it was one of ours."""
    lines = [line for path in glob.glob(EVIDENCE + "?") for line in shell("ks-cat -t lost --format text " + path).stdout.splitlines()]
    return sum(int(line.split()[3]) for line in lines if " lost " in line)


def clear_outputs(*names):
    """Writing back what the last tracer left must not slow the next."""
    shell("rm -rf %s? perf.data* *.log %s; sync -f ." % (EVIDENCE, " ".join(names)))


def run_workload(tracer, command, leaves=""):
    with open("workload", "w") as script:
        script.write("start=$EPOCHREALTIME; %s && echo $start $EPOCHREALTIME >took" % command)
    clear_outputs("took", leaves)
    whole = wall(tracer.command % "/bin/bash workload")
    start, end = map(float, open("took").read().split())
    return Cost(end - start, whole, lost_events())


def build(tracer):
    sources = sorted(glob.glob(ROOT + "/lib/base/*.c"))[:BUILT_FILES]
    objects = " ".join(os.path.basename(source)[:-1] + "o" for source in sources)
    make = "make -s -j2 -f /dev/null VPATH={0}/lib/base CFLAGS='-O2 -g -D_GNU_SOURCE -I{0}/lib' ".format(ROOT)
    return run_workload(tracer, make + objects, leaves=objects)


def imports(tracer):
    return run_workload(tracer, " && ".join(["/usr/bin/python3 -c 'import %s'" % IMPORTS] * 3))


def python(tracer):
    code = "import ast, difflib, inspect; tree = ast.parse(inspect.getsource(difflib)); [ast.unparse(tree) for _ in range(60)]"
    return run_workload(tracer, "/usr/bin/python3 -c '%s'" % code)


def find(tracer):
    return run_workload(tracer, "find /usr -name no-such-name")


def tar(tracer):
    return run_workload(tracer, "tar -cf tree.tar " + TREE, leaves="tree.tar")


def dd(tracer):
    cost = run_workload(tracer, "dd if=/dev/zero of=/dev/null bs=1 count=%d" % (tracer.dd_calls // 2))
    return Cost(cost.own / tracer.dd_calls, lost=cost.lost)


def nginx(tracer):
    """nginx is traced, and wrk is not."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with open("nginx.conf", "w") as settings:
        settings.write("daemon off; master_process off; pid nginx.pid; events {} http { access_log access.log; keepalive_requests 1000000;"
                       "server { listen 127.0.0.1:%d; root .; } }" % port)
    shell("head -c 1K /dev/zero >page")
    clear_outputs("nginx.pid")
    server = subprocess.Popen(tracer.command % ("/usr/sbin/nginx -p %s -e stderr -c nginx.conf" % os.getcwd()), shell=True, env=ENVIRONMENT,
                              stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not os.path.exists("nginx.pid") and server.poll() is None:
        time.sleep(0.02)
    try:
        report = shell("wrk -t 1 -c 16 -d 1s http://127.0.0.1:%d/page" % port).stdout
    finally:
        shell("kill -QUIT $(cat nginx.pid)")
        server.wait()
    return Cost(1 / float(report.split("Requests/sec:")[1].split()[0]), lost=lost_events())


def show_seconds(seconds):
    return next("%.4g %s" % (seconds / size, unit) for size, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")] if seconds >= size)


def show_ratio(ratio):
    return "%6.3f (%.3f to %.3f)" % ratio[:3] if ratio.count >= FEWEST_ROUNDS else "%6.3f" % ratio.median


def choose_tracers(workload):
    wanted = os.environ.get("TRACERS", ",".join(TRACERS)).split(",") + ["bare"]
    return {name: tracer for name, tracer in TRACERS.items()
            if name in wanted and workload.__name__ in tracer.workloads and (os.getuid() == 0 or not tracer.needs_root)}


def compare(title, workload, seconds):
    """Prints a row for each tracer: the median of its ratios to the bare command, and with enough rounds a 95% confidence interval."""
    print("\n" + title + ("" if os.getuid() == 0 else " (most tracers are skipped, they need root)"), flush=True)
    tracers = choose_tracers(workload)
    workload(TRACERS["bare"])  # This fills the page cache.
    rounds = rounds_for(seconds, {name: lambda tracer=tracer: workload(tracer) for name, tracer in tracers.items()},
                        {name: tracer.period for name, tracer in tracers.items()})

    width = max(map(len, tracers))
    row = "  %%-%ds %%6s %%10s  %%-27s %%-27s %%s" % width
    print((row % ("", "rounds", "time", "times bare", "with start and end" if rounds[0]["bare"].whole else "", "")).rstrip())
    for name in tracers:
        costs = [results[name] for results in rounds if name in results]
        own = show_ratio(paired_ratio(rounds, name, "bare", lambda cost: cost.own)) if name != "bare" else ""
        whole = show_ratio(paired_ratio(rounds, name, "bare", lambda cost: cost.whole)) if own and costs[0].whole else ""
        lost = "%d events lost" % sum(cost.lost for cost in costs) if EVIDENCE in tracers[name].command else ""
        print((row % (name, len(costs), show_seconds(statistics.median(cost.own for cost in costs)), own, whole, lost)).rstrip(), flush=True)


def bench_run():
    if not needs_root("Starting and ending all collectors"):
        return
    commands = {"ks-run": "ks-run -o out.ksb -- true", "ks-record": "ks-record -o out.kse -- true", "perf record": "perf record -q -o perf.data -- true"}
    rounds = rounds_for(15, {name: lambda command=command: wall(command) for name, command in commands.items()}, {})
    for name in commands:
        ratio = show_ratio(paired_ratio(rounds, name, "perf record")) + " times perf record's" if name != "perf record" else "%d rounds" % len(rounds)
        print("  %-20s %9s  %s" % (name + " -- true", show_seconds(statistics.median(results[name] for results in rounds)), ratio), flush=True)


def bench_build():
    compare("Compiling %d files with make -j2" % BUILT_FILES, build, 100)


def bench_imports():
    compare("Python importing a dozen modules, three times", imports, 45)


def bench_python():
    compare("Python printing a syntax tree, 60 times", python, 45)


def bench_find():
    compare("find over /usr", find, 60)


def bench_nginx():
    compare("A request to nginx under wrk", nginx, 70)


def bench_tar():
    compare("tar of a large tree", tar, 30)


def bench_dd():
    compare("A system call of dd bs=1", dd, 20)


def dd_call_ns():
    return 1e9 * dd(TRACERS["bare"]).own


def tar_ms():
    return 1000 * tar(TRACERS["bare"]).own


def bench_size():
    if not needs_root("The size of the tar run"):
        return
    shell("ks-record -o tar.ksb -- tar -cf tree.tar {0}; strace -f -y -o strace.log tar -cf tree.tar {0}; zstd -3 -qf strace.log".format(TREE))
    ours, theirs = os.path.getsize("tar.ksb"), os.path.getsize("strace.log.zst")
    print("  a bundle of %d bytes, %.2f of strace's log after zstd -3" % (ours, ours / theirs))


def bench_memory():
    if not needs_root("The recorder's peak memory"):
        return
    for calls in (1000000, 100000000):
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
        cost = measure()
        recorder.communicate()
        return cost

    for title, unit, measure in [("dd bs=1, a system call", "ns", dd_call_ns), ("tar of a large tree", "ms", tar_ms)]:
        costs = medians({"alone": lambda: measure(), "beside": lambda: beside_recorder(measure)}, 7)
        print("  %s: %+.0f %s, %+.0f%%" % (title, costs["beside"] - costs["alone"], unit, 100 * (costs["beside"] / costs["alone"] - 1)))
