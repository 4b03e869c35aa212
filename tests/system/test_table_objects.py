"""What PostgreSQL has no match for: streams' names, publishing, crashes and limits."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from confluent_kafka import KafkaException
from helpers import create_stream, delete_stream, list_streams
from stored import Writer, consumed, sql
from test_definitions import SCRIPTS, statements_in

COUNTING = """
CREATE TABLE totals (n bigint);
INSERT INTO totals VALUES (0);
CREATE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN UPDATE totals SET n = n + NEW.amount; RETURN NULL; END';
"""


def state_of(session, statement):
    """The SQLSTATE, or None if it succeeds."""
    try:
        session.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate
    return None


def connect(server):
    return psycopg.connect(server.dsn, autocommit=True)


def check_states(server, expected):
    with connect(server) as session:
        assert {statement: state_of(session, statement) for statement in expected} == expected


def published(server, stream):
    """What a consumer makes of the stream: the last value of each key that has one."""
    last = {record.key: record.value for record in consumed(server, stream)}
    return [json.loads(last[key]) for key in sorted(last) if last[key] is not None]


def test_tables_streams_and_views_share_their_names(weir):
    sql(weir, "CREATE TABLE t (a int); CREATE STREAM s (a int); CREATE VIEW v AS FROM t")
    check_states(
        weir,
        {
            "CREATE STREAM t (a int)": "42P07",
            "CREATE STREAM IF NOT EXISTS t (a int)": None,
            "CREATE VIEW t AS SELECT 1": "42P07",
            "CREATE OR REPLACE VIEW t AS SELECT 1": "42809",
            "CREATE TABLE s (a int)": "42P07",
            "CREATE TABLE v (a int)": "42P07",
            "CREATE WINDOW t ON s ROWS 1": "42P07",
            "ALTER TABLE t RENAME TO s": "42P07",
            "ALTER TABLE s ADD b int": "42809",
            "DROP TABLE s": "42809",
            "DROP TABLE v": "42809",
            "DROP VIEW t": "42809",
            "CREATE INDEX ON s (a)": "42809",
        },
    )
    with pytest.raises(KafkaException, match="the name of a table"):
        create_stream(weir, "t")
    sql(weir, "ALTER TABLE t RENAME TO u")
    check_states(weir, {"FROM v": "42P01", "CREATE STREAM u (a int)": "42P07"})
    create_stream(weir, "t")
    sql(weir, "DROP TABLE u")
    create_stream(weir, "u")


def test_a_name_stays_taken_while_any_transaction_may_commit_it(weir):
    with connect(weir) as first, connect(weir) as second:
        for session in first, second:
            session.execute("BEGIN; CREATE TABLE t (a int)")
        first.execute("ROLLBACK")
        assert state_of(first, "CREATE STREAM t (a int)") == "42P07"
        second.execute("COMMIT")
        second.execute("BEGIN; DROP TABLE t; CREATE TABLE gone (a int PRIMARY KEY) WITH (publish)")
        assert state_of(first, "CREATE STREAM t (a int)") == "42P07"
        second.execute("ROLLBACK")
        assert state_of(first, "CREATE STREAM t (a int)") == "42P07"
        assert state_of(first, "CREATE STREAM gone (a int)") is None


def test_one_of_those_that_race_for_a_name_gets_it(shared_weir):
    forms = ["TABLE {} (a int)", "TABLE {} (a int PRIMARY KEY) WITH (publish)", "STREAM {} (a int)"]
    forms.append("VIEW {} AS SELECT 1 AS a")

    def race(form):
        with connect(shared_weir) as session:
            return [state_of(session, f"CREATE {form.format(f'raced{n}')}") for n in range(15)]

    with ThreadPoolExecutor(len(forms)) as pool:
        for states in zip(*pool.map(race, forms), strict=True):
            assert sorted(states, key=str) == ["42P07", "42P07", "42P07", None]


def test_a_crash_keeps_what_was_committed_and_frees_the_rest(weir):
    sql(weir, "CREATE SCHEMA app; CREATE STREAM payments (amount int)")
    sql(weir, COUNTING)
    sql(
        weir,
        """CREATE TRIGGER adds AFTER INSERT ON payments FOR EACH ROW WHEN (NEW.amount > 1)
             EXECUTE FUNCTION add_up();
        CREATE WINDOW recent ON payments ROWS 2 SLIDE 1;
        CREATE TABLE app.p (id serial PRIMARY KEY, code varchar(2) UNIQUE CHECK (code <> 'no'),
          twice int GENERATED ALWAYS AS (id * 2) STORED) WITH (publish = true);
        CREATE TABLE app.c (id int REFERENCES app.p ON DELETE CASCADE) PARTITION BY HASH (id);
        INSERT INTO app.p (code) VALUES ('a'); INSERT INTO app.c VALUES (1)""",
    )
    with connect(weir) as session:
        session.execute(
            "BEGIN; DROP TABLE app.c; CREATE TABLE lost (a int PRIMARY KEY) WITH (publish)"
        )
        weir.kill()
        session.close()
    weir.start()
    check_states(
        weir,
        {
            "INSERT INTO app.p (code) VALUES ('b')": None,
            "INSERT INTO app.p (code) VALUES ('a')": "23505",
            "INSERT INTO app.p (code) VALUES ('no')": "23514",
            "INSERT INTO app.p (code) VALUES ('abc')": "22001",
            "INSERT INTO app.c VALUES (9)": "23503",
            "DELETE FROM app.p WHERE id = 1": None,
            "INSERT INTO payments VALUES (1), (2), (4)": None,
            "CREATE STREAM app.c (a int)": "42P07",
            "CREATE STREAM lost (a int)": None,
        },
    )
    assert published(weir, "app.p") == [{"id": 2, "code": "b", "twice": 4}]
    assert sql(weir, "SELECT (FROM totals), (SELECT count(*) FROM app.c)") == [(6, 0)]
    assert sql(weir, "FROM recent ORDER BY 1") == [(2,), (4,)]
    check_states(weir, {"DROP SCHEMA app": "2BP01", "DROP SCHEMA app CASCADE": None})
    assert set(list_streams(weir)) == {"payments", "lost"}


def test_a_published_stream_follows_its_table(weir):
    sql(
        weir, "CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES (1, 'x'), (2, 'y')"
    )
    sql(weir, "ALTER TABLE t SET (publish = true)")
    assert published(weir, "t") == [{"id": 1, "a": "x"}, {"id": 2, "a": "y"}]
    sql(weir, "DELETE FROM t WHERE id = 1; ALTER TABLE t ADD n int DEFAULT 7")
    sql(weir, "ALTER TABLE t RENAME a TO b")
    assert published(weir, "t") == [{"id": 2, "b": "y", "n": 7}]
    check_states(
        weir,
        {
            "ALTER TABLE t RENAME TO u": "0A000",
            "ALTER TABLE t RENAME id TO key": "0A000",
            "ALTER TABLE t ALTER id TYPE text": "0A000",
            "ALTER TABLE t DROP id": "0A000",
            "ALTER TABLE t DROP CONSTRAINT t_pkey": "0A000",
            "ALTER TABLE t SET (publish = off), SET (publish = on)": "55006",
            "CREATE TABLE keyless (a int) WITH (publish = true)": "55000",
            'CREATE TABLE "no topic" (a int PRIMARY KEY) WITH (publish = true)': "42602",
        },
    )
    again = """DROP TABLE t; CREATE TABLE t (k text PRIMARY KEY) WITH (publish);
      INSERT INTO t VALUES ('z')"""
    sql(weir, f"BEGIN; {again}; ROLLBACK")
    assert published(weir, "t") == [{"id": 2, "b": "y", "n": 7}]
    sql(weir, again)
    assert published(weir, "t") == [{"k": "z"}]
    sql(weir, "ALTER TABLE t SET (publish = false)")
    assert not list_streams(weir)
    sql(weir, "ALTER TABLE t SET (publish = true)")
    assert len(consumed(weir, "t")) == 1
    sql(weir, "DROP TABLE t")
    assert not list_streams(weir)


def test_a_stream_keeps_what_its_triggers_and_windows_need(weir):
    sql(weir, "CREATE STREAM payments (amount int, note text, other text)")
    sql(weir, COUNTING)
    sql(weir, "CREATE TRIGGER adds AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION add_up()")
    check_states(
        weir,
        {
            "DROP STREAM payments": "2BP01",
            "ALTER STREAM payments RENAME amount TO sum": "2BP01",
            "ALTER STREAM payments ALTER amount TYPE bigint, DROP other": None,
            "CREATE WINDOW recent ON payments ROWS 5": None,
            "ALTER STREAM payments DROP note": "2BP01",
            "ALTER STREAM payments ADD extra int": None,
            "INSERT INTO payments VALUES (3, 'a', 1)": None,
        },
    )
    delete_stream(weir, "payments")
    weir.restart()
    sql(weir, "UNDROP STREAM payments")
    Writer(weir).send("payments", {"amount": 4})
    assert sql(weir, "SELECT n, (SELECT count(*) FROM recent) FROM totals") == [(7, 2)]

    delete_stream(weir, "payments")
    sql(weir, "CREATE STREAM payments (amount int); INSERT INTO payments VALUES (100)")
    sql(weir, "ALTER TABLE totals ADD more int; DROP TRIGGER adds; DROP WINDOW recent")
    assert sql(weir, "SELECT n FROM totals") == [(7,)]

    sql(weir, "CREATE TRIGGER adds AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION add_up()")
    sql(weir, "CREATE WINDOW recent ON payments ROWS 5")
    sql(weir, "DROP STREAM payments CASCADE")
    check_states(weir, {"FROM recent": "42P01", "DROP FUNCTION add_up": None})


def test_a_trigger_is_checked_again_when_what_it_uses_changes(weir):
    writer = Writer(weir)
    writer.send("payments", {"amount": 1})
    sql(weir, COUNTING)
    create = """CREATE OR REPLACE TRIGGER adds AFTER INSERT ON payments FOR EACH ROW
      EXECUTE FUNCTION add_up()"""
    sql(weir, create)
    with_fee = """CREATE OR REPLACE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN UPDATE totals SET n = n + NEW.amount + NEW.fee; RETURN NULL; END'"""
    writer.send("payments", {"amount": 2, "fee": 10})
    check_states(weir, {with_fee: "42703", "FROM totals": None, create: None})
    sql(weir, with_fee)
    writer.send("payments", {"amount": 4, "fee": 100})
    assert sql(weir, "FROM totals") == [(106,)]
    with connect(weir) as session:
        notices = []
        session.add_notice_handler(lambda one: notices.append((one.severity, one.message_primary)))
        session.execute("ALTER TABLE totals RENAME n TO sum")
        session.execute("ALTER TABLE totals RENAME sum TO n")
    ((severity, message),) = notices
    assert severity == "WARNING"
    assert message.startswith("trigger adds on stream payments now fails")


