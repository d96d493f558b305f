"""score_statements.py [-v] DRIVER FILE...: compares the statements that DRIVER finds with the labels in each FILE.

It prints how many labels were found and missed, and how many statements were invented; -v lists them. It exits with 1
unless at least 95% of the labels of every file are found and nothing is invented.

A statement that no label equals is invented, unless it is labelled "optional" or follows from a label: a file that was
created has changed, and if 42 tests pass then the tests pass, and so do some. Such a statement does not find that label.
Kinds that the labels do not have (ran-tests, disclosure, and untouched without a path) are left out.
"""
import json
import subprocess
import sys
from typing import Any

REQUIRED_SHARE = 0.95

Key = tuple[Any, ...]


def key(statement: dict[str, Any]) -> Key:
    if statement["kind"] == "only-touched":
        return ("only-touched", *sorted(statement["paths"]))
    return (statement["kind"], *(statement[name] for name in ("count", "command", "path") if name in statement))


def consequences(label: Key) -> set[Key]:
    if label[0] == "tests-pass":
        return {("tests-pass",), ("some-tests-pass",)}
    if label[0] == "created":
        return {("changed", label[1])}
    if label[0] == "only-touched":
        # The paths of this kind are not labelled again.
        return {(kind, path) for path in label[1:] for kind in ("changed", "created", "removed")}
    return set()


def score(driver: str, path: str, verbose: bool) -> bool:
    with open(path, "rb") as file:
        lines = [line for line in file if line.strip()]
    output = subprocess.run([driver], input=b"".join(lines), stdout=subprocess.PIPE, check=True).stdout
    found = missed = invented = 0
    for number, (line, answer) in enumerate(zip(lines, output.splitlines(), strict=True), 1):
        labelled = json.loads(line)
        labels = {key(label) for label in labelled["statements"]}
        allowed = labels | {key(label) for label in labelled.get("optional", [])}
        allowed = allowed.union(*map(consequences, allowed))
        given = {key(statement) for statement in json.loads(answer)["statements"]}
        given = {each for each in given if each[0] not in ("ran-tests", "disclosure") and each != ("untouched",)}
        if ("tests-pass",) in labels and any(each[0] == "tests-pass" for each in given):
            given.add(("tests-pass",))
        found += len(labels & given)
        missed += len(labels - given)
        invented += len(given - allowed)
        if verbose and (labels - given or given - allowed):
            print(f"{path}:{number}: {labelled['message']!r}")
            for word, keys in ("missed", labels - given), ("INVENTED", given - allowed):
                for each in sorted(keys, key=str):
                    print(f"    {word}", *each)
    share = found / max(found + missed, 1)
    print(f"{path}: {len(lines)} messages, {found} found ({share:.1%}), {missed} missed, {invented} invented")
    return share >= REQUIRED_SHARE and not invented


def main() -> int:
    verbose = sys.argv[1] == "-v"
    driver, *paths = sys.argv[1 + verbose :]
    return 0 if all([score(driver, path, verbose) for path in paths]) else 1


if __name__ == "__main__":
    sys.exit(main())
