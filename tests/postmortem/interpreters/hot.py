"""Spends most of its time in count_primes, and the rest in the standard library."""
import difflib
import time


def count_primes(limit):
    count = 0
    for n in range(2, limit):
        divisor = 2
        while divisor * divisor <= n and n % divisor:
            divisor += 1
        count += divisor * divisor > n
    return count


TEXT = difflib.SequenceMatcher.__doc__
while time.process_time() < 1.5:
    count_primes(20000)
    difflib.SequenceMatcher(None, TEXT[:2000], TEXT[1000:3000]).ratio()
