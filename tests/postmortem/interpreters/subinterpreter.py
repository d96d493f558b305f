"""Sleeps inside a subinterpreter."""
from concurrent import interpreters


def outside():
    interpreters.create().exec("import time\ndef inside(): open('ready', 'w').close(); time.sleep(600)\ninside()")


outside()
