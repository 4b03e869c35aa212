"""Measures Weir against its peers, and rewrites the table in docs/performance.md."""

import argparse
import shlex
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from bench.catch_up import catching_up
from bench.conditional import conditional_appends
from bench.formats import format_queries
from bench.history import history_queries
from bench.many_streams import many_streams
from bench.parquet import building, stored_bytes
from bench.procedures import procedures
from bench.query import queries
from bench.queues import queues
from bench.restart import restarts
from bench.rows import transfers
from bench.run import Options, Row
from bench.table import HEADER, format_row, rewrite
from bench.tail import last_records
from bench.traffic import traffic
from bench.transactions import transactions
from bench.view_serving import latency, reads_by_key
from bench.views import backfill, large_state, live_queries
from bench.workflows import workflows

ROOT = Path(__file__).resolve().parent.parent
GOALS = (
    "H1",
    "H2",
    "H3",
    "H4",
    "H5",
    "I1",
    "I2",
    "I3",
    "I4",
    "I5",
    "I6",
    "P1",
    "P2",
    "P3",
    "Q1",
    "Q2",
    "Q3",
    "T1",
    "T2",
    "V1",
    "V2",
    "V3",
    "V4",
    "V5",
)
PARTITIONS = [1, 16, 1000]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("goals", nargs="*", choices=GOALS, help="which goals to measure; all if none is named")
    add("--rounds", type=int, default=3, help="of each side, in turn; the median is reported")
    add("--seed", type=int, default=1, help="fixes the data and its shape")
    add("--duration", type=float, default=3, help="of one measurement, in seconds")
    add("--partitions", type=int, nargs="+", default=PARTITIONS, help="for I1")
    add("--stored-gib", type=float, default=10, help="for I5")
    add("--streams", type=int, default=1_000_000, help="for H5")
    add("--weir-only", action="store_true", help="start no other server; leave the page alone")
    add("--quick", action="store_true", help="one round of 0.3 s; leave the page alone")
    add("--weir-flags", default="", help="for `weir serve`, as in --weir-flags='--shards 1'")
    add("--folder", type=Path, default=ROOT / "build", help="on the disk to measure")
    add("--page", type=Path, default=ROOT / "docs" / "performance.md", help="holds the table")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.duration, arguments.stored_gib, arguments.streams) <= 0:
        parser.error("--rounds, --duration, --stored-gib and --streams must be above zero")
    if arguments.quick:
        arguments.rounds, arguments.duration = 1, 0.3
    return arguments


def measure(goals: Collection[str], options: Options) -> Iterator[Row]:
    if {"I1", "I2", "I3", "I4", "I6"}.intersection(goals):
        with traffic(options) as load:
            counts = {*(options.partitions if "I1" in goals else ()), *([16] * ("I3" in goals))}
            for partitions in sorted(counts):
                yield from load.ingest(partitions)
            if "I2" in goals:
                yield from load.waiting_writers()
            if "I4" in goals:
                yield from load.latency()
            if "I6" in goals:
                yield from load.consuming()
    if "I5" in goals:
        yield from restarts(options)
    if "P1" in goals:
        yield from workflows(options)
    if {"P2", "P3"}.intersection(goals):
        yield from procedures(options)
    if "Q1" in goals:
        yield from queries(options)
    if "Q2" in goals:
        yield from format_queries(options)
    if "Q3" in goals:
        yield from transfers(options)
        yield from last_records(options)
    if "T1" in goals:
        yield from transactions(options)
    if "T2" in goals:
        yield from queues(options)
        yield from conditional_appends(options)
    if "H1" in goals:
        yield from history_queries(options)
    if "H2" in goals:
        yield from building(options)
    if "H3" in goals:
        yield from catching_up(options)
    if "H4" in goals:
        yield from stored_bytes(options)
    if "H5" in goals:
        yield from many_streams(options)
    views = (live_queries, latency, backfill, reads_by_key, large_state)
    for number, rows in enumerate(views, 1):
        if f"V{number}" in goals:
            yield from rows(options)


def main() -> None:
    arguments = parse_arguments()
    goals = arguments.goals or GOALS
    lines: list[str] = []
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.folder) as folder:
        options = Options(
            rounds=arguments.rounds,
            seed=arguments.seed,
            seconds=arguments.duration,
            weir_only=arguments.weir_only,
            weir_flags=shlex.split(arguments.weir_flags),
            partitions=arguments.partitions,
            stored_gib=arguments.stored_gib,
            streams=arguments.streams,
            folder=Path(folder),
        )
        for row in measure(goals, options):
            if row.goal in goals:
                lines.append(format_row(row, options))
                # At once, so that a later failure does not cost these results.
                if not options.weir_only and not arguments.quick:
                    rewrite(arguments.page, lines)
    print("\n".join([*HEADER, *sorted(lines, key=lambda line: line.split()[1])]))


if __name__ == "__main__":
    main()
