"""Q-learning in a simulated terminal, through Gymnasium. Run it with `python examples/rl_loop.py`.

The task is to get report.txt into backup/, which does not exist yet, and to keep the original.
The shell answers these commands from its own state, so no model is loaded.
"""

import random
from collections import defaultdict

from nextstate.adapters.gymnasium import WorldEnv

COMMANDS = [
    "ls",
    "rm report.txt",
    "mv report.txt backup/",
    "cp report.txt backup/",
    "mkdir backup",
    "cat report.txt",
]


def is_backed_up(episode, observation):
    return not episode.peek("test -f report.txt -a -f backup/report.txt").is_error


def reward(episode, observation):
    return 1.0 if is_backed_up(episode, observation) else -0.05


def play(env, values, rng, exploration):
    """One episode, which updates `values`. Gives the commands, and whether they succeeded."""
    screen, _ = env.reset(seed=rng.randrange(2**31))
    commands, terminated, truncated = [], False, False
    while not (terminated or truncated):
        here = values[screen]
        command = rng.choice(COMMANDS) if rng.random() < exploration else max(here, key=here.get)
        screen, gain, terminated, truncated, _ = env.step(command)
        future = 0.0 if terminated else max(values[screen].values())
        here[command] += 0.5 * (gain + 0.9 * future - here[command])
        commands.append(command)
    return commands, terminated


def main():
    rng = random.Random(0)
    values = defaultdict(lambda: dict.fromkeys(COMMANDS, 0.0))
    files = {"/app/report.txt": "Sales rose.\n"}
    with WorldEnv("terminal", files=files, reward=reward, until=is_backed_up, max_turns=4) as env:
        for start in range(0, 100, 20):
            exploration = max(0.0, 1 - start / 80)
            solved = sum(play(env, values, rng, exploration)[1] for _ in range(20))
            print(f"episodes {start + 1}-{start + 20}: solved {solved} of 20")
        print("learned:", "; ".join(play(env, values, rng, exploration=0)[0]))


if __name__ == "__main__":
    main()
