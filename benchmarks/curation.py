"""How fast `nextstate curate` is, how it scales, and how much memory it takes.

    python benchmarks/curation.py TRAJECTORIES.jsonl...

Both inputs are copies of the given trajectories, at their true sizes. Each copy has its letters
and digits swapped by a cipher of its own, so that copies are not duplicates of each other, while
the duplicates, retries and idle turns within the originals stay.
"""

import argparse
import json
import random
import resource
import string
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

import nextstate
from nextstate.core.jsonio import encode_line


def cipher(seed):
    draw = random.Random(seed)
    alphabets = [string.ascii_lowercase, string.ascii_uppercase, string.digits]
    shuffled = ["".join(draw.sample(letters, len(letters))) for letters in alphabets]
    return str.maketrans("".join(alphabets), "".join(shuffled))


def swap(value, table):
    """Changes text, but not keys or the names of tools."""
    if isinstance(value, dict):
        return {key: item if key == "name" else swap(item, table) for key, item in value.items()}
    if isinstance(value, list):
        return [swap(item, table) for item in value]
    return value.translate(table) if isinstance(value, str) else value


def vary(original, copy, table):
    varied = original.to_dict()
    varied["id"] += f"-{copy}"
    varied["group"] = f"{original.group or original.id}-{copy}"
    varied["context"]["initial_observation"] = swap(original.context.initial_observation, table)
    for turn in varied["turns"]:
        turn.update({key: swap(turn[key], table) for key in ("action", "observation")})
    return varied


def build(originals, turns, path):
    with path.open("wb") as out:
        for copy in count():
            table = cipher(copy)
            for original in originals:
                out.write(encode_line(vary(original, copy, table)))
                turns -= len(original.turns)
                if turns <= 0:
                    return


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(path, out, workers):
    command = [sys.executable, "-m", "nextstate", "curate", path, "--out", out]
    cpu, start, peak, driver_peak, driver_cpu = cpu_of_children(), time.perf_counter(), 0, 0, 0
    with psutil.Popen([*command, "--workers", str(workers)], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                sizes = [p.memory_info().rss for p in [driver, *driver.children(recursive=True)]]
                peak, driver_peak = max(peak, sum(sizes)), max(driver_peak, sizes[0])
                driver_cpu = sum(driver.cpu_times()[:2])
            time.sleep(0.05)
    seconds, cpu = time.perf_counter() - start, cpu_of_children() - cpu
    report = json.loads((out / "report.json").read_text())
    read, kept = report["read"], report["kept"]
    print(
        f"{read['turns']:,} turns in {read['trajectories']:,} trajectories, "
        f"{path.stat().st_size / 1e6:,.0f} MB; {kept['turns'] / read['turns']:.0%} of turns kept\n"
        f"  {seconds:.1f} s, {read['turns'] / seconds:,.0f} turns a second\n"
        f"  {cpu:.1f} s of CPU ({driver_cpu:.1f} in the driver), "
        f"{read['turns'] / cpu:,.0f} turns a CPU second\n"
        f"  peak memory {peak / 1e6:,.0f} MB in all ({driver_peak / 1e6:,.0f} in the driver)",
        flush=True,
    )
    return seconds, cpu, driver_cpu, driver_peak, read["trajectories"], path.stat().st_size


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--turns", type=int, default=1_000_000, help="in the larger input")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    originals = [item for file in options.files for item in nextstate.read_trajectories(file)]
    if not any(original.turns for original in originals):
        parser.error("the files hold no turns")
    random.Random(0).shuffle(originals)
    runs = []
    for turns in (options.turns // 10, options.turns):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "in.jsonl")
            build(originals, turns, path)
            runs.append(measure(path, Path(folder, "out"), options.workers))
    small, large = runs
    print(
        f"Ten times the turns: {large[0] / small[0]:.1f} times as long, "
        f"{large[1] / small[1]:.1f} times the CPU"
    )
    _, cpu, driver, memory, added, size = (b - a for a, b in zip(small, large, strict=True))
    print(
        f"Each further trajectory: b = {size / added:,.0f} bytes on disk, "
        f"m = {memory / added:,.0f} bytes of memory, "
        f"w = {(cpu - driver) / added * 1e6:,.0f} µs in a worker, "
        f"d = {driver / added * 1e6:,.0f} µs in the driver"
    )


if __name__ == "__main__":
    main()
