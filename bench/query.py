"""Q1: the first grouped query over fresh JSON, against DuckDB's read_json on a file."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import psycopg

from bench.brokers import Broker, fresh_weir
from bench.run import Figures, Medians, Options, Row

RECORDS_PER_SECOND_OF_DURATION = 600_000
PEER = "DuckDB read_json"
COLD = "cold: M rows/s"
READY = "ready: M rows/s"
# Longer than the pause between two rounds of Weir's background inference.
BACKGROUND_PAUSE_SECONDS = 1.2

Answer = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Shape:
    name: str
    nested: bool
    # How many orders of fields are mixed at random, as when several programs write one stream.
    writers: int

    @property
    def query(self) -> str:
        country, price = ("visitor.country", "sale.price") if self.nested else ("country", "price")
        figures = f"count(*), sum({price})"
        return f"SELECT {country}, kind, {figures} FROM events GROUP BY 1, 2 ORDER BY 1, 2"


SHAPES = (
    Shape("flat JSON", nested=False, writers=1),
    Shape("nested JSON", nested=True, writers=1),
    Shape("flat JSON in four field orders", nested=False, writers=4),
)


def open_duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def timed_query(count: int, run: Any, *arguments: object) -> tuple[float, Answer]:
    """The millions of rows a second at which a query reads `count`, and its answer."""
    start = time.perf_counter()
    answer = run(*arguments).fetchall()
    return count / (time.perf_counter() - start) / 1e6, answer


def write_events(path: Path, shape: Shape, count: int, seed: int) -> None:
    """Events of about 200 bytes. The seed picks their values, field order, lengths and skew."""
    chance = random.Random(f"{seed} {shape.name}")

    def below(bound: int, skew: float = 1) -> str:
        uniform = f"hash(i + {chance.getrandbits(48)}) % 1000003 / 1000003"
        return f"floor(pow({uniform}, {skew}) * {bound})::BIGINT"

    def one_of(words: str) -> str:
        return f"{words.split()}[1 + {below(len(words.split()), chance.uniform(1, 4))}]"

    def struct(fields: dict[str, str]) -> str:
        order = chance.sample(sorted(fields), len(fields))
        return "{" + ", ".join(f"'{name}': {fields[name]}" for name in order) + "}"

    path_length = f"{chance.randint(8, 20)} + {below(chance.randint(20, 44))}"
    visitor = {
        "user_id": below(5_000_000, chance.uniform(1, 4)),
        "country": one_of("US DE IN BR GB FR JP CA MX ID NG AU ES IT NL SE PL KR TR ZA"),
    }
    sale = {"price": f"{below(50_000)} / 100", "paid": f"{below(3)} = 0"}
    rest = {
        "event_id": f"{chance.getrandbits(40)} + i",
        "kind": one_of("view click search add_to_cart checkout purchase"),
        "url": f"'https://shop.example/' || left(sha256(i::TEXT), {path_length})",
        "ts": "strftime(make_timestamp(1767225600000000 + i * 1000), '%Y-%m-%dT%H:%M:%S.%gZ')",
    }
    parts = {"visitor": struct(visitor), "sale": struct(sale)} if shape.nested else visitor | sale
    orders = " ".join(
        f"WHEN {writer} THEN to_json({struct(parts | rest)})" for writer in range(shape.writers)
    )
    with open_duckdb() as database:
        database.execute(
            f"COPY (SELECT CASE {below(shape.writers)} {orders} END FROM range({count}) AS t(i)) "
            "TO ? (FORMAT csv, HEADER false, QUOTE '', DELIMITER '\t')",
            [str(path)],
        )


def check_same(answer: Answer, expected: Answer) -> None:
    """Sums of doubles depend on the order of their terms, so they need only be close."""
    if len(answer) != len(expected) or not all(
        ours[:-1] == theirs[:-1] and math.isclose(ours[-1], theirs[-1])
        for ours, theirs in zip(answer, expected, strict=True)
    ):
        raise RuntimeError(f"the answers differ:\n{answer[:3]}\n{expected[:3]}")


def wait_for_background_inference(broker: Broker) -> None:
    time.sleep(BACKGROUND_PAUSE_SECONDS)
    broker.settled_cpu_seconds()


def compare(shape: Shape, options: Options) -> Iterator[Row]:
    count = round(options.seconds * RECORDS_PER_SECOND_OF_DURATION)
    path = options.folder / "events.json"
    write_events(path, shape, count, options.seed)
    peer_query = shape.query.replace("FROM events", "FROM read_json(?)")

    def first_query(*, ready: bool) -> float:
        with fresh_weir(options) as broker, psycopg.connect(broker.dsn, autocommit=True) as session:
            session.execute("SELECT 1")
            broker.run_client("produce", "events", path)
            if ready:
                wait_for_background_inference(broker)
            rate, answer = timed_query(count, session.execute, shape.query)
        check_same(answer, expected)
        return rate

    def weir() -> Figures:
        return {COLD: first_query(ready=False), READY: first_query(ready=True)}

    def peer() -> Figures:
        return dict.fromkeys(
            (COLD, READY), timed_query(count, database.execute, peer_query, [str(path)])[0]
        )

    with open_duckdb() as database:
        # This also warms the peer up and puts the file in the page cache.
        expected = database.execute(peer_query, [str(path)]).fetchall()
        medians = Medians(f"Q1, {shape.name}", options.rounds, {"Weir": weir, PEER: peer})
    work = f"First grouped query over {shape.name} ({path.stat().st_size / count:.0f} B)"
    path.unlink()
    yield medians.row("Q1", f"{work}, straight after ingest", COLD, PEER, at_least=2)
    yield medians.row("Q1", f"{work}, after background inference", READY, PEER, at_least=2)


def queries(options: Options) -> Iterator[Row]:
    for shape in SHAPES:
        yield from compare(shape, options)
