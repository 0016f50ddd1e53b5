"""The results as Markdown. Only tasks that every arm has finished are counted, so a partial run is a fair one."""

import math
from collections import defaultdict
from statistics import mean

from benchmarks.ablation.trial import ARMS
from benchmarks.rates import wilson

_MEANS = ("steps", "tokens_in", "tokens_out", "cpu_seconds", "seconds")


def table(rows: list[dict]) -> str:
    by_task = defaultdict(dict)
    for row in rows:
        by_task[row["kind"], row["size"], row["seed"]][row["arm"]] = row
    tasks = [arms for arms in by_task.values() if len(arms) == len(ARMS)]
    if not tasks:
        return "No task has been run in every arm yet."
    setup = ", ".join(f"{name} {value}" for name, value in rows[0]["setup"].items())
    return "\n\n".join([f"{len(tasks)} tasks in every arm: {setup}.", _by_arm(tasks), _by_kind(tasks)])


def sign_test(wins: int, losses: int) -> float:
    """How likely so uneven a split is between two equal arms: exact, and two-sided."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2 ** (wins + losses))


def _by_arm(tasks: list[dict]) -> str:
    lines = []
    for arm in ARMS:
        rows = [arms[arm] for arms in tasks]
        gaps = [arms[arm]["passed"] - arms["whole"]["passed"] for arms in tasks]
        won, lost = gaps.count(1), gaps.count(-1)
        against = "" if arm == "whole" else f"{won} / {lost} (p = {sign_test(won, lost):.2g})"
        means = (f"{mean(row[name] for row in rows):,.{int(name == 'steps')}f}" for name in _MEANS)
        lines.append([arm, _rate(rows, "passed"), against, _rate(rows, "false_done"), *means])
    head = ["arm", "passed", "won / lost against whole", 'false "done"', "steps", "tokens in", "out", "CPU s", "wall s"]
    return _markdown(head, lines)


def _by_kind(tasks: list[dict]) -> str:
    groups = defaultdict(list)
    for arms in tasks:
        groups[arms["whole"]["kind"], arms["whole"]["size"]].append(arms)
    lines = [
        [kind, str(size), *(f"{sum(arms[arm]['passed'] for arms in group)}/{len(group)}" for arm in ARMS)]
        for (kind, size), group in groups.items()
    ]
    return _markdown(["task", "size", *ARMS], lines)


def _rate(rows: list[dict], name: str) -> str:
    hits = sum(row[name] for row in rows)
    low, high = wilson(hits, len(rows))
    return f"{hits} of {len(rows)} ({low:.0%} to {high:.0%})"


def _markdown(head: list[str], lines: list[list[str]]) -> str:
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *(f"| {' | '.join(x)} |" for x in lines)])
