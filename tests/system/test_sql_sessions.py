"""Cursors, prepared statements, time limits, and how queries share the server."""

import contextlib
import os
import select
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from helpers import wait_until
from psycopg import errors

ENDLESS = "SELECT n FROM range(1e15::bigint) t(n) WHERE hash(n) = 1"
NUMBERS = "SELECT g, 'n' || g FROM generate_series(1::bigint, 5000) g"

SCRIPTS = {
    "moving forward": f"""
        DECLARE c CURSOR FOR SELECT 1
        BEGIN
        DECLARE c NO SCROLL CURSOR WITHOUT HOLD FOR {NUMBERS}
        FETCH 0 FROM c
        FETCH c
        FETCH NEXT IN c
        MOVE 2040 c
        FETCH FORWARD 10 FROM c
        FETCH RELATIVE 3 c
        FETCH ABSOLUTE 3000 c
        MOVE ABSOLUTE 4000 IN c
        MOVE 0 c
        FETCH ALL c
        FETCH c
        MOVE ALL c
        CLOSE c
        FETCH c
        ROLLBACK""",
    "refusals": f"""
        BEGIN; DECLARE c NO SCROLL CURSOR FOR {NUMBERS}; FETCH 5 c; SAVEPOINT s
        DECLARE c CURSOR FOR SELECT 1
        ROLLBACK TO s
        CLOSE d
        ROLLBACK TO s
        DECLARE d CURSOR FOR SELECT 1
        FETCH c
        ROLLBACK TO s
        FETCH d
        ROLLBACK TO s
        FETCH c
        FETCH PRIOR c
        COMMIT
        FETCH c""",
    "holding": """
        BEGIN; INSERT INTO @ SELECT g FROM generate_series(1, 5000) g
        DECLARE h CURSOR WITH HOLD FOR SELECT n FROM @ ORDER BY n
        DECLARE c CURSOR FOR SELECT n FROM @ ORDER BY n
        INSERT INTO @ VALUES (0)
        FETCH 2 h
        COMMIT
        FETCH c
        FETCH 3000 h
        BEGIN; DECLARE undone CURSOR WITH HOLD FOR SELECT 1; FETCH h; ROLLBACK
        FETCH undone
        FETCH ALL h
        CLOSE ALL
        FETCH h
        DECLARE alone CURSOR WITH HOLD FOR SELECT n FROM @ WHERE n < 0
        FETCH alone
        BEGIN; INSERT INTO @ VALUES (-1)
        DECLARE bad CURSOR WITH HOLD FOR SELECT 1 / (g - 900000) FROM generate_series(1, 900000) g
        COMMIT
        SELECT min(n) FROM @""",
    "binary": """
        BEGIN; DECLARE b BINARY CURSOR FOR SELECT 258::int, 'a'::text
        FETCH b
        END""",
    "prepared": r"""
        PREPARE put AS INSERT INTO @ VALUES ($1), ($2) RETURNING n
        PREPARE get (int, text, bytea, int[]) AS SELECT n, $2, $3, $4 FROM @ WHERE n > $1
        PREPARE put AS SELECT 1
        PREPARE bad AS COMMIT
        EXECUTE put (1, 2 + 3)
        EXECUTE put (1)
        EXECUTE put (1, 'x')
        EXECUTE get (2, NULL, '\x00ff', ARRAY[1, 2])
        DEALLOCATE get
        EXECUTE get (2, 'a', 'b', NULL)""",
    "time limits": """
        SET statement_timeout = 90000
        SELECT current_setting('statement_timeout')
        SET statement_timeout TO '2 min'
        SELECT current_setting('statement_timeout')
        SET idle_in_transaction_session_timeout = '100.5s'
        SELECT current_setting('idle_in_transaction_session_timeout')
        SET statement_timeout = -1
        SET statement_timeout = 'soon'
        SET statement_timeout = '1000d'
        SET statement_timeout = '0s'
        SELECT current_setting('statement_timeout')""",
    "zones as intervals": """
        SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE
        SELECT '2024-01-01 00:00:00+00'::timestamptz::timestamp
        SET TIME ZONE INTERVAL '-08:00'
        SELECT '2024-01-01 00:00:00+00'::timestamptz::timestamp""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_statements_answer_as_in_postgres(pair, name):
    pair.create("n int")
    pair.script(SCRIPTS[name])


@pytest.mark.parametrize("options", [{}, {"binary": True}, {"withhold": True}])
def test_named_cursors_of_psycopg(pair, options):
    def read(connection):
        with connection.transaction(), connection.cursor("Named one", **options) as cursor:
            cursor.execute(NUMBERS + " WHERE g > %s", [10])
            types = [column.type_code for column in cursor.description]
            first = cursor.fetchone(), cursor.fetchmany(3)
            cursor.scroll(2500)
            return types, first, list(cursor)

    assert len(pair.both(read)[2]) == 2486


def test_statement_timeout_ends_every_kind_of_work(pair):
    connection = pair.weir
    pair.create("n bigint")

    def stalled_copy():
        with connection.cursor().copy(f"COPY {pair.name} FROM STDIN") as copy:
            copy.write("1\n")
            connection.pgconn.flush()
            wait_until(lambda: select.select([connection], [], [], 0)[0])

    def copy_out():
        with connection.cursor().copy(f"COPY ({ENDLESS}) TO STDOUT") as copy:
            list(copy)

    for work in (
        ENDLESS,
        f"INSERT INTO {pair.name} {ENDLESS}",
        f"INSERT INTO {pair.name} SELECT * FROM range(1e15::bigint)",
        f"INSERT INTO {pair.name} VALUES (1), (sleep_ms(100000))",
        "DECLARE c CURSOR WITH HOLD FOR FROM range(1e15::bigint); MOVE ALL c",
        f"DECLARE c CURSOR WITH HOLD FOR {ENDLESS}",
        stalled_copy,
        copy_out,
    ):
        connection.execute("SET statement_timeout = 50")
        with pytest.raises(
            errors.QueryCanceled, match="canceling statement due to statement timeout"
        ):
            work() if callable(work) else connection.execute(work)
        connection.execute("RESET statement_timeout")
    assert connection.execute(f"SELECT count(*) FROM {pair.name}").fetchone() == (0,)


def test_an_idle_transaction_is_ended_and_rolled_back(shared_weir, pair):
    pair.create("n int")
    pair.weir.execute("SET idle_in_transaction_session_timeout = 50")
    pair.weir.execute(f"BEGIN; INSERT INTO {pair.name} VALUES (1)")
    wait_until(lambda: select.select([pair.weir], [], [], 0)[0])
    with pytest.raises(errors.IdleInTransactionSessionTimeout):
        pair.weir.execute("COMMIT")
    with psycopg.connect(shared_weir.dsn) as other:
        assert other.execute(f"FROM {pair.name}").fetchall() == []


def niceness(server, thread_name):
    """Of the threads of that name."""
    found = set()
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            name, _, fields = (thread / "stat").read_text().partition("(")[2].rpartition(") ")
            if name.startswith(thread_name):
                found.add(int(fields.split()[16]))
    return found


def test_a_running_query_is_listed_has_low_priority_and_can_be_cancelled(weir):
    shown = (
        "SELECT state, query, elapsed, rows, user_name FROM weir_queries WHERE application = 'busy'"
    )
    with (
        psycopg.connect(weir.dsn, application_name="busy") as busy,
        psycopg.connect(weir.dsn, autocommit=True) as watcher,
        ThreadPoolExecutor() as threads,
    ):

        def row():
            return watcher.execute(shown).fetchone()

        assert row() == ("idle", None, None, None, "weir")
        busy.execute("FROM range(7)")
        assert (row()[:2], row()[3]) == (("idle in transaction", "FROM range(7)"), 7)
        running = threads.submit(busy.execute, ENDLESS)
        try:
            wait_until(lambda: (now := row())[:2] == ("active", ENDLESS) and now[2] > timedelta(0))
            own = os.getpriority(os.PRIO_PROCESS, 0)
            wait_until(lambda: niceness(weir, "weir-query") == {min(own + 10, 19)})
            assert niceness(weir, "weir-session") == {own}
        finally:
            cancel = "SELECT pg_cancel_backend(%s), pg_cancel_backend(-1)"
            assert watcher.execute(cancel, [busy.info.backend_pid]).fetchone() == (True, False)
        with pytest.raises(errors.QueryCanceled, match="due to user request"):
            running.result()
        assert row()[0] == "idle in transaction (aborted)"


def test_a_client_that_stops_reading_holds_its_copy_back(weir):
    sent = "SELECT rows FROM weir_queries WHERE query LIKE 'COPY%'"
    with psycopg.connect(weir.dsn, autocommit=True) as watcher:
        with contextlib.closing(psycopg.connect(weir.dsn, autocommit=True)) as slow:
            slow.pgconn.send_query(b"COPY (FROM range(1e15::bigint)) TO STDOUT")
            counts = []

            def has_stalled():
                counts.extend(watcher.execute(sent).fetchall())
                return len(counts) > 20 and counts[-1] == counts[-20] != (0,)

            wait_until(has_stalled)
            # No more than the sockets' buffers hold.
            assert counts[-1][0] < 5_000_000
        wait_until(lambda: not watcher.execute(sent).fetchall())


def test_a_held_cursor_spills_and_gives_its_space_back(start_weir):
    server = start_weir("--memory", "256MiB")

    def spilled_bytes():
        return sum(file.stat().st_size for file in server.data_dir.glob("spill-*/*"))

    with psycopg.connect(server.dsn, autocommit=True) as connection:
        rows = "SELECT n, repeat(md5(n::text), 16) FROM range(400000) t(n)"
        connection.execute(f"DECLARE big CURSOR WITH HOLD FOR {rows}")
        assert spilled_bytes() > 0
        connection.execute("MOVE 399999 big")
        assert [row[0] for row in connection.execute("FETCH ALL big")] == [399_999]
        connection.execute("CLOSE big")
        assert spilled_bytes() == 0
