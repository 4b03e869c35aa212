"""Q2: the first grouped query over Avro and Protobuf, against DuckDB's read_json on a file."""

from collections.abc import Iterator
from functools import partial

import psycopg

from bench.brokers import fresh_weir
from bench.events import FLAT, copy_into_events, write_csv
from bench.query import (
    PEER,
    RECORDS_PER_SECOND_OF_DURATION,
    check_same,
    open_duckdb,
    timed_query,
    write_events,
)
from bench.run import Figures, Medians, Options, Row

FORMATS = {"Avro": "avro", "Protobuf": "protobuf"}


def format_queries(options: Options) -> Iterator[Row]:
    count = round(options.seconds * RECORDS_PER_SECOND_OF_DURATION)
    lines, table = options.folder / "events.json", options.folder / "events.csv"
    write_events(lines, FLAT, count, options.seed)
    columns = write_csv(lines, table)
    peer_query = FLAT.query.replace("FROM events", "FROM read_json(?)")
    sizes: dict[str, float] = {}

    def first_query(name: str) -> float:
        with fresh_weir(options) as broker, psycopg.connect(broker.dsn, autocommit=True) as session:
            session.execute(f"CREATE STREAM events ({columns}) WITH (format = '{FORMATS[name]}')")
            copy_into_events(session, table, count)
            broker.settled_cpu_seconds()
            rate, answer = timed_query(count, session.execute, FLAT.query)
            [(sizes[name],)] = session.execute(
                "SELECT avg(octet_length(_value))::DOUBLE FROM events"
            )
        check_same(answer, expected)
        return rate

    def weir() -> Figures:
        return {f"{name}: M rows/s": first_query(name) for name in FORMATS}

    def peer() -> Figures:
        rate, _ = run_peer()
        return {f"{name}: M rows/s": rate for name in FORMATS}

    with open_duckdb() as database:
        run_peer = partial(timed_query, count, database.execute, peer_query, [str(lines)])
        # This also warms the peer up and puts the file in the page cache.
        _, expected = run_peer()
        medians = Medians("Q2", options.rounds, {"Weir": weir, PEER: peer})
    lines.unlink()
    table.unlink()
    for name, size in sizes.items():
        work = f"First grouped query over {name} ({size:.0f} B)"
        yield medians.row("Q2", work, f"{name}: M rows/s", PEER, at_least=4)
