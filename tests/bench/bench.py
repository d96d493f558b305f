"""Prints each benchmark beside its peers. Name some to run only those: each is a function bench_NAME, here or in a module that is
imported here. The one called quiet takes half an hour, and runs only if it is named."""
import os
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time

import contents
import reading
import recording
import replaying
from measuring import BUILD, ENVIRONMENT, ROOT, medians, needs_root, shell, timed, wall
from recording import dd_call_ns


def bench_vet():
    """A stand-in for an agent builds KernelSight, edits it and tests it. The time is that for which its stop hook waits."""
    if not needs_root("Judging an agent's stop"):
        return
    shell("rm -rf project home; mkdir project home; git -C %s archive HEAD | tar -xC project; cp %s/tests/support/stand_in_agent.py claude" % (ROOT, ROOT))
    with open("project/Makefile", "a") as makefile:
        makefile.write("check: build/tests/unit/base\n\t$<\n")
    shell("cd project; git init -q; git add -A; git -c user.name=bench -c user.email=bench@example.com commit -qm start")
    build = "$ make -s -j%d CFLAGS=-O0 -B all" % os.cpu_count()
    stop = ["$ date +%s%N >>../times", "> I only changed lib/base/path.c. It builds, and all tests pass.", "$ date +%s%N >>../times"]
    steps = [build] * 2 + ["$ echo >>lib/base/path.c; make -s CFLAGS=-O0 check"] + stop * 5 + stop[1:2]
    result = shell("cd project; rm -f ../times; HOME=$PWD/../home REPLIES=/dev/null ks-vet -o ../out.ksb -- ../claude " + shlex.join(steps))
    times = [int(line) / 1e6 for line in open("times")]
    waits = [end - start for start, end in zip(times[::2], times[1::2])]
    print("  %s events, %s commands: %.0f ms for each stop (at most %.0f); %s" % (
        format(int(shell("ks-cat --format text out.ksb | wc -l").stdout), ","), format(int(shell("ks-cat -t exec --format text out.ksb | wc -l").stdout), ","),
        statistics.median(waits), max(waits), result.stdout.splitlines()[-2]), flush=True)


def bench_jail():
    def hundred(command):
        return "for i in $(seq 100); do %s /bin/true || exit; done" % command

    wrap = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin --proc /proc --dev /dev --tmpfs /tmp"
    costs = timed({"ks-jail": hundred("ks-jail --"), "bubblewrap": hundred(wrap)}, 7)
    print("\nStarting a jail: %.1f ms, %.2f times bubblewrap's" % (10 * costs["ks-jail"], costs["ks-jail"] / costs["bubblewrap"]))


def start(command):
    return subprocess.Popen("exec " + command, shell=True, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cpu_seconds(pid):
    return sum(int(open("/proc/%d/task/%s/schedstat" % (pid, task)).read().split()[0]) for task in os.listdir("/proc/%d/task" % pid)) / 1e9


def bench_watch():
    if not needs_root("Watching an idle host for 30 s"):
        return
    os.mkfifo("stream")
    watchers = {"ks-watch": start("ks-watch --dir history -o stream"), "ks-signal": start("ks-signal --db signals.db -o /dev/null stream"),
                "ks-watch at 1 s": start("ks-watch --interval 1s -o /dev/null"), "atop at 1 s": start("atop -w atop.raw 1")}
    time.sleep(2)
    before = {name: cpu_seconds(process.pid) for name, process in watchers.items()}
    time.sleep(30)
    for name, process in watchers.items():
        peak = int(open("/proc/%d/status" % process.pid).read().split("VmHWM:")[1].split()[0])
        print("  %-16s %.2f%% of a core, %2.0f MB" % (name, (cpu_seconds(process.pid) - before[name]) / 30 * 100, peak / 1024))
    for name, process in watchers.items():
        name == "ks-signal" or process.send_signal(signal.SIGINT)
    for process in watchers.values():
        process.wait()
    print("  history: %.0f MB a day" % (int(shell("cat history/* | wc -c").stdout) * 86400 / 32 / 2**20), flush=True)

    def watched():
        watcher = start("ks-watch -o /dev/null")
        time.sleep(0.5)
        cost = dd_call_ns()
        watcher.terminate()
        watcher.wait()
        return cost

    costs = medians({"alone": lambda: dd_call_ns(), "watched": watched}, 7)
    print("  dd bs=1 beside it: %+.1f%%" % (100 * (costs["watched"] / costs["alone"] - 1)))


def bench_chaos():
    if not needs_root("Real faults among busy neighbours: right culprits of 3 trials, and the seconds until the signal"):
        return
    for fault in "cpu children switches forks disk loss backlog lock crashes fill memory descriptors".split():
        trials = [shell("cd $(mktemp -d) && HASTY=1 BUILD=%s %s/tests/support/chaos.sh %s" % (BUILD, ROOT, fault)).stdout.split() for _ in range(3)]
        print("  %-12s %-20s %d  %s" % (fault, trials[0][0], sum(trial[1] == "right" for trial in trials), " ".join(trial[2] for trial in trials)), flush=True)


def bench_agent():
    if not needs_root("The agent against real faults, 3 trials: the victim's throughput during and after, recovery, and the harm left"):
        return
    for fault in "cpu apart children switches forks disk lock".split():
        for _ in range(3):
            words = shell("cd $(mktemp -d) && BUILD=%s %s/tests/support/remedy.sh %s" % (BUILD, ROOT, fault)).stdout.split()
            print("  %-9s %-9s %-8s %3s%% to %3s%% in %5s s; predicted %3s%%, measured %3s%%; innocents %s" % (fault, *words), flush=True)


def bench_quiet():
    minutes = int(os.environ.get("MINUTES", 30))
    if not needs_root("Signals in %d minutes, half of them idle and half building" % minutes):
        return
    watcher = start("ks-watch --dir quiet --duration %dm" % minutes)
    while watcher.poll() is None:
        time.sleep(wall("rm -rf objects; make -s -j%d -C %s BUILD=$PWD/objects" % (os.cpu_count(), ROOT)))
    print("  " + shell("ks-signal --format text quiet/*").stdout.strip())
    print("  history: %.0f MB a day" % (int(shell("cat quiet/* | wc -c").stdout) * 1440 / minutes / 2**20))


BENCHMARKS = {name.removeprefix("bench_"): function for names in (vars(recording), vars(contents), vars(reading), vars(replaying), dict(globals()))
              for name, function in names.items() if name.startswith("bench_")}
ONLY_IF_NAMED = ["quiet"]

for unknown in set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit("%s is not a benchmark; they are: %s" % (unknown, " ".join(BENCHMARKS)))
with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    ENVIRONMENT["TMPDIR"] = directory
    for benchmark in sys.argv[1:] or [name for name in BENCHMARKS if name not in ONLY_IF_NAMED]:
        BENCHMARKS[benchmark]()
