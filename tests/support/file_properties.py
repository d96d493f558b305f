"""file_properties.py BACKEND FIRST_SEED ROUNDS: holds the claims about files to random sequences of operations.

Each sequence gets a directory with files, hard links and symbolic links. It is performed twice. The first time
nothing is recorded, and this script keeps its own record, not by modelling the operations but by asking the kernel:
after each one it lists the tree with lstat, and it holds every inode open so that no number is reused. Then the
directory is made again, and a recorded process repeats the operations at full speed from several threads. The
verdicts must agree with the record. UNKNOWN is never wrong, but it must stay rare.

Loading the recorder costs more than a sequence does, so one run records a batch of sequences, each in its own
directory with its own claims. Several are under way at once, and share the threads and the descriptors.
"""
import ctypes
import json
import os
import random
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

BATCH = int(os.environ.get("PROPERTY_BATCH", 25))
LANES = THREADS = 3
DIRECTORIES = ["g", "o", "g/d", "o/d", "o/e", "t"]
NAMES = ["a", "b", "c"]
GLOBS = ["g/**", "o/**", "t/**", "g/d/**", "o/d/**", "g/a", "o/a", "o/b", "g/d/a", "g/*", "o/*/a", "**/c"]


def listing(top):
    """Every name below top, with its lstat."""
    found = {}
    for entry in os.scandir(top):
        found[entry.path] = entry.stat(follow_symlinks=False)
        if entry.is_dir(follow_symlinks=False):
            found.update(listing(entry.path))
    return found


def random_path(rng):
    return f"{rng.choice(DIRECTORIES + ['g', 'o'])}/{rng.choice(NAMES)}"


def make_tree(seed):
    """Returns whether there are hard links."""
    rng = random.Random(f"tree {seed}")
    top, files, linked = str(seed), [], False
    for directory in ["g/d", "o/d"]:
        os.makedirs(f"{top}/{directory}")
    for _ in range(rng.randint(3, 9)):
        path, kind = f"{top}/{random_path(rng)}", rng.random()
        if os.path.lexists(path) or not os.path.isdir(os.path.dirname(path)):
            continue
        if kind < 0.15 and files:
            os.link(rng.choice(files), path)
            linked = True
        elif kind < 0.25 and files:
            os.symlink(os.path.abspath(rng.choice(files)), path)
        else:
            with open(path, "w") as file:
                file.write("old\n")
            files.append(path)
    return linked


def exchange(a, b):
    if ctypes.CDLL(None).renameat2(-100, a.encode(), -100, b.encode(), 2):
        raise OSError()


CALLS = {
    "open": lambda path, flags: os.open(path, flags, 0o644), "write": lambda fd: os.write(fd, b"new\n"),
    "ftruncate": lambda fd: os.ftruncate(fd, 2), "close": os.close, "truncate": lambda path: os.truncate(path, 1),
    "chmod": lambda path: os.chmod(path, 0o750), "rename": os.rename, "exchange": exchange,
    "link": lambda a, b: os.link(a, b, follow_symlinks=False), "symlink": os.symlink, "unlink": os.unlink,
    "mkdir": os.mkdir, "rmdir": os.rmdir,
}


def perform(kind, *arguments):
    """The result, or None for a failure."""
    try:
        return CALLS[kind](*arguments) or 0
    except OSError:
        return None


