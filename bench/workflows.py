"""Goal P1: the examples' triggers fed by a Kafka producer, against PostgreSQL's on inserts."""

import contextlib
import itertools
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from psycopg.errors import QueryCanceled

from bench.brokers import cpu_seconds, fresh_weir
from bench.rows import PEER, POSTGRESQL_SETTINGS, Session, connect
from bench.run import Figures, Medians, Options, Row
from examples.leaderboard import model
from examples.leaderboard.vote import as_json
from tools.peers import PostgreSql

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
EVENTS_PER_SECOND_OF_DURATION = 100_000
ROWS_PER_COMMIT = 1000
ACCOUNTS = 100_000
# librdkafka waits half a second before it asks for its producer id.
PRODUCER_START_SECONDS = 1
RATE = "K events/s"
CPU = "server CPU: ns"

# PostgreSQL has no windows, so a table and a row trigger keep the last 100 votes. The name makes it
# fire first, as a window does.
WINDOW_IN_POSTGRESQL = """
CREATE TABLE recent (place BIGSERIAL PRIMARY KEY, contestant INTEGER NOT NULL);
CREATE FUNCTION slide() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  newest BIGINT;
  loses INTEGER;
BEGIN
  INSERT INTO recent (contestant) VALUES (NEW.contestant) RETURNING place INTO newest;
  DELETE FROM recent WHERE place = newest - 100 RETURNING contestant INTO loses;
  UPDATE contestants SET trending = trending + 1 WHERE number = NEW.contestant;
  UPDATE contestants SET trending = trending - 1 WHERE number = loses;
  RETURN NULL;
END $$;
CREATE TRIGGER a_slide AFTER INSERT ON accepted FOR EACH ROW EXECUTE FUNCTION slide();
"""


@dataclass(frozen=True)
class Workload:
    title: str
    script: str
    stream: str
    events: Sequence[tuple[Any, ...]]
    as_json: Callable[[Any], bytes]
    # A quick read that the last event's workflow may have written.
    probe: str
    expected: model.State


def leaderboard(count: int, seed: int) -> Workload:
    votes = model.make_votes(count, seed)
    expected = model.final_state(votes)
    accepted = expected[model.TALLY_QUERY][0][0]
    title = f"Leaderboard as triggers, {count:,} votes of which {accepted / count:.0%} count"
    script = (EXAMPLES / "leaderboard" / "leaderboard.sql").read_text()
    return Workload(title, script, "votes", votes, as_json, model.TALLY_QUERY, expected)


def transfers(count: int, seed: int) -> Workload:
    draw = random.Random(seed)
    balances = dict.fromkeys(range(1, ACCOUNTS + 1), Decimal(100))
    requests = [
        (draw.randint(1, ACCOUNTS), draw.randint(1, ACCOUNTS), Decimal(draw.randint(1, 6000)) / 100)
        for _ in range(count)
    ]
    refused = 0
    for source, target, amount in requests:
        if balances[source] < amount:
            refused += 1
            continue
        balances[source] -= amount
        balances[target] += amount
    return Workload(
        f"Transfers as a trigger, {count:,} requests of which {refused / count:.0%} are refused",
        (EXAMPLES / "transfers" / "transfers.sql").read_text(),
        "requests",
        requests,
        lambda request: '{{"source":{},"target":{},"amount":{}}}'.format(*request).encode(),
        "SELECT balance FROM accounts WHERE id = 1",
        {
            "SELECT id, balance FROM accounts ORDER BY id": list(balances.items()),
            "SELECT count(*) FROM refused": [(refused,)],
            "SELECT balance FROM total": [(100 * ACCOUNTS,)],
        },
    )


def for_postgresql(script: str) -> str:
    """The same tables and functions. Streams become tables, whose triggers fire at once."""
    blocks = [
        WINDOW_IN_POSTGRESQL if "AFTER SLIDE" in block else block
        for block in script.split("\n\n")
        if not block.startswith("CREATE WINDOW")
    ]
    text = "\n\n".join(blocks)
    return text.replace("CREATE STREAM", "CREATE TABLE").replace("AFTER COMMIT", "AFTER INSERT")


def measure(
    work: Workload, session: Session, feed: Callable[[], None], server_cpu: Callable[[], float]
) -> Figures:
    cpu_before, start = server_cpu(), time.perf_counter()
    feed()
    seconds, cpu = time.perf_counter() - start, server_cpu() - cpu_before
    for query, rows in work.expected.items():
        if session.execute(query).fetchall() != rows:
            raise RuntimeError(f"the answer differs from the serial model's: {query}")
    return {RATE: len(work.events) / seconds / 1e3, CPU: cpu / len(work.events) * 1e9}


def on_weir(work: Workload, options: Options) -> Figures:
    lines = b"".join(work.as_json(event) + b"\n" for event in work.events)
    with fresh_weir(options) as broker, connect(broker.dsn) as session:
        session.execute(work.script)
        # An idempotent librdkafka producer, which costs far less here than one in Python.
        command = ["kcat", "-P", "-b", broker.server.kafka, "-t", work.stream]
        producer = subprocess.Popen(
            [*command, "-X", "enable.idempotence=true"], stdin=subprocess.PIPE
        )
        time.sleep(PRODUCER_START_SECONDS)

        def feed() -> None:
            producer.communicate(lines)
            if producer.returncode:
                raise RuntimeError("kcat failed")
            while True:
                # A read waits for the triggers, but only for so long.
                with contextlib.suppress(QueryCanceled):
                    session.execute(work.probe)
                    return

        return measure(work, session, feed, partial(cpu_seconds, broker.server.process.pid))


def on_postgresql(work: Workload, server: PostgreSql) -> Figures:
    commits = [
        "".join("\t".join(map(str, event)) + "\n" for event in some)
        for some in itertools.batched(work.events, ROWS_PER_COMMIT)
    ]
    with connect(server.dsn) as session:
        session.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        session.execute(for_postgresql(work.script))
        # Tables that are still empty stay unanalysed, or their plans would be scans for good.
        for (table,) in session.execute("SELECT relname FROM pg_stat_user_tables").fetchall():
            if session.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchall():
                session.execute(f"VACUUM ANALYZE {table}")
        session.execute("CHECKPOINT")

        def feed() -> None:
            for rows in commits:
                with session.cursor().copy(f"COPY {work.stream} FROM STDIN") as copy:
                    copy.write(rows)

        figures = measure(work, session, feed, partial(cpu_seconds, session.info.backend_pid))
    os.sync()
    return figures


def workflows(options: Options) -> Iterator[Row]:
    count = round(options.seconds * EVENTS_PER_SECOND_OF_DURATION)
    with contextlib.ExitStack() as stack:
        server = None
        if not options.weir_only:
            server = stack.enter_context(PostgreSql(POSTGRESQL_SETTINGS, options.folder))
        for make in (leaderboard, transfers):
            work = make(count, options.seed)
            sides: dict[str, Callable[[], Figures]] = {"Weir": partial(on_weir, work, options)}
            if server:
                # Unrecorded, so that its buffers and log files exist.
                on_postgresql(make(count // 10, options.seed), server)
                sides[PEER] = partial(on_postgresql, work, server)
            medians = Medians(work.title, options.rounds, sides)
            yield medians.row("P1", work.title, RATE, PEER, at_least=10)
