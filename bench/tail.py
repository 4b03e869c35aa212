"""Q3: reading the last ten records of a long stream, against the same of a short one."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import psycopg

from bench.brokers import Broker, fresh_weir
from bench.query import open_duckdb, wait_for_background_inference
from bench.run import Figures, Medians, Options, Row

RECORDS_PER_SECOND_OF_DURATION = 100_000_000 / 3
SHORT = 1_000
# A long stream is one file, loaded this many times.
LOADS = 20
READS = 15
PEER = f"at {SHORT:,}"
QUERY = "SELECT * FROM {} ORDER BY _offset DESC LIMIT 10"


def fill(broker: Broker, options: Options, stream: str, count: int, loads: int) -> list[int]:
    """Returns the numbers in the last ten records, which are small so that many fit on a disk."""
    path = options.folder / "numbers.json"
    with open_duckdb() as database:
        numbers = f"SELECT range + {options.seed} AS n FROM range({count // loads})"
        database.execute(f"COPY ({numbers}) TO ? (FORMAT json)", [str(path)])
    for _ in range(loads):
        broker.run_client("produce", stream, path)
    path.unlink()
    end = count // loads + options.seed
    return list(range(end - 10, end))


def milliseconds(read: Callable[[], list[int]], expected: list[int]) -> float:
    times = []
    for _ in range(READS):
        start = time.perf_counter()
        numbers = read()
        times.append(time.perf_counter() - start)
        if numbers != expected:
            raise RuntimeError(f"the last records are {numbers}, not {expected}")
    return statistics.median(times) * 1e3


def last_records(options: Options) -> Iterator[Row]:
    count = round(options.seconds * RECORDS_PER_SECOND_OF_DURATION / LOADS) * LOADS
    with fresh_weir(options) as broker, psycopg.connect(broker.dsn, autocommit=True) as session:

        def query(stream: str) -> list[int]:
            rows = session.execute(QUERY.format(stream), prepare=False).fetchall()
            return [number for (number,) in reversed(rows)]

        def consume(stream: str) -> list[int]:
            lines = broker.run_client("consume", stream, "--from", -10).splitlines()
            return [json.loads(line)["n"] for line in lines]

        def measure(stream: str, expected: list[int]) -> Figures:
            return {
                "SQL: ms": milliseconds(partial(query, stream), expected),
                "consume: ms": milliseconds(partial(consume, stream), expected),
            }

        sides = {
            "Weir": partial(measure, "long_one", fill(broker, options, "long_one", count, LOADS)),
            PEER: partial(measure, "short_one", fill(broker, options, "short_one", SHORT, 1)),
        }
        wait_for_background_inference(broker)
        medians = Medians("Q3, last ten records", options.rounds, sides)
    work = f"The last ten of {count:,} records"
    yield medians.row("Q3", f"{work}, by SQL", "SQL: ms", PEER, at_most=2)
    yield medians.row("Q3", f"{work}, by `weir consume`", "consume: ms", PEER, at_most=2)
