"""V1, V3 and V5: keeping Nexmark's views current, building one, and state beyond memory."""

import contextlib
import dataclasses
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import psycopg

from bench import nexmark
from bench.brokers import ADVISED_JAVA_OPTIONS, KAFKA_SETTINGS, Broker, cpu_seconds, fresh_weir
from bench.flink import Flink
from bench.query import open_duckdb
from bench.run import Figures, Medians, Options, Row
from tools.peers import ApacheKafka
from tools.server import Weir

EVENTS_PER_SECOND_OF_DURATION = 1_000_000
EVENT_RATE = 100_000
PARTITIONS = 2
FLINK = "Flink"
# Flink refuses q6. The other two would need its processing time and a table in files.
NOT_ON_FLINK = ("q6", "q12", "q13")
WARM_UP = "q20"
SMALL_MEMORY_MIB = 64
GROUPED = "SELECT channel, count(*) AS bids, sum(price) AS total FROM bid GROUP BY channel"
LATEST = """SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY extra ORDER BY price) AS place
            FROM bid) AS r WHERE place <= 1"""


def write_events(options: Options) -> tuple[int, Mapping[str, Path]]:
    count = round(options.seconds * EVENTS_PER_SECOND_OF_DURATION)
    return count, nexmark.write_events(options.folder, count, options.seed, EVENT_RATE)


def send(address: str, paths: Mapping[str, Path]) -> None:
    for stream, path in paths.items():
        command = ["kcat", "-P", "-X", "enable.idempotence=true", "-b", address, "-t", stream]
        subprocess.run([*command, "-l", path], check=True)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(broker: Broker, statement: str) -> None:
    with psycopg.connect(broker.dsn, autocommit=True) as session:
        session.execute(statement.encode())


@contextlib.contextmanager
def auction_site(options: Options, *flags: str) -> Iterator[Broker]:
    options = dataclasses.replace(options, weir_flags=(*options.weir_flags, *flags))
    with fresh_weir(options) as broker:
        run(broker, f"{nexmark.create_streams(PARTITIONS)}; {nexmark.SIDE_TABLE}")
        yield broker


def await_view(broker: Broker, name: str) -> None:
    """Returns once the view has taken in every event, or raises if it has left any out."""
    with psycopg.connect(broker.dsn, autocommit=True) as session:
        while True:
            with contextlib.suppress(psycopg.errors.QueryCanceled):
                if not session.execute(f"SELECT * FROM {name} LIMIT 1".encode()).fetchone():
                    raise RuntimeError(f"{name} is empty")
                break
        left_out = session.execute("SELECT sum(late_rows + failed_rows) FROM weir_views").fetchone()
        if left_out != (0,):
            raise RuntimeError(f"{name} has left out {left_out} events")


def for_flink(query: str) -> str:
    query = re.sub(r"session\(bid, (.*?), bidder\)", r"session(bid PARTITION BY bidder, \1)", query)
    call = r"(tumble|hop|session)\(([\w ]+), ts, (.*?SECOND)\)"
    query = re.sub(call, r"TABLE(\1(TABLE \2, DESCRIPTOR(ts), \3))", query)
    return re.sub(r"split_part\(url, '/', (\d)\)", r"split_index(url, '/', \1 - 1)", query)


@contextlib.contextmanager
def flink_site(
    options: Options, paths: Mapping[str, Path], settings: Mapping[str, str]
) -> Iterator[Callable[[str], tuple[float, float]]]:
    """Yields what runs a query, and gives its seconds and the CPU seconds of Flink and Kafka."""
    folder = (options.folder / "checkpoints").resolve()
    settings = {
        "execution.checkpointing.interval": "10s",
        "execution.checkpointing.dir": folder.as_uri(),
        "table.exec.mini-batch.enabled": "true",
        "table.exec.mini-batch.allow-latency": "2s",
        "table.exec.mini-batch.size": "50000",
        **settings,
    }
    kafka_settings = {**KAFKA_SETTINGS, "num.partitions": PARTITIONS}
    with (
        ApacheKafka(kafka_settings, options.folder, ADVISED_JAVA_OPTIONS) as kafka,
        Flink(settings) as flink,
    ):

        def used() -> float:
            return cpu_seconds(kafka.process.pid) + cpu_seconds(flink.process.pid)

        for stream, columns in nexmark.COLUMNS.items():
            declared = f"{columns}, {nexmark.SHARED_COLUMNS}, {nexmark.WATERMARK}"
            declared = declared.replace("TEXT", "STRING").replace("TIMESTAMP", "TIMESTAMP(3)")
            flink.read_topic(kafka, stream, declared)
        send(kafka.kafka, {f"warming-{stream}": path for stream, path in paths.items()})
        before = used()
        send(kafka.kafka, paths)
        ingest = used() - before

        def measure(query: str) -> tuple[float, float]:
            before = used()
            sink = f"CREATE TABLE sink{time.monotonic_ns()} WITH ('connector' = 'blackhole')"
            seconds = float(flink.run(f"{sink} AS {for_flink(query)}")[0])
            return seconds, used() - before + ingest

        yield measure


