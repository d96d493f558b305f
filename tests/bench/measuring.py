"""What the benchmarks share: running a command, and timing several in turn."""
import os
import statistics
import subprocess
import sys
import time

BUILD = os.environ["BUILD"]
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
ENVIRONMENT = {"PATH": BUILD + "/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}


def shell(command, allowed=(0,)):
    result = subprocess.run(command, shell=True, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode not in allowed:
        sys.exit("%s: status %d\n%s%s" % (command, result.returncode, result.stdout[-2000:], result.stderr[-2000:]))
    return result


def wall(command, allowed=(0,)):
    start = time.monotonic()
    shell(command, allowed)
    return time.monotonic() - start


def peak_mb(command, allowed=(0,)):
    shell("/usr/bin/time -q -f %M -o peak " + command, allowed)
    return int(open("peak").read()) / 1024


def medians(measures, rounds):
    """Interleaved, so that a slow spell of the machine falls on all alike."""
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in measures}


def timed(commands, rounds, allowed=(0,)):
    return medians({name: lambda command=command: wall(command, allowed) for name, command in commands.items()}, rounds)


def needs_root(title):
    print("\n" + title + ("" if os.getuid() == 0 else ": skipped, it needs root"), flush=True)
    return os.getuid() == 0
