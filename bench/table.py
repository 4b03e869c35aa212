"""Turns results into the table of docs/performance.md."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from bench.run import Options, Row, rounded

BEGIN = "<!-- results: written by `make bench` -->"
END = "<!-- end of results -->"
HEADER = [
    "| Id | Work | Weir | Against | Ratio | Goal | Result | Also measured | Run |",
    "|---|---|---|---|---|---|---|---|---|",
]


def format_row(row: Row, options: Options) -> str:
    against = ratio = result = ""
    if row.peer is not None:
        against = f"{row.peer_name} {rounded(row.peer)}"
        ratio = rounded(row.weir / row.peer)
        result = "met" if row.is_met else "**missed**"
    goal = f"{'≥' if row.higher_is_better else '≤'} {row.bound:.2g}"
    run = f"{options.rounds} × {options.seconds:g} s, seed {options.seed}"
    weir = f"{rounded(row.weir)} {row.unit}"
    return (
        f"| {' | '.join([row.goal, row.work, weir, against, ratio, goal, result, row.note, run])} |"
    )


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Last run on {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else os.uname().machine} with {gibibytes:.0f} GiB of memory."
    )


def rewrite(page: Path, lines: Sequence[str]) -> None:
    """Replaces the rows of the goals that `lines` cover, and keeps the other goals' rows."""

    def goal_of(line: str) -> str:
        return line.split()[1]

    before, rest = page.read_text().split(BEGIN)
    table, after = rest.split(END)
    measured = set(map(goal_of, lines))
    old = [line for line in table.splitlines() if line.startswith("|")][len(HEADER) :]
    rows = sorted([*(line for line in old if goal_of(line) not in measured), *lines], key=goal_of)
    table = "\n".join([BEGIN, *HEADER, *rows, "", describe_machine(), END])
    page.write_text(before + table + after)
