"""Shared by the benchmarks: timing, profiling and Markdown output."""

import cProfile
import pstats
import time
from collections import Counter

import pandas as pd


def seconds(work, repeats=3, clock=time.perf_counter):
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def costs(work):
    """Each function's share of the time of a single-threaded run, largest first."""
    with cProfile.Profile() as profile:
        work()
    own = Counter()
    for (_, _, name), (_, _, time_inside, _, _) in pstats.Stats(profile).stats.items():
        own[name] += time_inside
    return {name: spent / own.total() for name, spent in own.most_common()}


def show(rows):
    table = pd.DataFrame(rows).fillna("")
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), end="\n\n", flush=True)
