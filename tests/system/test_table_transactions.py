"""Clients' transactions over tables and streams: PostgreSQL's behaviour, and serializability."""

import contextlib
import datetime
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import psycopg
import pytest
from helpers import kcat, wait_until
from psycopg import errors
from psycopg.types.json import Jsonb

SCRIPTS = {
    "own writes": """
        BEGIN
        INSERT INTO @ VALUES (1, 10), (2, 20)
        INSERT INTO @ SELECT id + 10, n FROM @
        UPDATE @ SET n = n + 1 WHERE id > 10
        SELECT sum(n) FROM @
        SELECT n FROM @ WHERE id = 11
        ROLLBACK
        BEGIN ISOLATION LEVEL SERIALIZABLE
        INSERT INTO @ VALUES (3, 30)
        COMMIT AND CHAIN
        SELECT current_setting('transaction_isolation')
        DELETE FROM @
        ROLLBACK""",
    "savepoints": """
        BEGIN
        SAVEPOINT before_any
        INSERT INTO @ VALUES (9, 9)
        ROLLBACK TO before_any
        INSERT INTO @ VALUES (1, 1)
        SAVEPOINT a
        UPDATE @ SET n = 2
        SAVEPOINT b
        INSERT INTO @ VALUES (2, 2), (1, 1)
        SELECT 1
        ROLLBACK TO b
        SELECT * FROM @
        CREATE INDEX ON @ (n)
        ALTER TABLE @ ADD COLUMN extra int DEFAULT 7
        ROLLBACK TO a
        SELECT * FROM @
        INSERT INTO @ VALUES (2, 6)
        RELEASE a
        COMMIT""",
    "a failed block": """
        BEGIN
        INSERT INTO @ VALUES (1, 1)
        SELECT n / 0 FROM @ WHERE id = 1
        UPDATE @ SET n = 2
        COMMIT""",
    "implicit transactions": """
        INSERT INTO @ VALUES (1, 1); INSERT INTO @ VALUES (1, 1)
        INSERT INTO @ VALUES (2, 2); COMMIT; INSERT INTO @ VALUES (3, 3); SELECT 1 / 0
        INSERT INTO @ VALUES (4, 4); ROLLBACK; INSERT INTO @ VALUES (5, 5)
        INSERT INTO @ VALUES (6, 6); BEGIN; INSERT INTO @ VALUES (7, 7)
        ROLLBACK
        INSERT INTO @ VALUES (8, 8), (9, 0) RETURNING 1 / n""",
    "read only": """
        INSERT INTO @ VALUES (1, 1)
        BEGIN READ ONLY
        SELECT n FROM @ WHERE id = 1
        UPDATE @ SET n = 2
        ROLLBACK
        SET default_transaction_read_only = on
        DELETE FROM @
        CREATE INDEX ON @ (n)
        DO $$ BEGIN UPDATE @ SET n = 3; END $$
        RESET default_transaction_read_only""",
    "a cursor does not see later writes": """
        INSERT INTO @ SELECT i, i FROM generate_series(1, 9000) AS s(i)
        BEGIN
        UPDATE @ SET n = 0 WHERE id = 8999
        DECLARE rest CURSOR WITH HOLD FOR SELECT id, n FROM @ ORDER BY id
        FETCH 2 FROM rest
        DELETE FROM @ WHERE id > 3
        MOVE 8995 FROM rest
        FETCH 2 FROM rest
        COMMIT
        FETCH ALL FROM rest
        CLOSE rest""",
    "prepared statements follow definitions": """
        PREPARE @_add (int) AS INSERT INTO @ (id, n) VALUES ($1, $1 * 2)
        PREPARE @_get (int) AS SELECT n FROM @ WHERE id = $1
        EXECUTE @_add (1)
        EXECUTE @_get (1)
        CREATE UNIQUE INDEX ON @ (n)
        ALTER TABLE @ ADD CHECK (n < 10)
        EXECUTE @_add (5)
        DROP TABLE @
        EXECUTE @_get (1)
        CREATE TABLE @ (n int, id int PRIMARY KEY)
        EXECUTE @_add (2)
        EXECUTE @_get (2)""",
    "a query that writes": """
        CREATE FUNCTION @_put(k int) RETURNS int LANGUAGE sql AS 'INSERT INTO @ VALUES (k, 0) RETURNING id'
        SELECT @_put(1)
        SELECT @_put(id + 1) FROM @
        SELECT @_put(3), @_put(1)
        BEGIN
        SELECT @_put(i) FROM generate_series(5, 7) AS s(i)
        SELECT count(*) FROM @
        COMMIT""",  # noqa: E501
    "a long result by key": """
        INSERT INTO @ SELECT i, i % 2 FROM generate_series(1, 12000) AS s(i)
        CREATE INDEX ON @ (n)
        SELECT id FROM @ WHERE n = 1 ORDER BY id
        SELECT id FROM @ WHERE id > 11990 ORDER BY id""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_what_it_does_on_postgresql(pair, name):
    pair.run("CREATE TABLE @ (id int PRIMARY KEY, n int NOT NULL)")
    pair.script(SCRIPTS[name])
    pair.run("SELECT * FROM @ ORDER BY id")


@pytest.mark.parametrize("prepare", [False, True])
@pytest.mark.parametrize("marker", ["%t", "%b"])
def test_parameters_of_every_kind_reach_a_table(pair, marker, prepare):
    values = {
        "smallint": 7,
        "bigint": -(2**63),
        "numeric(20, 3)": Decimal("12345678901234567.895"),
        "numeric(8, 2)": Decimal("1.005"),
        "float8": 0.1,
        "boolean": True,
        "text": "it's é",
        "varchar(5)": "short",
        "bytea": b"\x00\xff",
        "date": datetime.date(2024, 2, 29),
        "timestamptz": datetime.datetime(2024, 1, 2, 3, 4, 5, 6, datetime.UTC),
        "interval": datetime.timedelta(days=2, seconds=3),
        "uuid": uuid.UUID(int=2**127 + 5),
        "jsonb": Jsonb({"b": [1], "a": None}),
        "int[]": [1, None, 3],
    }
    columns = ", ".join(f"c{place} {kind}" for place, kind in enumerate(values))
    pair.run(f"CREATE TABLE @ (id int PRIMARY KEY, {columns})")
    insert = f"INSERT INTO @ VALUES ({', '.join([marker] * (len(values) + 1))}) RETURNING *"
    for row in ([1, *values.values()], [2, *[None] * len(values)]):
        assert not isinstance(pair.run(insert, row, prepare=prepare), str)
    for amount in ("1", "0.25", "-0.125", "1E+2"):
        update = f"UPDATE @ SET c3 = c3 + {marker} WHERE id = {marker} RETURNING c3"
        pair.run(update, [Decimal(amount), 1], prepare=prepare)
    for key in (1, 2, 3, None):
        pair.run(f"SELECT * FROM @ WHERE id = {marker}", [key], prepare=prepare, binary=prepare)


COPIES = {
    "defaults and a trigger": (
        "(name, n) FROM STDIN (FORMAT csv, HEADER)",
        "name,n\na,1\nskip,2\nc,\n",
    ),
    "a serial column is given": ("FROM STDIN", "5\te\t1\n6\tf\t\\N\n"),
    "a duplicate": ("(id, name) FROM STDIN", "1\ta\n2\tb\n1\tc\n"),
    "text that is too long": ("(name) FROM STDIN", "a\ntoo long\n"),
    "a bad number": ("(name, n) FROM STDIN", "a\t1\nb\tx\n"),
    "a failed check before a bad number": ("(name, n) FROM STDIN", "a\t-1\nb\tx\n"),
    "no such column": ("(nope) FROM STDIN", ""),
    "many blocks": ("(n, name) FROM STDIN", "".join(f"{n}\tabcd\n" for n in range(100_000))),
}


@pytest.mark.parametrize("name", COPIES)
def test_copy_into_a_table_is_as_on_postgresql(pair, name):
    pair.script("""
        CREATE TABLE @ (id serial PRIMARY KEY, name varchar(4) NOT NULL, n int CHECK (n >= 0))
        CREATE FUNCTION @_f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$
        CREATE TRIGGER a BEFORE INSERT ON @ FOR EACH ROW WHEN (NEW.name = 'skip') EXECUTE FUNCTION @_f()
    """)  # noqa: E501
    clauses, data = COPIES[name]

    def load(connection):
        cursor = connection.cursor()
        try:
            with cursor.copy(f"COPY {pair.name} {clauses}") as copy:
                copy.write(data)
        except psycopg.Error as error:
            return error.sqlstate, (error.diag.context or "").split(":")[0].split(", col")[0]
        return cursor.rowcount

    pair.both(load)
    pair.run("SELECT count(*), min(id), max(id), sum(n), max(name) FROM @")


@pytest.fixture
def sessions(shared_weir, request):
    """Three connections, in a schema of their own that has two accounts and a stream."""
    with contextlib.ExitStack() as stack:
        connections = [
            stack.enter_context(psycopg.connect(shared_weir.dsn, autocommit=True)) for _ in range(3)
        ]
        schema = f"s{uuid.uuid4().hex}"
        connections[0].execute(f"CREATE SCHEMA {schema}")
        for connection in connections:
            connection.execute(f"SET search_path = {schema}")
        spread = getattr(request, "param", "")
        connections[0].execute(f"CREATE TABLE accounts (id int PRIMARY KEY, balance int) {spread}")
        connections[0].execute("INSERT INTO accounts VALUES (1, 100), (2, 100)")
        connections[0].execute("CREATE STREAM log (n int)")
        yield connections


def one(connection, query):
    return connection.execute(query).fetchone()[0]


EITHER_LAYOUT = pytest.mark.parametrize("sessions", ["", "PARTITION BY HASH (id)"], indirect=True)
TOTAL = "SELECT sum(balance) FROM accounts"
# What each of two transactions reads and then writes. No serial order lets both commit.
ANOMALIES = {
    "lost update": (
        "SELECT balance FROM accounts WHERE id = 1",
        "UPDATE accounts SET balance = 50 + {n} WHERE id = 1",
    ),
    "write skew": (TOTAL, "UPDATE accounts SET balance = balance - 150 WHERE id = {n}"),
    "phantom": (
        "SELECT count(*) FROM accounts WHERE id BETWEEN 10 AND 20",
        "INSERT INTO accounts VALUES (10 + {n}, 0)",
    ),
    "one new key": ("SELECT 1", "INSERT INTO accounts VALUES (3, {n})"),
    "through a stream": (
        "SELECT count(*) FROM log",
        "INSERT INTO log VALUES ({n}); UPDATE accounts SET balance = 0 WHERE id = {n}",
    ),
    "a table decides what is appended": (
        "SELECT (SELECT count(*) FROM log) + balance FROM accounts WHERE id = 1",
        "INSERT INTO log VALUES ({n})",
    ),
}


@EITHER_LAYOUT
@pytest.mark.parametrize("anomaly", ANOMALIES)
def test_the_second_of_two_conflicting_transactions_fails_and_leaves_nothing(sessions, anomaly):
    first, second, reader = sessions
    read, write = ANOMALIES[anomaly]
    for connection in (first, second):
        connection.execute("BEGIN")
        connection.execute(read)
    first.execute(write.format(n=1))
    second.execute(write.format(n=2))
    first.execute("COMMIT")
    state = (
        "SELECT (SELECT list((id, balance) ORDER BY id) FROM accounts), (SELECT sum(n) FROM log)"
    )
    before = reader.execute(state).fetchall()
    with pytest.raises(errors.SerializationFailure):
        second.execute("COMMIT")
    assert second.execute(state).fetchall() == before


@EITHER_LAYOUT
def test_transactions_on_different_rows_both_commit(sessions):
    first, second, reader = sessions
    for key, connection in enumerate((first, second), 1):
        connection.execute("BEGIN")
        connection.execute("SELECT balance FROM accounts WHERE id = %s FOR UPDATE", [key])
        connection.execute("UPDATE accounts SET balance = balance + 1 WHERE id = %s", [key])
        connection.execute("INSERT INTO log VALUES (%s)", [key])
    first.execute("COMMIT")
    second.execute("COMMIT")
    assert (one(reader, TOTAL), one(reader, "SELECT sum(n) FROM log")) == (202, 3)


def test_a_transaction_that_has_used_a_table_reads_one_moment_and_never_fails_for_it(sessions):
    reader, writer, _ = sessions
    reader.execute("BEGIN")
    writer.execute("INSERT INTO log VALUES (1)")
    assert one(reader, "SELECT count(*) FROM log") == 1
    assert one(reader, "SELECT balance FROM accounts WHERE id = 1") == 100
    writer.execute("UPDATE accounts SET balance = 0; INSERT INTO log VALUES (2)")
    assert (one(reader, TOTAL), one(reader, "SELECT count(*) FROM log")) == (200, 1)
    writer.execute("DROP TABLE accounts")
    assert one(reader, TOTAL) == 200
    reader.execute("COMMIT")


def test_repeatable_read_keeps_one_cut_of_streams(sessions):
    reader, writer, _ = sessions
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert one(reader, "SELECT count(*) FROM log") == 0
    writer.execute("INSERT INTO log VALUES (1)")
    reader.execute("INSERT INTO log VALUES (5)")
    assert one(reader, "SELECT sum(n) FROM log") == 5
    reader.execute("COMMIT")
    assert one(reader, "SELECT sum(n) FROM log") == 6


def test_a_definition_fails_a_writer_that_began_before_it(sessions):
    writer, definer, _ = sessions
    writer.execute("BEGIN")
    writer.execute("UPDATE accounts SET balance = -1 WHERE id = 1")
    definer.execute("ALTER TABLE accounts ADD CHECK (balance >= 0)")
    with pytest.raises(errors.SerializationFailure):
        writer.execute("COMMIT")
    assert one(writer, TOTAL) == 200


@EITHER_LAYOUT
def test_lone_statements_never_conflict(sessions):
    statements = [
        ("UPDATE accounts SET balance = balance + 1", None),
        ("UPDATE accounts SET balance = balance + %s WHERE id IN (2, 1)", [1]),
        ("UPDATE accounts SET balance = balance + 1 + (SELECT count(*) FROM log)", None),
    ]

    def repeat(connection, statement):
        for _ in range(40):
            connection.execute(*statement)

    with ThreadPoolExecutor() as pool:
        list(pool.map(repeat, sessions, statements))
    assert one(sessions[0], TOTAL) == 200 + 2 * 3 * 40


def test_events_and_rows_appear_together_and_in_order(shared_weir, sessions):
    writer, reader, _ = sessions
    writer.execute("CREATE PROCEDURE note(k int) LANGUAGE sql AS 'INSERT INTO log VALUES (k)'")
    writer.execute("BEGIN")
    for statement in ("INSERT INTO log VALUES (1)", "CALL note(2)", "SAVEPOINT a", "CALL note(9)"):
        writer.execute(statement)
    writer.execute("ROLLBACK TO a")
    writer.execute("INSERT INTO log VALUES (3)")
    writer.execute("UPDATE accounts SET balance = (SELECT sum(n) FROM log) WHERE id = 1")
    both = "SELECT (SELECT count(*) FROM log), balance FROM accounts WHERE id = 1"
    assert reader.execute(both).fetchone() == (0, 100)
    writer.execute("COMMIT")
    assert reader.execute(both).fetchone() == (3, 6)
    topic = one(reader, "SELECT current_schema()") + ".log"
    consumed = kcat(shared_weir, "-C", "-e", "-q", "-t", topic).splitlines()
    assert [json.loads(line)["n"] for line in consumed] == [1, 2, 3]


def test_a_long_statement_can_be_cancelled_and_so_can_one_that_waits_for_it(sessions):
    sleeper, waiter, reader = sessions
    failures = []

    def sleep():
        with pytest.raises(errors.QueryCanceled) as failure:
            sleeper.execute("DO $$ BEGIN UPDATE accounts SET balance = 0; LOOP END LOOP; END $$")
        failures.append(str(failure.value))

    thread = threading.Thread(target=sleep)
    thread.start()
    waiter.execute("SET statement_timeout = 100")

    def is_held_up():
        try:
            waiter.execute("UPDATE accounts SET balance = balance")
        except errors.QueryCanceled:
            return True

    wait_until(is_held_up)
    assert one(reader, TOTAL) == 200
    sleeper.cancel()
    thread.join()
    assert "user request" in failures[0]
    assert one(reader, TOTAL) == 200


def test_a_sequence_never_repeats_a_value_that_a_query_was_given(weir):
    with psycopg.connect(weir.dsn, autocommit=True) as connection:
        connection.execute("CREATE SEQUENCE ids; CREATE STREAM s (id bigint)")
        assert one(connection, "SELECT nextval('ids')") == 1
        for _ in range(2):
            connection.execute("INSERT INTO s VALUES (nextval('ids'))")
    weir.kill()
    weir.start()
    with psycopg.connect(weir.dsn, autocommit=True) as connection:
        assert (
            one(connection, "SELECT nextval('ids')") > one(connection, "SELECT max(id) FROM s") == 3
        )


def test_explain_shows_the_plan_that_will_run(sessions):
    def plan(statement):
        return "\n".join(line for (line,) in sessions[0].execute(f"EXPLAIN {statement}"))

    assert "accounts_pkey" in plan("SELECT balance FROM accounts WHERE id = 1")
    assert "accounts_pkey" in plan("UPDATE accounts SET balance = 0 WHERE id = 1")
    assert "AGGREGATE" in plan(TOTAL)
    assert "AGGREGATE" not in plan(f"(GENERIC_PLAN) {TOTAL}")
    assert one(sessions[0], TOTAL) == 200


def test_a_lone_copy_from_a_table_to_a_stream_is_serializable(weir):
    first, second = (psycopg.connect(weir.dsn, autocommit=True) for _ in range(2))
    first.execute("CREATE STREAM copies (n bigint)")
    first.execute("CREATE TABLE counter (n bigint); INSERT INTO counter VALUES (0)")
    first.execute("BEGIN")
    first.execute("UPDATE counter SET n = (SELECT count(*) + 1 FROM copies)")
    second.execute("INSERT INTO copies SELECT n FROM counter")
    with pytest.raises(errors.SerializationFailure):
        first.execute("COMMIT")

    done = threading.Event()

    def count_up():
        while not done.is_set():
            first.execute("UPDATE counter SET n = n + 1")

    with ThreadPoolExecutor() as pool:
        counting = pool.submit(count_up)
        try:
            copy = "INSERT INTO copies SELECT max(n) FROM counter, range(99999) RETURNING n"
            copied = [second.execute(copy).fetchone()[0] for _ in range(30)]
        finally:
            done.set()
        counting.result()
    assert [n for (n,) in second.execute("SELECT n FROM copies ORDER BY _offset")] == [0, *copied]
