"""Events that routines emit, and the changes of published tables, as Kafka consumers see them."""

import itertools
import json
import random

import psycopg
import pytest
from helpers import create_stream, kcat

NAMES = (f"e{number}" for number in itertools.count())


@pytest.fixture
def sql(shared_weir):
    with psycopg.connect(shared_weir.dsn, autocommit=True) as connection:
        yield connection


def records(server, stream, shape="%k %s"):
    """One for each record, by partition and offset. NULL stands for a missing part."""
    text = kcat(server, "-C", "-t", stream, "-e", "-q", "-Z", "-f", f"%p %o {shape}<end>")
    parts = (record.split(b" ", 2) for record in text.split(b"<end>")[:-1])
    return sorted((int(partition), int(offset), rest) for partition, offset, rest in parts)


def attempt(sql, statement):
    try:
        sql.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate
    return None


def check_twins(sql, create, inserts, columns):
    """Each INSERT must do from a routine what it does from a session. Gives the records' count."""
    by_session, by_routine = next(NAMES), next(NAMES)
    for name in (by_session, by_routine):
        create(name)
    for insert in inserts:
        expected = attempt(sql, f"INSERT INTO {by_session} {insert}")
        found = attempt(sql, f"DO $$ BEGIN INSERT INTO {by_routine} {insert}; END $$")
        assert found == expected, insert
    # A session's commit may leave markers, which take offsets.
    query = f"SELECT _partition, _key, _headers, {columns} FROM @ ORDER BY _partition, _offset"
    expected = sql.execute(query.replace("@", by_session)).fetchall()
    assert sql.execute(query.replace("@", by_routine)).fetchall() == expected
    return len(expected)


@pytest.mark.parametrize(
    ("format", "key"),
    [("json", "id"), ("json", "name"), ("json", "day"), ("avro", "id, name"), ("protobuf", "id")],
)
def test_a_routine_writes_a_declared_stream_as_a_session_does(sql, format, key):
    columns = "id bigint NOT NULL, name text DEFAULT 'n' || 1, day date DEFAULT '2020-01-01',"
    columns += " price numeric(6,2), ok boolean"
    # Lists cannot be overwritten in place, so they take another path.
    columns += ", tags text[]" if key == "name" else ""
    inserts = [
        "VALUES (1, 'a name that is too long to be held inline', '2024-02-29', 1.005, true)",
        "VALUES (2, 'b', DEFAULT, NULL, NULL), ('3', DEFAULT, DATE '2001-01-01', 7, 'no')",
        "(price, id) SELECT n / 4.0, n FROM generate_series(-5, 30) AS n",
        "(id, tags) VALUES (4, ARRAY['x', 'y']), (5, NULL), (6, '{z}')",
        "(id, _partition, _headers) VALUES (7, 2, [{'key': 'h', 'value': 'v'::bytea}])",
        "VALUES (8, 'kept only if all are'), (NULL, 'x')",
        "(id, price) VALUES (9, 10000)",
        "(id, ok) VALUES (9, 1)",
        "(id, _partition) VALUES (9, 5)",
        "(id, _offset) VALUES (9, 5)",
        "(id, nope) VALUES (9, 5)",
        "(id) VALUES (9) ON CONFLICT DO NOTHING",
        "(id, name) VALUES (9, repeat('x', 9000000))",
    ]
    options = f"format = '{format}', key = '{key}', partitions = 5"

    def create(name):
        sql.execute(f"CREATE STREAM {name} ({columns}) WITH ({options})")

    # The other formats begin with the id of the stream's own schema.
    value = "_value" if format == "json" else "octet_length(_value), *"
    assert check_twins(sql, create, inserts, value) >= 40


def test_a_routine_writes_a_stream_without_a_schema_as_a_session_does(shared_weir, sql):
    inserts = [
        "VALUES (1)",
        "(a, b, c) VALUES (1, 'x', DATE '2020-01-02')",
        "(b, a) VALUES ('y', 2.50), (NULL, '3'), ('z', DEFAULT)",
        "(a) VALUES ('not a number')",
        "VALUES (4, 'w', '2021-03-04')",
        "(a, d) SELECT n, ARRAY[n] FROM generate_series(1, 3) AS n",
        """(_key, _value) VALUES ('k', '{"a": 5}'), ('k', NULL)""",
        "(a, _value) VALUES (1, '{}')",
    ]
    assert check_twins(sql, lambda name: create_stream(shared_weir, name), inserts, "_value") == 10


def test_a_refusal_comes_at_once_and_a_rollback_takes_events_back(shared_weir, sql):
    name = next(NAMES)
    sql.execute(f"CREATE STREAM {name} (n int NOT NULL)")
    sql.execute(f"""DO $$ DECLARE got int; BEGIN
        FOR i IN 1..4 LOOP
          BEGIN
            INSERT INTO {name} VALUES (i * 10) RETURNING n + 1 INTO got;
            INSERT INTO {name} VALUES (CASE WHEN i % 2 = 0 THEN got END);
          EXCEPTION WHEN not_null_violation THEN INSERT INTO {name} VALUES (-i);
          END;
        END LOOP;
      END $$""")
    values = [json.loads(value)["n"] for *_, value in records(shared_weir, name, "%s")]
    assert values == [-1, 20, 21, -3, 40, 41]