def test_what_is_unsupported_or_senseless_is_refused(shared_weir):
    sql(
        shared_weir,
        "CREATE STREAM s (ts timestamptz, n int); CREATE TABLE t (a int, ts timestamptz)",
    )
    sql(shared_weir, "CREATE WINDOW w ON s RANGE '1 hour' SLIDE INTERVAL '1 minute' BY ts")
    sql(
        shared_weir,
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    )
    triggers = {
        "BEFORE INSERT ON s FOR EACH ROW": "0A000",
        "AFTER DELETE ON s": "0A000",
        "INSTEAD OF INSERT ON t": "0A000",
        "AFTER INSERT ON t ON ERROR PAUSE": "0A000",
        "AFTER INSERT ON t FROM BEGINNING": "42809",
        "AFTER INSERT ON w": "42809",
        "AFTER SLIDE ON s": "42809",
        "EVERY INTERVAL '0 seconds'": "22023",
        "EVERY INTERVAL '1 month'": "22023",
        "EVERY 5": "42804",
    }
    windows = {
        "t ROWS 1": "42809",
        "missing ROWS 1": "42P01",
        "s ROWS 0": "22023",
        "s ROWS 2 SLIDE 3": "22023",
        "s RANGE '1 hour' SLIDE '-1 hour' BY ts": "22023",
        "s RANGE '999999 days' SLIDE '1 hour' BY ts": "22023",
        "s RANGE '1 hour' SLIDE '1 hour' BY n": "42804",
        "s RANGE '1 hour' SLIDE '1 hour' BY missing": "42703",
    }
    unsupported = [
        "CREATE TEMP TABLE x (a int)",
        "CREATE TABLE x ()",
        'CREATE TABLE x (a int, "A" int)',
        "CREATE TABLE x (a int) INHERITS (t)",
        "CREATE TABLE x (a int) PARTITION BY RANGE (a)",
        "CREATE TABLE x (a int) WITH (autovacuum_enabled = off)",
        "CREATE TABLE x (a int UNIQUE DEFERRABLE)",
        "CREATE TABLE x (a int, EXCLUDE USING gist (a WITH =))",
        'CREATE TABLE x (a text COLLATE "C")',
        "CREATE INDEX ON t USING gin (a)",
        "CREATE UNIQUE INDEX ON w (n)",
        "ALTER TABLE t SET SCHEMA elsewhere",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE FUNCTION g() RETURNS int LANGUAGE plpython3u AS 'return 1'",
        "CREATE FUNCTION g(VARIADIC a int[]) RETURNS int LANGUAGE sql AS 'SELECT 1'",
        "CREATE TYPE mood AS ENUM ('good')",
    ]
    check_states(
        shared_weir,
        {f"CREATE TRIGGER x {form} EXECUTE FUNCTION f()": state for form, state in triggers.items()}
        | {f"CREATE WINDOW x ON {form}": state for form, state in windows.items()}
        | dict.fromkeys(unsupported, "0A000")
        | {
            "CREATE TABLE x (_row int)": "42701",
            "ALTER TABLE w ADD a int": "42809",
            "DROP TABLE w": "42809",
            "CREATE INDEX ON t (a) WHERE ts > '2026-01-01'": "42P17",
            "CREATE INDEX ON t ((a / 2)) WHERE ts > '2026-01-01 00:00+01'": None,
        },
    )


