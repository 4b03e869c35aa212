"""SQL transactions append their rows at commit, all of them or none."""

import contextlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from helpers import kcat, list_streams, wait_until
from psycopg import errors

SCRIPTS = {
    "own writes": """
        BEGIN
        INSERT INTO @ VALUES (1), (2)
        INSERT INTO @ SELECT n + 10 FROM @
        SELECT sum(n) FROM @
        ROLLBACK
        BEGIN
        INSERT INTO @ VALUES (3)
        COMMIT AND CHAIN
        INSERT INTO @ VALUES (4)
        ROLLBACK""",
    "savepoints": """
        BEGIN
        INSERT INTO @ VALUES (1)
        SAVEPOINT a
        INSERT INTO @ VALUES (2)
        SAVEPOINT b
        INSERT INTO @ VALUES (3), (NULL)
        INSERT INTO @ VALUES (4)
        ROLLBACK TO b
        SELECT sum(n) FROM @
        INSERT INTO @ VALUES (5)
        ROLLBACK TO a
        ROLLBACK TO b
        ROLLBACK TO a
        INSERT INTO @ VALUES (6)
        RELEASE a
        COMMIT""",
    "a failed block": """
        BEGIN
        INSERT INTO @ VALUES (1)
        SELECT 1 / 0
        COMMIT""",
    "implicit transactions": """
        INSERT INTO @ VALUES (1); INSERT INTO @ VALUES (NULL)
        INSERT INTO @ VALUES (2); COMMIT; INSERT INTO @ VALUES (3); SELECT 1 / 0
        INSERT INTO @ VALUES (4); ROLLBACK; INSERT INTO @ VALUES (5)
        INSERT INTO @ VALUES (6); BEGIN; INSERT INTO @ VALUES (7)
        ROLLBACK
        INSERT INTO @ VALUES (8), (0) RETURNING 1 / n""",
    "read only": """
        BEGIN READ ONLY
        COMMIT AND CHAIN
        INSERT INTO @ VALUES (2)
        ROLLBACK
        INSERT INTO @ VALUES (3)
        SET default_transaction_read_only = on
        SELECT current_setting('transaction_read_only')
        INSERT INTO @ VALUES (4)
        COPY @ FROM STDIN
        BEGIN READ WRITE
        INSERT INTO @ VALUES (5)
        COMMIT
        INSERT INTO @ VALUES (6)
        RESET ALL
        INSERT INTO @ VALUES (7)""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_what_is_kept_is_what_postgres_keeps(pair, name):
    pair.create("n int NOT NULL")
    pair.script(SCRIPTS[name])
    pair.run("SELECT n FROM @ ORDER BY n")


def test_a_pipeline_is_one_transaction(pair):
    pair.create("n int NOT NULL")

    def insert(connection, rows):
        connection.cursor().executemany(f"INSERT INTO {pair.name} VALUES (%s)", rows)

    assert pair.both(insert, [[1], [2], [None], [3]]) == "23502"
    pair.both(insert, [[4], [5]])
    assert pair.run("SELECT n FROM @")[2] == [(4,), (5,)]


def test_now_is_the_start_of_the_transaction(pair):
    pair.create("ts timestamptz")
    with pair.weir.transaction():
        (start,) = pair.weir.execute("SELECT now()").fetchone()
        pair.weir.execute("SELECT sleep_ms(2)")
        pair.weir.execute(f"INSERT INTO {pair.name} VALUES (current_timestamp)")
    assert pair.weir.execute(f"SELECT ts, ts < now() FROM {pair.name}").fetchall() == [
        (start, True)
    ]


def test_definitions_go_with_a_rollback_or_a_lost_connection(shared_weir):
    def made():
        return {name for name in list_streams(shared_weir) if name.startswith("made.")}

    with psycopg.connect(shared_weir.dsn) as connection:
        connection.execute("CREATE SCHEMA made; CREATE STREAM made.kept (n int)")
        with pytest.raises(errors.DivisionByZero), connection.transaction():
            connection.execute(
                "CREATE STREAM made.undone (n int); INSERT INTO made.undone SELECT 1"
            )
            connection.execute("CREATE VIEW made.seen AS SELECT 1 / (n - 1) FROM made.undone")
            connection.execute("FROM made.seen")
        connection.execute("CREATE STREAM made.undone (t text); INSERT INTO made.undone SELECT 'a'")
        connection.execute("CREATE VIEW made.seen AS FROM made.undone")
        connection.commit()
        connection.execute("CREATE STREAM made.lost (n int); INSERT INTO made.kept VALUES (1)")
        assert made() == {"made.kept", "made.undone", "made.lost"}
        connection.close()
    wait_until(lambda: made() == {"made.kept", "made.undone"})
    with psycopg.connect(shared_weir.dsn) as connection:
        assert connection.execute("FROM made.kept").fetchall() == []
        assert connection.execute("FROM made.seen").fetchall() == [("a",)]


def test_a_commit_that_fails_is_an_error_and_stores_nothing(shared_weir, pair):
    pair.create("n int")
    pair.create("n int", name="@_gone")
    pair.weir.execute(f"BEGIN; INSERT INTO {pair.name} VALUES (1)")
    pair.weir.execute(f"INSERT INTO {pair.name}_gone VALUES (1)")
    with psycopg.connect(shared_weir.dsn, autocommit=True) as other:
        other.execute(f"DROP STREAM {pair.name}_gone PURGE")
    with pytest.raises(errors.UndefinedTable):
        pair.weir.execute("COMMIT")
    assert pair.weir.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    assert pair.weir.execute(f"FROM {pair.name}").fetchall() == []


@pytest.mark.parametrize("is_pipelined", [False, True])
def test_an_implicit_commit_that_fails_ends_the_request_with_an_error(
    shared_weir, pair, is_pipelined
):
    pair.create("n int")
    pair.create("n int", name="@_gone")
    statements = [f"INSERT INTO {pair.name}_gone VALUES (1)", f"COPY {pair.name} FROM STDIN"]
    wire = pair.weir.pgconn
    wire.nonblocking = 0

    def drop():
        with psycopg.connect(shared_weir.dsn, autocommit=True) as other:
            other.execute(f"DROP STREAM {pair.name}_gone PURGE")

    if is_pipelined:
        wire.enter_pipeline_mode()
        wire.send_query_params(statements[0].encode(), None)
        wire.send_flush_request()
        wire.flush()
        assert [one.command_status for one in iter(wire.get_result, None)] == [b"INSERT 0 1"]
        drop()
        wire.pipeline_sync()
    else:
        # The COPY keeps the request open. Its tag waits for the commit, and so never comes.
        wire.send_query(";".join(statements).encode())
        assert wire.get_result().command_status == b"INSERT 0 1"
        assert wire.get_result().status == psycopg.pq.ExecStatus.COPY_IN
        drop()
        wire.put_copy_end()
    assert wire.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"42P01"


def test_what_cannot_be_undone_is_refused_after_uncommitted_rows(pair):
    pair.create("n int")
    with pytest.raises(errors.ActiveSqlTransaction):
        pair.weir.execute(f"INSERT INTO {pair.name} VALUES (1); DROP STREAM {pair.name}")
    assert pair.weir.execute(f"FROM {pair.name}").fetchall() == []


def test_a_transaction_larger_than_memory_is_read_back_and_committed(start_weir):
    server = start_weir("--memory", "256MiB")
    totals = "SELECT count(*), sum(n), sum(length(t)) FROM big"
    expected = (300_000, sum(range(300_000)), 300_000_000)
    with psycopg.connect(server.dsn) as connection:
        connection.execute(
            "CREATE STREAM big (n bigint, t text) WITH (format = 'avro', partitions = 2)"
        )
        connection.execute("INSERT INTO big SELECT n, repeat('x', 1000) FROM range(300000) t(n)")
        assert connection.execute(totals).fetchone() == expected
        connection.commit()
        assert connection.execute(totals).fetchone() == expected


BALANCE = """SELECT count(*) FROM (
    SELECT id FROM (FROM debits UNION ALL FROM credits) GROUP BY id
    HAVING count(*) <> 8 OR sum(amount) <> 0)"""


def transfer(server, ids, acknowledged):
    """Until the server goes. Each transaction has eight rows, spread over two streams."""
    with contextlib.suppress(psycopg.OperationalError), psycopg.connect(server.dsn) as connection:
        for id in ids:
            for stream, sign in (("debits", -1), ("credits", 1)):
                rows = [(id, sign * (4 * id + part)) for part in range(4)]
                connection.cursor().executemany(f"INSERT INTO {stream} VALUES (%s, %s)", rows)
            if id % 5 == 0:
                connection.rollback()
            else:
                connection.commit()
                acknowledged.add(id)


def test_readers_consumers_and_a_crash_see_whole_transactions(start_weir):
    server = start_weir("--shards", 4)
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        for stream in ("debits", "credits"):
            connection.execute(
                f"CREATE STREAM {stream} (id bigint, amount bigint) "
                "WITH (key = 'amount', partitions = 4)"
            )
    ids, acknowledged = itertools.count(), set()
    for _ in range(3):
        enough = len(acknowledged) + 60
        with ThreadPoolExecutor() as threads:
            writers = [threads.submit(transfer, server, ids, acknowledged) for _ in range(3)]
            try:
                with psycopg.connect(server.dsn, autocommit=True) as reader:
                    while len(acknowledged) < enough and not any(one.done() for one in writers):
                        assert reader.execute(BALANCE).fetchone() == (0,)
            finally:
                server.kill()
            for writer in writers:
                writer.result()
        server.start()

    with psycopg.connect(server.dsn) as reader:
        assert reader.execute(BALANCE).fetchone() == (0,)
        stored = {id for (id,) in reader.execute("SELECT id FROM debits")}
    assert len(acknowledged) >= 180 and acknowledged <= stored
    assert not any(id % 5 == 0 for id in stored)

    def consumed(stream):
        lines = kcat(server, "-C", "-t", stream, "-e", "-X", "isolation.level=read_committed")
        return sorted(json.loads(line)["id"] for line in lines.splitlines())

    wait_until(lambda: consumed("debits") == consumed("credits") == sorted(list(stored) * 4))