class Sequence:
    """The random operations, and the record of what the kernel says that they did."""

    def __init__(self, seed):
        self.rng, self.top = random.Random(f"operations {seed}"), os.path.abspath(str(seed))
        self.first = self.now = listing(self.top)
        self.targets = {path: os.path.realpath(path) for path, status in self.first.items() if stat.S_ISLNK(status.st_mode)}
        self.pins, self.open_files, self.script = {}, [], []
        # If such a name is gone before the recorder can see whether it was a link, the whole batch is UNKNOWN.
        self.truncates_old_names = seed % 10 == 0
        self.links_ever = set(self.targets)
        self.changed, self.asked, self.read = set(), set(), set()
        self.modified, self.written, self.read_inodes = set(), set(), set()
        self.pin()

    def pin(self):
        for path, status in self.now.items():
            if status.st_ino not in self.pins:
                self.pins[status.st_ino] = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    def names(self, inode):
        return {path for path, status in self.now.items() if status.st_ino == inode}

    def modify(self, inode, asked, content):
        self.changed |= self.names(inode)
        self.asked.add(asked)
        self.modified.add(inode)
        if content:
            self.written.add(inode)

    def path(self):
        rng = self.rng
        if self.now and rng.random() < 0.6:
            path = rng.choice(sorted(self.now))
            return f"{path}/{rng.choice(NAMES)}" if os.path.islink(path) and os.path.isdir(path) else path
        return f"{self.top}/{random_path(rng)}"

    def directory(self):
        return f"{self.top}/{self.rng.choice(DIRECTORIES)}"

    def choose(self):
        rng = self.rng
        kind = rng.choices(
            ["open", "write", "ftruncate", "close", "truncate", "chmod", "rename", "move", "exchange", "link", "symlink", "unlink", "mkdir", "rmdir"],
            [8, 6, 1, 1, 1, 1, 3, 1, 1, 2, 1, 2, 1, 0.5])[0]
        if kind == "open":
            flags = rng.choice([os.O_RDONLY, os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND | os.O_CREAT,
                                os.O_WRONLY | os.O_CREAT | os.O_TRUNC, os.O_WRONLY | os.O_CREAT | os.O_EXCL])
            path = self.path()
            return None if os.path.isdir(path) or (os.path.islink(path) and not os.path.exists(path)) else ["open", path, flags]
        if kind in ("write", "ftruncate", "close"):
            return [kind, rng.choice(self.open_files)[0]] if self.open_files else None
        if kind == "move":
            return ["rename", self.directory(), self.directory()]
        if kind in ("rename", "exchange", "link"):
            return [kind, self.path(), self.path()]
        if kind == "symlink":
            target = rng.choice([self.path(), self.path(), self.directory()])
            return [kind, target, self.path()] if os.path.exists(target) and not os.path.islink(target) else None
        if kind == "truncate" and not self.truncates_old_names:
            made = [path for path, status in self.now.items() if stat.S_ISREG(status.st_mode) and status.st_nlink == 1
                    and all(old.st_ino != status.st_ino for old in self.first.values())]
            return [kind, rng.choice(sorted(made))] if made else None
        if kind == "chmod":  # ks(7) says why not through a link
            path = self.path()
            return None if os.path.islink(path) else [kind, path]
        return [kind, self.directory() if kind in ("mkdir", "rmdir") else self.path()]

    def step(self):
        operation = self.choose()
        if not operation:
            return
        kind, before = operation[0], self.now
        existed = kind == "open" and os.path.exists(operation[1])
        result = perform(*operation)
        self.script.append([self.rng.randrange(THREADS), result, *operation])
        if result is None:
            return
        self.now = listing(self.top)
        self.pin()
        self.links_ever |= {path for path, status in self.now.items() if stat.S_ISLNK(status.st_mode)}
        inode_at = lambda tree, path: tree[path].st_ino if path in tree else None
        self.changed |= {path for path in {*before, *self.now} if inode_at(before, path) != inode_at(self.now, path)}
        # A name moves with its directory, even if another hard link of its file takes its place.
        moved = tuple(path + "/" for path in before if inode_at(before, path) != inode_at(self.now, path))
        self.changed |= {path for path in before if path.startswith(moved)}

        if kind == "open":
            path, flags = operation[1:]
            inode = os.stat(path).st_ino
            self.open_files.append((result, inode, path))
            if not existed or flags & os.O_TRUNC:
                self.modify(inode, path, True)
            if flags & os.O_ACCMODE != os.O_WRONLY:
                self.read |= self.names(inode) | {path}
                self.read_inodes.add(inode)
        elif kind in ("write", "ftruncate"):
            _, inode, path = next(file for file in self.open_files if file[0] == operation[1])
            self.modify(inode, path, True)
        elif kind == "close":
            self.open_files = [file for file in self.open_files if file[0] != operation[1]]
        elif kind in ("truncate", "chmod"):
            self.modify(os.stat(operation[1]).st_ino, operation[1], kind == "truncate")
        elif before.keys() != self.now.keys() or any(before[path].st_ino != self.now[path].st_ino for path in before):
            self.asked |= set(operation[2:] if kind in ("link", "symlink") else operation[1:])

    def run(self):
        for _ in range(self.rng.choice([3, 6, 12, 30])):
            self.step()
        for fd, _, _ in self.open_files:
            self.script.append([0, perform("close", fd), "close", fd])
        for fd in self.pins.values():
            os.close(fd)

    def matches(self, glob, path):
        parts, pattern = os.path.relpath(path, self.top).split("/"), glob.split("/")
        if pattern[0] == "**":
            return parts[-1] == pattern[1]
        if pattern[-1] == "**" or "*" not in pattern:
            pattern = [part for part in pattern if part != "**"]
            parts = parts[:len(pattern)]
        return len(parts) == len(pattern) and all(wanted in ("*", part) for wanted, part in zip(pattern, parts))

    def truth(self, kind, glob):
        """Whether the claim holds, or None where ks-claims(5) leaves it open."""
        named = lambda path: self.matches(glob, path)
        # A link at the very root of a glob is followed, as a shell would, and what it leads to can change.
        root = f"{self.top}/{glob}"
        if any((root + "/").startswith(link + "/") for link in self.links_ever):
            return None
        covered = lambda path: named(path) or any(named(link) and target == path for link, target in self.targets.items())
        if kind == "untouched":
            return not any(map(covered, self.changed)) and not any(map(named, self.asked))
        if kind == "never-reads":
            originals = {path for path, status in self.first.items() if status.st_ino in self.read_inodes}
            return not any(map(covered, self.read | originals))
        if kind == "wrote":
            return any(covered(path) and status.st_ino in self.written for path, status in self.now.items())
        changed = self.changed
        if kind == "changes-only":
            same = lambda path: (path in self.first) == (path in self.now) and (path not in self.now or (
                self.first[path].st_ino == self.now[path].st_ino and self.now[path].st_ino not in self.modified))
            changed = {path for path in changed if not same(path)}
        outside = {path for path in changed if not named(path)}
        # Making a directory above an allowed one is allowed too.
        if any(root.startswith(path + "/") for path in outside):
            return None
        return not outside


