"""Keeps pure-Python parts of the standard library busy, with their many short calls, once it is continued."""
import ast
import difflib
import fractions
import inspect
import os
import pprint
import signal

SOURCE = inspect.getsource(difflib)
TREE = ast.parse(SOURCE)

os.kill(os.getpid(), signal.SIGSTOP)
while True:
    difflib.SequenceMatcher(None, SOURCE[:3000], SOURCE[2000:5000]).ratio()
    ast.unparse(TREE)
    pprint.pformat([{"n": i, "of": list(range(i % 30))} for i in range(100)])
    sum(fractions.Fraction(i, 7) for i in range(2000))