def test_triggers_see_what_is_written_to_a_stream_without_a_schema(shared_weir, sql):
    name = next(NAMES)
    create_stream(shared_weir, name)
    sql.execute(f"INSERT INTO {name} (n, word) VALUES (1, 'a')")
    sql.execute(f"CREATE TABLE {name}_seen (n bigint, word text)")
    sql.execute(f"""CREATE FUNCTION {name}_f() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO {name}_seen VALUES (NEW.*); RETURN NULL; END $$""")
    sql.execute(f"CREATE TRIGGER t AFTER INSERT ON {name} FOR EACH ROW EXECUTE FUNCTION {name}_f()")
    insert = f"INSERT INTO {name} (more, n, _key) VALUES (true, 2.0, 'k'), ('x', %s, NULL)"
    returned = sql.execute(f"{insert} RETURNING *", ["3"]).fetchall()
    assert returned == [(2, None, True), (3, None, "x")]
    assert attempt(sql, f"INSERT INTO {name} (n) VALUES (2.5)") == "22003"
    assert sql.execute(f"SELECT * FROM {name}_seen ORDER BY n").fetchall() == [(2, None), (3, None)]
    assert [rest for *_, rest in records(shared_weir, name)][1:] == [
        b'k {"more":true,"n":2}',
        b'NULL {"more":"x","n":3}',
    ]


def test_a_routine_only_appends_to_streams(sql):
    name = next(NAMES)
    sql.execute(f"CREATE STREAM {name} (n int)")
    sql.execute(f"CREATE WINDOW {name}_w ON {name} ROWS 2 SLIDE 1")
    sql.execute(f"CREATE VIEW {name}_v AS SELECT * FROM {name}")
    for statement, state in [
        ("DELETE FROM @", "0A000"),
        ("UPDATE @ SET n = 1", "0A000"),
        ("TRUNCATE @", "0A000"),
        ("INSERT INTO @ (_value) VALUES ('{}')", "0A000"),
        ("INSERT INTO @_w VALUES (1)", "42809"),
        ("DELETE FROM @_w", "42809"),
        ("TRUNCATE @_w", "42809"),
        ("INSERT INTO @_v VALUES (1)", "42809"),
    ]:
        assert attempt(sql, f"DO $$ BEGIN {statement.replace('@', name)}; END $$") == state, (
            statement
        )


def test_a_consumer_rebuilds_a_published_table(weir):
    chance = random.Random(1)
    writes = [
        "INSERT INTO stock VALUES ({n}, 'k{m}', {m}.5, NULL), ({m}, 'k{n}', 0, 'é')",
        "INSERT INTO stock VALUES ({n}, 'k{m}') ON CONFLICT (shop, sku) DO UPDATE SET note = 'up'",
        "UPDATE stock SET price = price + 1 WHERE shop = {n}",
        "UPDATE stock SET sku = 'k{m}' WHERE shop = {n} AND sku = 'k{n}'",
        "DELETE FROM stock WHERE shop = {n} AND sku < 'k{m}'",
        "UPDATE shops SET id = id + 10 WHERE id = {n}; UPDATE shops SET id = {n} WHERE id > 9",
        "BEGIN; DELETE FROM stock; ROLLBACK",
    ]

    def write(count):
        with psycopg.connect(weir.dsn, autocommit=True) as sql:
            for _ in range(count):
                text = chance.choice(writes).format(n=chance.randrange(8), m=chance.randrange(8))
                assert attempt(sql, text) in (None, "23505")

    def check():
        rebuilt = {}
        for *_, record in records(weir, "stock"):
            key, value = record.split(b" ", 1)
            rebuilt[key] = value
        rows = [(json.loads(k), json.loads(v)) for k, v in rebuilt.items() if v != b"NULL"]
        assert all(key == {"shop": row["shop"], "sku": row["sku"]} for key, row in rows)
        with psycopg.connect(weir.dsn) as sql:
            stored = sql.execute("SELECT shop, sku, price::float8, note FROM stock").fetchall()
        names = ("shop", "sku", "price", "note")
        assert {tuple(row.get(name) for name in names) for _, row in rows} == set(stored)
        return len(stored)

    with psycopg.connect(weir.dsn, autocommit=True) as sql:
        sql.execute("CREATE TABLE shops (id int PRIMARY KEY)")
        sql.execute("INSERT INTO shops SELECT * FROM generate_series(0, 7)")
        sql.execute("""CREATE TABLE stock (shop int REFERENCES shops ON UPDATE CASCADE, sku text,
            price numeric(8,2), note text, PRIMARY KEY (shop, sku)) WITH (publish = true)""")
    write(120)
    assert check() > 5
    weir.kill()
    weir.start()
    write(60)
    assert check() > 5
    with psycopg.connect(weir.dsn, autocommit=True) as sql:
        sql.execute("TRUNCATE stock")
    assert check() == 0
