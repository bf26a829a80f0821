"""The cost of a computed step and of a fork, in a world of ten files and one of 5,000.

python benchmarks/state_speed.py
"""

import statistics
import time

import nextstate

STEPS = ["cat f1.py", "echo x >> f2.py", "sed -i s/a/b/ f3.py", "grep -n 7 f4.py | wc -l"]


def milliseconds(work, repeats=200):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


def main():
    for domain in ("swe", "terminal"):
        rows = {}
        for count in (10, 5000):
            files = {f"f{n}.py": f"a = {n}\n" * 40 for n in range(count)}  # all in one folder
            env = nextstate.World.load(domain, files=files).episode(seed=0)
            rows[count] = {step: milliseconds(lambda e=env, s=step: e.step(s)) for step in STEPS}
            rows[count]["fork"] = milliseconds(env.fork)
            assert {turn.source for turn in env.trajectory.turns} == {"state"}
        print(f"{domain:28} 10 files  5,000 files  ratio")
        for name, few in rows[10].items():
            many = rows[5000][name]
            print(f"  {name:24} {few:7.3f} ms {many:9.3f} ms {many / few:6.2f}")


if __name__ == "__main__":
    main()
