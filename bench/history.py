"""H1: queries over history, against DuckDB on a Parquet file and Flink SQL on Kafka."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg

from bench.brokers import ADVISED_JAVA_OPTIONS, KAFKA_SETTINGS, fresh_weir
from bench.flink import Flink
from bench.query import SHAPES, Answer, check_same, open_duckdb, write_events
from bench.run import Figures, Medians, Options, Row
from tools import tpch
from tools.peers import ApacheKafka

RECORDS_PER_SECOND_OF_DURATION = 4_000_000
TPCH_SCALE_PER_SECOND_OF_DURATION = 1 / 3
PARTITIONS = 4
DUCKDB = "DuckDB on Parquet"
FLINK = "Flink SQL on Kafka"
RATE = "M rows/s"
# One query is too short to time on a noisy machine.
REPEATS = 5

FLAT = SHAPES[0]
OTHER_QUERIES = {
    "Filtered sum": "SELECT count(*), sum(price) FROM events WHERE kind = 'purchase' AND paid",
    "Look-up by a scattered key": "SELECT url, price FROM events WHERE user_id = 4321 ORDER BY 1",
    "Text search": "SELECT count(*), sum(price) FROM events WHERE url LIKE '%abc1%'",
    "Grouping by a wide key": (
        "SELECT user_id, sum(price) FROM events GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 5"
    ),
    "Top ten": "SELECT url, price FROM events ORDER BY user_id DESC, event_id LIMIT 10",
}


def timed(session: Any, query: str, repeats: int = REPEATS) -> tuple[float, tpch.Rows]:
    """The median of a query's seconds, and its answer."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = session.execute(query).fetchall()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def rate_of(session: Any, query: str, count: int, expected: Answer) -> Callable[[], Figures]:
    def measure() -> Figures:
        seconds, answer = timed(session, query)
        check_same(answer, expected)
        return {RATE: count / seconds / 1e6}

    return measure


@contextlib.contextmanager
def flink_on_kafka(
    path: Path, count: int, expected: Answer, options: Options
) -> Iterator[Callable[[], Figures]]:
    """Loads the events into Kafka, and yields what times the grouped query in a warm Flink.

    The time includes starting the job, as it does for anyone who sends Flink a query.
    """
    settings = {**KAFKA_SETTINGS, "num.partitions": PARTITIONS}
    with (
        ApacheKafka(settings, options.folder, ADVISED_JAVA_OPTIONS) as kafka,
        Flink({"execution.runtime-mode": "batch"}) as flink,
    ):

        def measure() -> Figures:
            query = FLAT.query.partition(" GROUP BY")[0] + " GROUP BY country, kind"
            seconds, *lines = flink.run(query)
            rows = sorted(line.split(",") for line in lines)
            check_same([(*row[:2], int(row[2]), float(row[3])) for row in rows], expected)
            return {RATE: count / float(seconds) / 1e6}

        subprocess.run(["kcat", "-P", "-b", kafka.kafka, "-t", "events", "-l", path], check=True)
        flink.read_topic(kafka, "events", "country STRING, kind STRING, price DOUBLE")
        measure()
        yield measure


def event_queries(options: Options) -> Iterator[Row]:
    count = round(options.seconds * RECORDS_PER_SECOND_OF_DURATION)
    path, parquet = options.folder / "events.json", options.folder / "events.parquet"
    write_events(path, FLAT, count, options.seed)
    with (
        open_duckdb() as peer,
        fresh_weir(options) as broker,
        psycopg.connect(broker.dsn, autocommit=True) as session,
    ):
        peer.read_json(str(path)).write_parquet(str(parquet))
        peer.read_parquet(str(parquet)).create_view("events")
        session.execute(f"CREATE STREAM events WITH (partitions = {PARTITIONS})".encode())
        broker.run_client("produce", "events", path)
        session.execute("CHECKPOINT")
        broker.settled_cpu_seconds()

        def sides_for(query: str) -> dict[str, Callable[[], Figures]]:
            expected = peer.execute(query).fetchall()
            return {
                "Weir": rate_of(session, query, count, expected),
                DUCKDB: rate_of(peer, query, count, expected),
            }

        work = f"over {count / 1e6:.3g} M events of history"
        medians = Medians("H1", options.rounds, sides_for(FLAT.query))
        yield medians.row("H1", f"Grouped query {work}", RATE, DUCKDB, at_least=0.9)
        for name, query in OTHER_QUERIES.items():
            medians = Medians(f"H1, {name}", options.rounds, sides_for(query))
            yield medians.row("H1", f"{name} {work}", RATE, DUCKDB, at_least=0.9)
        if not options.weir_only:
            with flink_on_kafka(path, count, peer.execute(FLAT.query).fetchall(), options) as flink:
                sides = {"Weir": sides_for(FLAT.query)["Weir"], FLINK: flink}
                medians = Medians("H1", options.rounds, sides)
            yield medians.row("H1", f"Grouped query {work}", RATE, FLINK, at_least=20)
    path.unlink()
    parquet.unlink()


def tpch_queries(options: Options) -> Iterator[Row]:
    scale = options.seconds * TPCH_SCALE_PER_SECOND_OF_DURATION
    folder = options.folder / "tpch"
    figure = "geometric mean: ms"
    with (
        tpch.generate(folder, scale) as peer,
        fresh_weir(options) as broker,
        psycopg.connect(broker.dsn, autocommit=True) as session,
    ):
        tpch.load(session, peer, folder, "avro")
        session.execute("CHECKPOINT")
        broker.settled_cpu_seconds()
        queries = tpch.queries().values()
        expected = [peer.execute(query).fetchall() for query in queries]

        def measure(side: Any) -> Figures:
            results = [timed(side, query, repeats=1) for query in queries]
            if not all(map(tpch.agree, (rows for _, rows in results), expected)):
                raise RuntimeError("the answers to TPC-H differ")
            return {figure: 1000 * statistics.geometric_mean(it for it, _ in results)}

        sides = {"Weir": lambda: measure(session), DUCKDB: lambda: measure(peer)}
        medians = Medians("H1, TPC-H", options.rounds, sides)
    work = f"The 22 queries of TPC-H at scale {scale:.2g}, geometric mean"
    yield medians.row("H1", work, figure, DUCKDB, at_most=1.1)


def history_queries(options: Options) -> Iterator[Row]:
    yield from event_queries(options)
    yield from tpch_queries(options)
