"""Compares a recording with `strace -ff -y` logs of the same command, for the files below one directory.

against_strace.py DIRECTORY EVENTS.json LOG...
"""
import collections
import json
import re
import sys

directory = sys.argv[1]
READS = {"read", "readv", "pread64", "preadv", "preadv2"}
WRITES = {"write", "writev", "pwrite64", "pwritev", "pwritev2"}
COPIES = {"sendfile": (1, 0), "copy_file_range": (0, 1), "splice": (0, 1)}


def normal(path):
    """The two runs choose different temporary names."""
    path = re.sub(r"(/\.[^/]+\.|/sed|/tmp_[a-z]+_|/cc|/t(?=\w{6}$))\w{6}", r"\1XXXXXX", path)
    return re.sub(r"\.tmp-\d+-", ".tmp-N-", path)


def add(totals, what, path, amount):
    if path.startswith(directory + "/") and amount:
        totals[what, normal(path)] += amount


ours, theirs = collections.Counter(), collections.Counter()
for event in map(json.loads, open(sys.argv[2])):
    if event["type"] == "open" and "errno" not in event and not event.get("inherited"):
        add(ours, "opens", event["path"], 1)
    elif event["type"] in ("read", "write"):
        add(ours, event["type"], event["path"], event["bytes"])

for log in sys.argv[3:]:
    for line in open(log, errors="replace"):
        match = re.match(r"(\w+)\((.*)\) += (\d+)(?:<(.*)>)?$", line)
        if not match:
            continue
        name, arguments, result, opened = match.groups()
        paths = re.findall(r"\d+<(.*?)>", arguments)
        if name in ("open", "openat", "creat", "openat2"):
            add(theirs, "opens", opened, 1)
        elif name in READS | WRITES:
            add(theirs, "read" if name in READS else "write", paths[0], int(result))
        elif name in COPIES:
            add(theirs, "read", paths[COPIES[name][0]], int(result))
            add(theirs, "write", paths[COPIES[name][1]], int(result))

differences = [(key, ours[key], theirs[key]) for key in sorted(ours | theirs) if ours[key] != theirs[key]]
for difference in differences:
    print("%s: we %d, strace %d" % difference)
assert any(what == "write" for what, _ in theirs), "strace saw no writes"
sys.exit(bool(differences))