def test_limits_are_named(shared_weir):
    def listed(form, count):
        return ", ".join(form.format(number) for number in range(count))

    function = "CREATE FUNCTION many({}) RETURNS int LANGUAGE sql AS 'SELECT 1'"
    check_states(
        shared_weir,
        {
            f"CREATE TABLE wide ({listed('c{} int', 1601)})": "54011",
            f"CREATE TABLE wide ({listed('c{} int', 100_000)})": "54000",
            f"CREATE TABLE wide ({listed('c{} int UNIQUE', 200)})": "54000",
            f"CREATE TABLE wide ({listed('c{} int', 1600)})": None,
            "INSERT INTO wide (c1599) VALUES (1)": None,
            "ALTER TABLE wide ADD more int": "54011",
            f"CREATE INDEX ON wide ({listed('c{}', 33)})": "54011",
            f"CREATE INDEX ON wide ({listed('c{}', 32)})": None,
            function.format(listed("int", 101)): "54023",
            function.format(listed("int", 100)): None,
            f"CREATE TABLE {'n' * 64} (a int)": "42622",
            f"CREATE TABLE {'n' * 63} ({'c' * 64} int)": "42622",
            f"CREATE TABLE {'n' * 63} ({'c' * 63} serial UNIQUE)": None,
            f"CREATE TABLE deep (a int CHECK ({'NOT ' * 100_000} true))": "54001",
            f"CREATE TABLE deep (a int{'[]' * 100_000})": "54001",
        },
    )


def test_mangled_definitions_get_ordinary_errors(weir):
    chance = random.Random(7)
    with connect(weir) as session:
        for script in SCRIPTS:
            session.execute(f"CREATE SCHEMA {script.stem}; SET search_path = {script.stem}")
            for statement, _ in statements_in(script.read_text()):
                words = statement.split()
                if words[0] not in {"CREATE", "ALTER", "DROP", "COMMENT"}:
                    continue
                place = chance.randrange(1, len(words))
                words[place : place + chance.randrange(3)] = chance.sample(
                    words, chance.randrange(2)
                )
                for text in (
                    " ".join(words),
                    statement[: chance.randrange(len(statement))],
                    statement,
                ):
                    assert state_of(session, text) != "XX000", text
    weir.restart()
