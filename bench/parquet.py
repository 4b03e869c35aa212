"""Goals H2 and H4: what building Parquet costs, in time and in stored bytes."""

import dataclasses
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psycopg

from bench.brokers import KAFKA_SETTINGS, Broker, emptied_kafka, fresh_weir
from bench.query import RECORDS_PER_SECOND_OF_DURATION, SHAPES, open_duckdb, write_events
from bench.run import Figures, Medians, Options, Row, rounded
from bench.traffic import BULK, MOST_RECORDS
from tools.peers import ApacheKafka

RATE = "M rows/s"
SIZE = "bytes a record"
PEER = "DuckDB COPY"
NEVER_UNASKED = ("--parquet-after-bytes", "1024GiB")
# Has the builder at work for all of a short measurement, as it would be in a long one.
AT_ONCE = ("--parquet-interval", "100ms")


def with_flags(options: Options, flags: tuple[str, ...]) -> Options:
    return dataclasses.replace(options, weir_flags=[*options.weir_flags, *flags])


def events_file(options: Options) -> tuple[Path, int]:
    count = round(options.seconds * RECORDS_PER_SECOND_OF_DURATION)
    path = options.folder / "events.json"
    write_events(path, SHAPES[0], count, options.seed)
    return path, count


def load(broker: Broker, lines: Path) -> None:
    stream = broker.create(1)
    command = ["kcat", "-P", "-b", stream.broker, "-t", stream.name, "-z", "none", "-l", lines]
    subprocess.run(list(map(str, command)), check=True)


def build_parquet(session: psycopg.Connection[tuple[int]], count: int) -> None:
    session.execute("CHECKPOINT")
    [(rows,)] = session.execute("SELECT sum(rows) FROM weir_parquet").fetchall()
    if rows != count:
        raise RuntimeError(f"{rows} of {count} records are in Parquet")


def building(options: Options) -> Iterator[Row]:
    """H2."""
    lines, count = events_file(options)

    def weir() -> Figures:
        with (
            fresh_weir(with_flags(options, NEVER_UNASKED)) as broker,
            psycopg.connect(broker.dsn, autocommit=True) as session,
        ):
            load(broker, lines)
            # The columns are inferred by then, as they are when the background builds.
            session.execute(f'DESCRIBE "{broker.stream_names[0]}"')
            broker.settled_cpu_seconds()
            start = time.perf_counter()
            build_parquet(session, count)
            return {RATE: count / (time.perf_counter() - start) / 1e6}

    def peer() -> Figures:
        with open_duckdb() as database:
            start = time.perf_counter()
            database.read_json(str(lines)).write_parquet(str(options.folder / "events.parquet"))
            return {RATE: count / (time.perf_counter() - start) / 1e6}

    def ingest(flags: tuple[str, ...]) -> Callable[[], Figures]:
        def measure() -> Figures:
            with (
                fresh_weir(with_flags(options, flags)) as broker,
                psycopg.connect(broker.dsn, autocommit=True) as session,
            ):
                stream = broker.create(16)
                events = (*BULK, "--events")
                stream.produce(*events, "--duration", "0.5s", "--records", MOST_RECORDS // 10)
                limits = ("--duration", f"{options.seconds}s", "--records", MOST_RECORDS // 2)
                rate = stream.produce(*events, *limits).records_per_second
                [(built,)] = session.execute("SELECT sum(rows) FROM weir_parquet").fetchall()
                return {"M records/s": rate / 1e6, "M rows built": (built or 0) / 1e6}

        return measure

    work = "Building Parquet from JSON"
    medians = Medians(work, options.rounds, {"Weir": weir, PEER: peer})
    yield medians.row("H2", work, RATE, PEER, at_least=1.5)
    work = "Ingest of events at full rate, to which the Parquet builder yields"
    sides = {"Weir": ingest(AT_ONCE), "without": ingest(NEVER_UNASKED)}
    medians = Medians(work, options.rounds, sides)
    row = medians.row("H2", work, "M records/s", "without", at_least=0.8)
    built = rounded(medians.weir("M rows built"))
    yield dataclasses.replace(row, note=f"{built} M rows reached Parquet meanwhile")


def bytes_in(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern) if path.is_file())


def stored_bytes(options: Options) -> Iterator[Row]:
    """H4."""
    lines, count = events_file(options)

    def weir() -> Figures:
        with fresh_weir(options) as broker, psycopg.connect(broker.dsn, autocommit=True) as session:
            load(broker, lines)
            build_parquet(session, count)
            # Spares the wait for the regrouping that follows in the background.
            session.execute("VACUUM FULL")
            tier2 = broker.server.data_dir / "tier2"
            return {
                SIZE: bytes_in(tier2, "*") / count,
                "Parquet": bytes_in(tier2, "*.parquet") / count,
            }

    def kafka() -> Figures:
        with (
            ApacheKafka(KAFKA_SETTINGS, options.folder) as server,
            emptied_kafka(server, options, synced=False) as broker,
        ):
            load(broker, lines)
            return {SIZE: bytes_in(server.data_dir, "bench-*/*.log") / count}

    work = "Stored Events, raw and Parquet"
    medians = Medians(work, 1, {"Weir": weir} | ({} if options.weir_only else {"Kafka": kafka}))
    row = medians.row("H4", work, SIZE, "Kafka", at_most=0.5)
    yield dataclasses.replace(row, note=f"Parquet {rounded(medians.weir('Parquet'))}")
