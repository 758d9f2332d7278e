"""Time and peak memory of read_table beside pandas.read_csv, on a CSV file of numbers, text and gaps.

Usage: python benchmarks/reading.py [MEGABYTES]
"""

import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import show

READERS = {
    "pandas.read_csv": "from pandas import read_csv as read",
    "read_table": "from drkm4mc import read_table as read",
}
RUN = """
import resource, sys, time
{reader}
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
before = peak()
start, processor_start = time.perf_counter(), time.process_time()
table = read(sys.argv[1])
print(time.perf_counter() - start, time.process_time() - processor_start, peak(), peak() - before)
"""


def write_file(path, megabytes, rows=50_000):
    rng = np.random.default_rng(0)
    block = pd.DataFrame(rng.normal(50, 30, (rows, 10)).round(4)).add_prefix("x")
    block["count"] = pd.array(rng.poisson(20, rows))
    block["ward"] = rng.choice(["north", "süd", "east, upper", "west"], rows)
    block["note"] = [f"visit {i}" for i in rng.integers(0, 20_000, rows)]
    block = block.mask(rng.random(block.shape) < 0.1)
    block["y"] = rng.choice(["well", "ill"], rows)
    names, body = block.to_csv(index=False, na_rep="NA").encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.write(names + b"\n")
        while file.tell() < megabytes * 1e6:
            file.write(body)


def measure(reader, path, repeats=3):
    command = [sys.executable, "-c", RUN.format(reader=reader), path]
    runs = [subprocess.check_output(command, cwd=Path(__file__).parents[1]).split() for _ in range(repeats)]
    return np.array(runs, float).min(axis=0)


def main(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        # A child inherits its parent's peak memory, so the parent must stay small.
        writer = multiprocessing.Process(target=write_file, args=(path, megabytes))
        writer.start()
        writer.join()
        print(f"{path.stat().st_size / 1e6:.0f} MB\n")
        results = {name: measure(reader, path) for name, reader in READERS.items()}
    results["ratio"] = results["read_table"] / results["pandas.read_csv"]
    headings = ["seconds", "processor seconds", "peak MB", "MB above imports"]
    show([{"": name, **dict(zip(headings, values.round(2), strict=True))} for name, values in results.items()])


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 100)
