"""What the benchmarks share: running a command, and timing several in turn."""
import math
import os
import random
import statistics
import subprocess
import sys
import time
import typing

BUILD = os.environ["BUILD"]
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
ENVIRONMENT = {"PATH": BUILD + "/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
CONFIDENCE = 0.95
FEWEST_ROUNDS = 6  # With fewer, no interval has that confidence.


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


class Estimate(typing.NamedTuple):
    """A median, and the interval that holds the true median with 95% confidence. With under six samples that is only their range."""
    median: float
    low: float
    high: float
    count: int


def estimate(samples):
    """Assumes nothing about the distribution: each sample is below the true median as often as a fair coin shows heads."""
    ordered, count = sorted(samples), len(samples)
    left_out = 0
    while sum(math.comb(count, below) for below in range(left_out + 2)) <= 2**count * (1 - CONFIDENCE) / 2:
        left_out += 1
    return Estimate(statistics.median(ordered), ordered[left_out], ordered[-1 - left_out], count)


def rounds_for(seconds, measures, periods):
    """Takes the measures in turn for about that long, and returns a dictionary of results for each round. A measure with a period
    of N takes part in every Nth round. The order is shuffled, so that none always follows the same other. LONGER multiplies the time."""
    deadline = time.monotonic() + seconds * float(os.environ.get("LONGER", 1))
    rounds = []
    while len(rounds) < FEWEST_ROUNDS or time.monotonic() < deadline:
        names = [name for name in measures if len(rounds) % periods.get(name, 1) == 0]
        random.shuffle(names)
        rounds.append({name: measures[name]() for name in names})
    return rounds


def paired_ratio(rounds, name, base, value=lambda result: result):
    """Each result is divided by that of `base` in the same round, which cancels the machine's slow spells."""
    return estimate([value(results[name]) / value(results[base]) for results in rounds if name in results and base in results])
