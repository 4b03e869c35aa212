"""Q3: loading a CSV file and sending a large result, against PostgreSQL."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import psycopg

from bench.brokers import cpu_seconds, fresh_weir
from bench.events import FLAT, copy_into_events, write_csv
from bench.query import check_same, open_duckdb, write_events
from bench.run import Figures, Medians, Options, Row
from tools.peers import PostgreSql

ROWS_PER_SECOND_OF_DURATION = 1_000_000 / 3
PEER = "PostgreSQL"
COPY = "COPY: M rows/s"
PRODUCE = "produce: M rows/s"
RESULT_FORMATS = ("text", "binary")

# As "Populating a Database" and "Resource Consumption" in PostgreSQL's manual advise.
POSTGRESQL_SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
}

Session = psycopg.Connection[Any]


class Transfers:
    """Runs the same loads and queries on both servers, and checks what they hold and send."""

    def __init__(self, options: Options):
        self.count = round(options.seconds * ROWS_PER_SECOND_OF_DURATION)
        self.table = options.folder / "events.csv"
        self._options = options
        lines = options.folder / "events.json"
        write_events(lines, FLAT, self.count, options.seed)
        self._columns = write_csv(lines, self.table)
        with open_duckdb() as database:
            query = FLAT.query.replace("FROM events", "FROM read_json(?)")
            self._expected = database.execute(query, [str(lines)]).fetchall()
        lines.unlink()
        self._sample: list[Any] = []

    def on_weir(self) -> Figures:
        with fresh_weir(self._options) as broker, connect(broker.dsn) as session:
            # The first is unrecorded, as PostgreSQL's is, so that the server's buffers exist.
            for _ in range(2):
                produced = self._load(
                    session, lambda: broker.run_client("produce", "events", self.table)
                )
                session.execute("DROP STREAM events PURGE")
            session.execute(f"CREATE STREAM events ({self._columns})")
            copied = self._load(session, lambda: copy_into_events(session, self.table, self.count))
            sent = self._send(session, broker.settled_cpu_seconds)
        return {COPY: copied, PRODUCE: produced, **sent}

    def on_postgresql(self, server: PostgreSql) -> Figures:
        with connect(server.dsn) as session:
            session.execute(f"CREATE TABLE events ({self._columns})")
            copied = self._load(session, lambda: copy_into_events(session, self.table, self.count))
            # The first reader of a new table would otherwise pay for marking its rows as committed.
            session.execute("VACUUM ANALYZE events")
            sent = self._send(session, lambda: cpu_seconds(session.info.backend_pid))
            session.execute("DROP TABLE events")
            session.execute("CHECKPOINT")
        return {COPY: copied, PRODUCE: copied, **sent}

    def _load(self, session: Session, load: Callable[[], object]) -> float:
        start = time.perf_counter()
        load()
        seconds = time.perf_counter() - start
        check_same(session.execute(FLAT.query).fetchall(), self._expected)
        return self.count / seconds / 1e6

    def _send(self, session: Session, server_cpu_seconds: Callable[[], float]) -> Figures:
        figures = {}
        for result_format in RESULT_FORMATS:
            before = server_cpu_seconds()
            # The client takes in the whole result, and converts only the rows that are fetched.
            cursor = session.execute("SELECT * FROM events", binary=result_format == "binary")
            figures[f"{result_format}: ns"] = (server_cpu_seconds() - before) / self.count * 1e9
            sample = [cursor.fetchone()]
            cursor.scroll(self.count - 1, "absolute")
            sample += cursor.fetchall()
            self._sample = self._sample or sample
            if sample != self._sample or cursor.rowcount != self.count:
                raise RuntimeError(f"the results differ:\n{sample[:3]}\n{self._sample}")
        return figures


def connect(dsn: str) -> Session:
    session = psycopg.connect(dsn, autocommit=True)
    session.execute("SET TimeZone = 'UTC'")
    return session


def transfers(options: Options) -> Iterator[Row]:
    work = Transfers(options)
    sides: dict[str, Callable[[], Figures]] = {"Weir": work.on_weir}
    with contextlib.ExitStack() as stack:
        if not options.weir_only:
            server = stack.enter_context(PostgreSql(POSTGRESQL_SETTINGS, options.folder))
            # Unrecorded, so that its buffers and log files exist.
            work.on_postgresql(server)
            sides[PEER] = lambda: work.on_postgresql(server)
        medians = Medians("Q3", options.rounds, sides)
    loading = f"Loading a CSV ({work.table.stat().st_size / work.count:.0f} B a row)"
    work.table.unlink()
    yield medians.row("Q3", f"{loading} by COPY", COPY, PEER, at_least=2)
    yield medians.row("Q3", f"{loading} by `weir produce`", PRODUCE, PEER, at_least=2)
    for name in RESULT_FORMATS:
        sending = f"Server CPU a row, sending {work.count:,} as {name}"
        yield medians.row("Q3", sending, f"{name}: ns", PEER, at_most=1 / 2)