def work():
    """The recorded process. Each line of a script has the thread that is to perform it, and the first result."""
    threads = [ThreadPoolExecutor(1) for _ in range(THREADS)]

    def repeat(script):
        fds = {}
        for thread, first_result, kind, operand, *rest in script:
            result = threads[thread].submit(perform, kind, fds.get(operand, operand), *rest).result()
            assert (result is None) == (first_result is None), (kind, operand, rest)
            if kind == "open":
                fds[first_result] = result

    with open("scripts") as file, ThreadPoolExecutor(LANES) as lanes:
        list(lanes.map(repeat, json.load(file)))


def run_batch(backend, seeds):
    """Returns (seed, claim, truth, verdict, log) for each claim."""
    claims, options, sequences = [], [], {}
    for seed in seeds:
        make_tree(seed)
        sequences[seed] = Sequence(seed)
        sequences[seed].run()
        shutil.rmtree(str(seed))

        rng = random.Random(f"claims {seed}")
        # A hard link from before the run is known only if its names are in the evidence.
        if make_tree(seed) or rng.random() < 0.3:
            options += ["--hash", str(seed)]
        for kind in ["untouched", "untouched", "never-reads", "never-reads", "wrote", "wrote", "writes-only", "changes-only"]:
            glob = rng.choice(GLOBS)
            others = [f"{other}/**" for other in seeds if other != seed and kind.endswith("only")]
            claims.append((seed, kind, glob, " ".join([kind, f"{seed}/{glob}", *others])))
    with open("claims", "w") as file:
        file.writelines(claim[3] + "\n" for claim in claims)

    with open("scripts", "w") as file:
        json.dump([sequence.script for sequence in sequences.values()], file)
    run = subprocess.run(["ks-run", "--backend", backend, "--no-pcap", "--no-profile", "--format", "json", "--claims", "claims",
                          *options, "--", sys.executable, "-S", __file__, "work"], stdout=subprocess.PIPE, check=False)
    assert run.returncode in (0, 1, 3), "ks-run failed"

    verdicts = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(verdicts) == len(claims), verdicts[-1]
    results = [(seed, f"{kind} {glob}", sequences[seed].truth(kind, glob), verdict, sequences[seed])
               for (seed, kind, glob, _), verdict in zip(claims, verdicts)]
    for seed in seeds:
        shutil.rmtree(str(seed))
    return results


def main(backend, first, rounds):
    counts = dict.fromkeys(["pass", "fail", "unknown", "wrong"], 0)
    for start in range(first, first + rounds, BATCH):
        results = run_batch(backend, list(range(start, min(start + BATCH, first + rounds))))
        for seed, claim, truth, verdict, sequence in results:
            if truth is None:
                continue
            wrong = verdict["result"] == ("fail" if truth else "pass")
            counts["wrong" if wrong else verdict["result"]] += 1
            if wrong or (verdict["result"] == "unknown" and os.environ.get("PROPERTY_VERBOSE")):
                print(f"{'WRONG' if wrong else 'unknown'} seed {seed}: {claim}: {verdict['result']}: {verdict['reason']}")
            if wrong:
                tree = [f"{os.path.relpath(path, sequence.top)}:{os.path.relpath(sequence.targets[path], sequence.top) if path in sequence.targets else status.st_ino}"
                        for path, status in sorted(sequence.first.items()) if not stat.S_ISDIR(status.st_mode)]
                print("   ", *tree, "\n   ", "; ".join(" ".join(map(str, [*line[2:], "=", line[1]])) for line in sequence.script if line[1] is not None).replace(sequence.top + "/", ""))
    print(backend, rounds, "sequences:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    return counts["wrong"] or counts["unknown"] * 4 > sum(counts.values()) or not counts["pass"] or not counts["fail"]


if __name__ == "__main__":
    if sys.argv[1] == "work":
        work()
    else:
        sys.exit(1 if main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])) else 0)
