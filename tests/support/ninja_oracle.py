"""ninja_oracle.py generate|check SEED: makes a random build of sleeps, or compares the output of ks-report --wall-time
on standard input with .ninja_log. Each job is known by its length, which no other has."""
import random
import sys

JOBS = 14
# Jobs that end closer together than this many milliseconds could each be taken for the last.
TIE = 50

generator = random.Random(int(sys.argv[2]))
lengths = generator.sample(range(100, 500), JOBS)
needs = [generator.sample(range(job), min(job, generator.randint(0, 3))) for job in range(JOBS)]

if sys.argv[1] == "generate":
    print("rule job\n  command = sleep $length && touch $out")
    for job in range(JOBS):
        print(f"build job{job}: job", *(f"job{need}" for need in needs[job]), f"\n  length = 0.{lengths[job]}")
    sys.exit()

with open(".ninja_log") as log:
    rows = [line.split("\t") for line in log if not line.startswith("#")]
starts = {int(row[3][3:]): int(row[0]) for row in rows}
ends = {int(row[3][3:]): int(row[1]) for row in rows}

steps = [line.split() for line in sys.stdin.read().split("Critical path")[1].splitlines()[1:]]
path = [lengths.index(int(step[4][2:])) for step in steps if step[3] == "sleep"]

assert max(ends.values()) - ends[path[-1]] <= TIE, (path, ends)
for earlier, later in zip(path, path[1:]):
    released = max(ends[need] for need in needs[later])
    assert released - TIE <= ends[earlier] <= starts[later] + TIE, (path, earlier, later, ends)
assert not needs[path[0]], path
print("exact" if all(earlier in needs[later] for earlier, later in zip(path, path[1:])) else "a tie", path)
