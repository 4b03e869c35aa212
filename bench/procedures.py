"""Goals P2 and P3: transfers by CALL, and reads by key, driven by pgbench on both servers."""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.brokers import cpu_seconds, fresh_weir
from bench.rows import PEER, POSTGRESQL_SETTINGS, connect
from bench.run import Figures, Medians, Options, Row
from bench.workflows import ACCOUNTS, EXAMPLES, for_postgresql
from tools.peers import PostgreSql

CLIENTS = 16
WARM_UP_TRANSACTIONS = 200
SCHEMA = (EXAMPLES / "transfers" / "transfers.sql").read_text()

# Its two accounts are in ascending order, since PostgreSQL would otherwise deadlock now and then.
CALL = rf"""
\set source random(1, {ACCOUNTS - 1})
\set target random(:source + 1, {ACCOUNTS})
\set amount random(1, 5)
CALL transfer(:source, :target, :amount)
"""
READ = rf"""
\set id random(1, {ACCOUNTS})
SELECT balance FROM accounts WHERE id = :id
"""
# Each with its script, and how pgbench sends it.
WORK = {
    "CALL": (CALL, "prepared"),
    "CALL as text": (CALL, "simple"),
    "read": (READ, "prepared"),
    "read as text": (READ, "simple"),
}


def pgbench(dsn: str, work: tuple[str, str], options: Options, *length: str) -> tuple[int, float]:
    """`work` is a script and a protocol. Gives the number of transactions, and their rate."""
    script, protocol = work
    command = [
        *("pgbench", "--no-vacuum", f"--client={CLIENTS}", f"--protocol={protocol}", *length),
        *(f"--random-seed={options.seed}", "--file=-", dsn),
    ]
    done = subprocess.run(command, input=script, text=True, capture_output=True)
    count = re.search(r"actually processed: (\d+)", done.stdout)
    rate = re.search(r"tps = ([\d.]+)", done.stdout)
    if done.returncode or not count or not rate or "failed transactions: 0 " not in done.stdout:
        raise RuntimeError(f"pgbench failed:\n{done.stdout}{done.stderr}")
    return int(count[1]), float(rate[1])


def measure(dsn: str, server_cpu: Callable[[], float], options: Options) -> Figures:
    figures = {}
    for work in WORK:
        pgbench(dsn, WORK[work], options, f"--transactions={WARM_UP_TRANSACTIONS}")
        before = server_cpu()
        count, rate = pgbench(dsn, WORK[work], options, f"--time={max(round(options.seconds), 1)}")
        figures[f"{work}: K/s"] = rate / 1e3
        figures[f"{work}: µs"] = (server_cpu() - before) / count * 1e6
    with connect(dsn) as session:
        query = "SELECT sum(balance), min(balance) >= 0, max(balance) > 100 FROM accounts"
        if (state := session.execute(query).fetchone()) != (100 * ACCOUNTS, True, True):
            raise RuntimeError(f"the accounts are wrong: {state}")
    return figures


def on_weir(options: Options) -> Figures:
    with fresh_weir(options) as broker:
        with connect(broker.dsn) as session:
            session.execute(SCHEMA)
        return measure(broker.dsn, partial(cpu_seconds, broker.server.process.pid), options)


def status_fields(process_id: int) -> list[str]:
    """Those of proc(5) from the state on."""
    return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()


def family_cpu_seconds(parent: int) -> float:
    """Of a process and its children, whether or not those have ended."""
    while True:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            listing = Path(f"/proc/{parent}/task/{parent}/children")
            children = listing.read_text()
            ticks = sum(
                int(field)
                for one in (parent, *map(int, children.split()))
                for field in status_fields(one)[11:15]
            )
            if listing.read_text() == children:
                return ticks / os.sysconf("SC_CLK_TCK")


def on_postgresql(server: PostgreSql, options: Options) -> Figures:
    with connect(server.dsn) as session:
        session.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        session.execute(for_postgresql(SCHEMA))
        session.execute("VACUUM ANALYZE accounts")
        session.execute("CHECKPOINT")
        postmaster = int(status_fields(session.info.backend_pid)[1])
    return measure(server.dsn, partial(family_cpu_seconds, postmaster), options)


def procedures(options: Options) -> Iterator[Row]:
    sides: dict[str, Callable[[], Figures]] = {"Weir": partial(on_weir, options)}
    with contextlib.ExitStack() as stack:
        if not options.weir_only:
            server = stack.enter_context(PostgreSql(POSTGRESQL_SETTINGS, options.folder))
            sides[PEER] = partial(on_postgresql, server, options)
        medians = Medians("P2 and P3", options.rounds, sides)
    calls = f"Transfers by `CALL`, {CLIENTS} clients"
    yield medians.row("P2", f"{calls}, prepared", "CALL: K/s", PEER, at_least=3)
    yield medians.row("P2", f"{calls}, as text", "CALL as text: K/s", PEER, at_least=3)
    reads = f"reads by key, {CLIENTS} clients"
    yield medians.row("P3", f"Prepared {reads}", "read: K/s", PEER, at_least=1)
    yield medians.row("P3", "Server CPU for each of those", "read: µs", PEER, at_most=1 / 2)
    yield medians.row("P3", f"Unprepared {reads}", "read as text: K/s", PEER, at_least=1)