def live_queries(options: Options) -> Iterator[Row]:
    count, paths = write_events(options)
    unit, mean = "K events/CPU s", "mean: K events/CPU s"

    def on_weir(broker: Broker, name: str) -> float:
        run(broker, nexmark.create_view(name))
        before = broker.settled_cpu_seconds()
        send(broker.server.kafka, paths)
        await_view(broker, name)
        used = broker.settled_cpu_seconds() - before
        run(broker, f"DROP {'STREAM' if name == nexmark.DERIVED else 'MATERIALIZED VIEW'} {name}")
        run(broker, f"DROP STREAM {', '.join(paths)} PURGE")
        run(broker, nexmark.create_streams(PARTITIONS))
        return used

    def rates(cost: Callable[[str], float]) -> Figures:
        names = [name for name in nexmark.QUERIES if name not in NOT_ON_FLINK]
        figures = {f"{name}: {unit}": count / cost(name) / 1e3 for name in names}
        return {**figures, mean: statistics.geometric_mean(figures.values())}

    with contextlib.ExitStack() as stack:
        # As much as Flink's heap.
        broker = stack.enter_context(auction_site(options, "--memory", "3GiB"))
        on_weir(broker, WARM_UP)
        sides = {"Weir": partial(rates, partial(on_weir, broker))}
        if not options.weir_only:
            on_flink = stack.enter_context(flink_site(options, paths, {}))
            on_flink(nexmark.QUERIES[WARM_UP])
            sides[FLINK] = partial(rates, lambda name: on_flink(nexmark.QUERIES[name])[1])
        medians = Medians("V1", options.rounds, sides)
    yield medians.row("V1", f"Nexmark, {count:,} events: geometric mean", mean, FLINK, at_least=10)
    rows = [
        medians.row("V1", name, f"{name}: {unit}", FLINK, at_least=3)
        for name in nexmark.QUERIES
        if name not in NOT_ON_FLINK
    ]
    worst = min(rows, key=lambda row: row.weir / (row.peer or 1))
    yield dataclasses.replace(worst, work=f"The query with the least lead, {worst.work}")


def backfill(options: Options) -> Iterator[Row]:
    count, paths = write_events(options)
    parquet = str(options.folder / "bid.parquet")
    with auction_site(options) as broker, open_duckdb() as peer:
        peer.read_json(str(paths["bid"])).write_parquet(parquet)
        peer.read_parquet(parquet).create_view("bid")
        send(broker.server.kafka, paths)
        run(broker, "CHECKPOINT")
        broker.settled_cpu_seconds()
        build = partial(run, broker, f"CREATE OR REPLACE MATERIALIZED VIEW v AS {GROUPED}")
        sides = {
            "Weir": lambda: {"ms": seconds_of(build) * 1e3},
            "DuckDB": lambda: {"ms": seconds_of(lambda: peer.execute(GROUPED).fetchall()) * 1e3},
        }
        medians = Medians("V3", options.rounds, sides)
        with psycopg.connect(broker.dsn) as session:
            if sorted(session.execute("TABLE v")) != sorted(peer.execute(GROUPED).fetchall()):
                raise RuntimeError("the view differs from DuckDB's result")
    yield medians.row("V3", f"Building a grouped view, {count:,} events", "ms", "DuckDB", at_most=3)


def large_state(options: Options) -> Iterator[Row]:
    count, paths = write_events(options)

    def on_weir() -> Figures:
        with auction_site(options, "--memory", f"{SMALL_MEMORY_MIB}MiB") as broker:
            assert isinstance(broker.server, Weir)
            run(broker, f"CREATE MATERIALIZED VIEW v AS {LATEST}")
            wait = partial(await_view, broker, "v")
            live = seconds_of(partial(send, broker.server.kafka, paths)) + seconds_of(wait)
            with psycopg.connect(broker.dsn) as session:
                ((state_bytes,),) = session.execute("SELECT state_bytes FROM weir_views")
            broker.server.kill()
            return {
                "K events/s": count / live / 1e3,
                "MiB": state_bytes / 2**20,
                "restart: s": seconds_of(broker.server.start) + seconds_of(wait),
                "rebuild: s": seconds_of(partial(run, broker, "REFRESH MATERIALIZED VIEW v")),
            }

    sides = {"Weir": on_weir}
    with contextlib.ExitStack() as stack:
        if not options.weir_only:
            settings = {
                "state.backend.type": "rocksdb",
                "execution.checkpointing.incremental": "true",
                # With larger buffers and so little memory, RocksDB flushes all the time.
                "state.backend.rocksdb.writebuffer.size": "4mb",
                "state.backend.rocksdb.use-bloom-filter": "true",
                "taskmanager.memory.managed.size": f"{SMALL_MEMORY_MIB}m",
            }
            on_flink = stack.enter_context(flink_site(options, paths, settings))
            on_flink(nexmark.QUERIES["q2"])
            sides[FLINK] = lambda: {"K events/s": count / on_flink(LATEST)[0] / 1e3}
        medians = Medians("V5", options.rounds, sides)
    work = f"Deduplication with {medians.weir('MiB'):.0f} MiB of state in {SMALL_MEMORY_MIB} MiB"
    yield medians.row("V5", work, "K events/s", FLINK, at_least=2)
    restart = medians.row("V5", "Serving it after `kill -9`", "restart: s", FLINK, at_most=0.1)
    yield dataclasses.replace(restart, peer_name="`REFRESH`", peer=medians.weir("rebuild: s"))
