"""lint.py FILE...: refuses the forms of shell that look like assertions in a bats test and cannot fail.

bats fails a test through `set -e`, which ignores a negated command and every command of an && list but the last.
Those forms mean something only where the status is used: as a condition, before || or |, or as the last command of a
function, a subshell or a substitution. shfmt does the parsing.
"""
import json
import subprocess
import sys
from typing import Any, Iterator

Node = dict[str, Any]
Offence = tuple[int, str]

# shfmt numbers its operators, and the numbers change between its versions.
OPERATORS = {"and": "a && b", "or": "a || b"}
JUMPS = {"return", "break", "continue", "exit", "skip"}

AND_LIST = "only the last command of an && list can fail the test; write one command a line"
NEGATION = "a negated command never fails the test; use run -1, or the status that you expect"
BARE_RUN = "run discards the status; name it, as in run -0, or check $status"
ANY_FAILURE = "run ! accepts a crash; name the status, as in run -2, or check $status"


def parse(source: bytes) -> Node:
    return json.loads(subprocess.run(["shfmt", "-ln", "bats", "--to-json"], input=source, stdout=subprocess.PIPE, check=True).stdout)


def descendants(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from descendants(child)


def literal(word: Node) -> str:
    """A word without its quotes, and with a 0 for each expansion."""
    if "Parts" in word:
        return "".join(literal(part) for part in word["Parts"])
    return word.get("Value", "0")


def words(statement: Node) -> list[str]:
    command = statement.get("Cmd", {})
    if command.get("Type") != "CallExpr":
        return []
    return [literal(word) for word in command.get("Args", [])]


def jumps(statement: Node) -> bool:
    """Whether it ends by leaving, which makes the commands before its && a condition."""
    command = statement.get("Cmd", {})
    if command.get("Type") == "Block":
        return jumps(command["Stmts"][-1])
    return next(iter(words(statement)), "") in JUMPS


class Linter:
    def __init__(self) -> None:
        self.operators = {parse(text.encode())["Stmts"][0]["Cmd"]["Op"]: name for name, text in OPERATORS.items()}

    def statements(self, statements: list[Node], used: bool) -> Iterator[Offence]:
        """`used` says whether something looks at the status of the last one."""
        for statement in statements:
            yield from self.statement(statement, used and statement is statements[-1])

    def statement(self, statement: Node, used: bool) -> Iterator[Offence]:
        command = statement.get("Cmd", {})
        line = statement["Pos"]["Line"]
        used = used or statement.get("Background", False)
        if statement.get("Negated") and not used:
            yield line, NEGATION
        yield from self.nested(statement.get("Redirs"), used)

        if command.get("Type") != "BinaryCmd":
            yield from self.nested(command, used)
            return
        operator = self.operators.get(command["Op"])
        if operator == "and" and not used and not jumps(command["Y"]):
            yield line, AND_LIST
        yield from self.statement(command["X"], True)
        yield from self.statement(command["Y"], used)

    def nested(self, node: Any, used: bool) -> Iterator[Offence]:
        """Finds the statements inside a compound command or a word."""
        if isinstance(node, list):
            for child in node:
                yield from self.nested(child, used)
        if not isinstance(node, dict):
            return

        kind = node.get("Type")
        if kind in ("FuncDecl", "TestDecl"):
            yield from self.statement(node["Body"], kind == "FuncDecl")
            yield from unread_statuses(node["Body"])
            return
        for key, child in node.items():
            if key == "Cond" and isinstance(child, list):
                yield from self.statements(child, True)
            elif key == "Do":
                yield from self.statements(child, False)
            elif key in ("Stmts", "Then"):
                yield from self.statements(child, used or kind in ("Subshell", "CmdSubst", "ProcSubst"))
            else:
                yield from self.nested(child, used)


def unread_statuses(body: Node) -> Iterator[Offence]:
    """Each `run` that names no status, unless $status is read before the next `run`."""
    pending = None
    for node in descendants(body):
        if node.get("Param", {}).get("Value") == "status":
            pending = None
        if words(node)[:1] != ["run"]:
            continue
        if pending:
            yield pending
        options = [word for word in words(node)[1:3] if word.startswith("-") or word == "!"]
        pending = node["Pos"]["Line"], ANY_FAILURE if "!" in options else BARE_RUN
        if any(option[1:].isdigit() for option in options):
            pending = None
    if pending:
        yield pending


def main() -> int:
    linter = Linter()
    status = 0
    for path in sys.argv[1:]:
        with open(path, "rb") as file:
            tree = parse(file.read())
        for line, message in sorted(set(linter.statements(tree.get("Stmts", []), False))):
            print(f"{path}:{line}: {message}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
