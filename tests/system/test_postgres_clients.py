"""Real drivers, with their default settings, against the server."""

import asyncio
import datetime as dt
import json
import math
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import asyncpg
import psycopg
import pytest
from helpers import kcat, run, wait_until
from psycopg import errors
from psycopg.types.json import Json, Jsonb

from tools.peers import maven_classpath

ENDLESS = "SELECT count(*) FROM range(1e15::bigint) t(n) WHERE hash(n) = 1"

# A type, and values that must survive the trip to the server and back.
VALUES = {
    "bool": [True, False],
    "int2": [-32768, 32767],
    "int4": [-(2**31), 2**31 - 1],
    "int8": [-(2**63), 2**63 - 1],
    "float4": [1.5, -math.inf],
    "float8": [0.1, 1e300, 5e-324, math.inf],
    "numeric": [Decimal(text) for text in ("0", "-0.001", "10000", "1.50", "9" * 38, "1e-38")],
    "text": ["", "é𝄞'\\", "x" * 100_000],
    "bytea": [b"", bytes(range(256))],
    "date": [dt.date(1, 1, 2), dt.date(2024, 2, 29)],
    "time": [dt.time(0), dt.time(23, 59, 59, 999_999)],
    "timetz": [dt.time(1, 2, 3, tzinfo=dt.timezone(dt.timedelta(hours=-3, minutes=-30)))],
    "timestamp": [dt.datetime(1969, 12, 31, 23, 59, 59, 1), dt.datetime(9999, 1, 1)],
    "timestamptz": [dt.datetime(2024, 7, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))],
    "interval": [dt.timedelta(days=-3, seconds=7, microseconds=5), dt.timedelta(0)],
    "uuid": [uuid.UUID(int=1), uuid.UUID(int=2**128 - 2)],
}


def produce(server, topic, *records):
    kcat(server, "-P", "-t", topic, input="\n".join(map(json.dumps, records)).encode())


@pytest.fixture(scope="module")
def server(shared_weir):
    events = [
        {"id": n, "name": f"n{n}", "score": n / 2, "at": f"2024-01-0{n}T00:00:00Z", "tags": [n]}
        for n in range(1, 10)
    ]
    produce(shared_weir, "events", *events)
    produce(shared_weir, "shop.orders", {"total": 1})
    return shared_weir


@pytest.fixture
def connection(server):
    with psycopg.connect(server.dsn, autocommit=True) as opened:
        yield opened


def psql(server, *commands, **options):
    arguments = [part for command in commands for part in ("-c", command)]
    return run("psql", "-X", "-A", server.dsn, *arguments, **options)


def with_asyncpg(server, work):
    async def main():
        async with asyncpg.create_pool(server.dsn, min_size=1, max_size=1) as pool:
            async with pool.acquire() as acquired:
                await work(acquired)
            assert await pool.fetchval("SELECT 1") == 1

    asyncio.run(main())


def test_psql_runs_several_statements_and_points_at_an_error(server):
    done = psql(server, "SELECT 'é' AS a; SELECT absent FROM events", check=False)
    assert done.stdout.decode() == "a\né\n(1 row)\n"
    line, caret = done.stderr.decode().splitlines()[1:3]
    assert line[caret.index("^") :].startswith("absent")


def test_psql_lists_and_describes_streams(server):
    assert psql(server, r"\dt").stdout.decode().splitlines()[2] == "public|events|table|weir"
    assert b"shop|orders" not in psql(server, r"\dt").stdout
    assert b"shop|orders|table|weir" in psql(server, r"\dt shop.*").stdout
    assert b"shop|weir" in psql(server, r"\dn").stdout
    assert psql(server, r"\d events").stdout.decode().splitlines() == [
        'Table "public.events"',
        "Column|Type|Collation|Nullable|Default",
        "id|bigint|||",
        "name|text|||",
        "score|double precision|||",
        "at|timestamp with time zone|||",
        "tags|bigint[]|||",
    ]


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (r"\l", "weir|weir|UTF8|libc|C|C|||"),
        (r"\du", "weir|"),
        (r"\dn+", "shop|weir||"),
        (r"\dt+", "public|events|table|weir|permanent|||"),
        (r"\d+ events", "id|bigint||||plain|||"),
        ("SHOW TABLES", "shop.orders"),
    ],
)
def test_psql_gives_longer_listings(server, command, line):
    assert line in psql(server, command).stdout.decode().splitlines()


def test_a_session_knows_its_process_id(connection):
    assert connection.execute("SELECT pg_backend_pid()").fetchone() == (
        connection.info.backend_pid,
    )


def test_an_integer_parameter_may_have_leading_zeros(connection):
    assert connection.execute("SELECT %s::int", ["007"]).fetchone() == (7,)


def test_explain_gives_a_line_per_row(connection):
    cursor = connection.execute("EXPLAIN SELECT name FROM events WHERE id > %s", [1])
    assert [column.name for column in cursor.description] == ["QUERY PLAN"]
    lines = [line for (line,) in cursor]
    assert len(lines) > 3 and not any("\n" in line for line in lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dbname": "other"}, 'database "other" does not exist'),
        ({"user": "other"}, 'role "other" does not exist'),
        ({"options": "-c TimeZone=Nowhere"}, "Nowhere"),
        ({"options": "-c absent=1"}, "unrecognized configuration parameter"),
        ({"sslmode": "require"}, "does not support SSL"),
    ],
)
def test_a_refused_connection_says_why(server, options, message):
    with pytest.raises(psycopg.OperationalError, match=message):
        psycopg.connect(server.dsn, **options)


def test_settings_are_reported_and_belong_to_one_session(server, connection):
    options = r"-c TimeZone=Asia/Tokyo --search-path=shop -capplication_name=a\ b"
    with psycopg.connect(server.dsn, options=options, max_protocol_version="latest") as other:
        assert other.info.parameter_status("application_name") == "a b"
        assert other.execute("SELECT total FROM orders").fetchall() == [(1,)]
        other.execute("SET TIME ZONE 'Europe/Paris'")
        assert other.info.parameter_status("TimeZone") == "Europe/Paris"
        assert connection.execute("SHOW TimeZone").fetchone() == ("UTC",)
        other.rollback()
        assert other.info.parameter_status("TimeZone") == "Asia/Tokyo"


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg_round_trips_every_type(connection, binary):
    connection.execute("SET TIME ZONE 'Asia/Kolkata'")
    placeholder = "%b" if binary else "%t"
    for name, values in VALUES.items():
        for value in [*values, None]:
            cursor = connection.execute(f"SELECT {placeholder}::{name}", [value], binary=binary)
            assert cursor.fetchone() == (value,), name
    for wrapper in (Json, Jsonb):
        cursor = connection.execute(f"SELECT {placeholder}", [wrapper({"a": [1]})], binary=binary)
        assert cursor.fetchone() == ({"a": [1]},)
    cursor = connection.execute("SELECT 'NaN'::float8, ~0::uhugeint, {a: [1]}", binary=binary)
    nan, huge, nested = cursor.fetchone()
    assert math.isnan(nan) and (huge, nested) == (2**128 - 1, {"a": [1]})


def test_asyncpg_round_trips_every_type(server):
    async def work(connection):
        infinities = {"date": [dt.date.max, dt.date.min], "timestamp": [dt.datetime.max]}
        for name, values in VALUES.items():
            statement = await connection.prepare(f"SELECT $1::{name}")
            assert [type.name for type in statement.get_parameters()] == [name]
            for value in [None, *values, *infinities.get(name, [])]:
                assert await statement.fetchval(value) == value, name
        assert await connection.fetchval("SELECT isinf($1::date)", dt.date.min)

    with_asyncpg(server, work)


@pytest.mark.parametrize(
    ("sql", "arguments", "types", "row"),
    [
        ("SELECT $1", ["a"], ["text"], ("a",)),
        ("SELECT $1 + 1, 7 / $2", [1, 2], ["int4", "int4"], (2, 3)),
        ("SELECT $2::int", ["unused", 5], ["text", "int4"], (5,)),
        ("SELECT $1::numeric * 2, $1::numeric / 2", [None], ["numeric"], (None, None)),
        ("SELECT $1::int, $1::int + 1", [1], ["int4"], (1, 2)),
        ("SELECT count(*) FROM range($1::int)", [4], ["int4"], (4,)),
        ("SELECT date_trunc($1, DATE '2024-05-05')::text", ["year"], ["text"], None),
        ("SELECT id * $1::int FROM events WHERE id = 2", [3], ["int4"], (6,)),
        ("SELECT id FROM events WHERE id = $1::int", [2], ["int4"], (2,)),
        ("SELECT id * $1 FROM events WHERE name = $2", [3, "n2"], ["int8", "text"], (6,)),
        ("SELECT id FROM events WHERE score > $1 LIMIT $2", [4.0, 1], ["float8", "int8"], (9,)),
        ("SELECT id FROM events WHERE name LIKE $1 AND _offset > $2", ["n%", 7], None, (9,)),
        ("SELECT id FROM events WHERE id BETWEEN $1 AND $2 OR id IN ($3)", [2, 2, 0], None, (2,)),
        (
            'SELECT id FROM events WHERE "at" > $1',
            [dt.datetime(2024, 1, 8, 1, tzinfo=dt.UTC)],
            ["timestamptz"],
            (9,),
        ),
    ],
)
def test_parameter_types_are_inferred(server, sql, arguments, types, row):
    async def work(connection):
        statement = await connection.prepare(sql)
        assert types in (None, [type.name for type in statement.get_parameters()])
        assert tuple(await statement.fetchrow(*arguments)) == (row or ("2024-01-01 00:00:00",))

    with_asyncpg(server, work)


def test_bad_parameters_are_refused(connection):
    for sql, value, error in [
        ("SELECT id FROM events WHERE id = %s", "1.5", errors.InvalidTextRepresentation),
        ("SELECT %s::date", "soon", errors.InvalidDatetimeFormat),
        ("SELECT %b", Decimal("NaN"), errors.FeatureNotSupported),
        ("SELECT %b", Decimal("1e40"), errors.NumericValueOutOfRange),
        ("SELECT %s", [[1], [2]], errors.FeatureNotSupported),
    ]:
        with pytest.raises(error):
            connection.execute(sql, [value])
    listed = connection.execute("SELECT 2 = ANY(%s::json::bigint[])", ["[1, 2]"])
    assert listed.fetchone() == (True,)


def test_psycopg_transactions_and_pipelines(server):
    with psycopg.connect(server.dsn) as connection:
        for n in range(1, 9):
            found = connection.execute("SELECT name FROM events WHERE id = %s", [n])
            assert found.fetchall() == [(f"n{n}",)]
        with pytest.raises(errors.DivisionByZero), connection.transaction():
            connection.execute("SELECT 1 / 0")
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS
        connection.rollback()
        with connection.pipeline():
            cursors = [connection.execute("SELECT %s * 1000", [n]) for n in range(200)]
        assert [cursor.fetchone()[0] for cursor in cursors] == list(range(0, 200_000, 1000))


def test_cursors_interleave_and_each_keeps_its_cut(server):
    produce(server, "growing", *({"n": n} for n in range(5000)))

    async def work(connection):
        async with connection.transaction():
            first = await connection.cursor("SELECT n FROM growing")
            assert [n for (n,) in await first.fetch(3)] == [0, 1, 2]
            produce(server, "growing", {"n": 5000})
            endless = await connection.cursor("SELECT * FROM range(1e15::bigint)")
            assert [n for (n,) in await endless.fetch(2)] == [0, 1]
            assert await connection.fetchval("SELECT count(*) FROM growing") == 5001
            assert [n for (n,) in await first.fetch(9000)] == list(range(3, 5000))

    with_asyncpg(server, work)


@pytest.mark.parametrize("condition", ["true", "$1"])
def test_a_prepared_statement_never_changes_its_result_type(server, condition):
    topic = f"widening{len(condition)}"
    sql, arguments = f"SELECT x FROM {topic} WHERE {condition}", [True] * condition.count("$")
    produce(server, topic, {"x": 1})

    async def work(connection):
        statement = await connection.prepare(sql)
        assert await connection.fetchval(sql, *arguments) == 1
        produce(server, topic, {"x": 2, "other": 1})
        assert [x for (x,) in await statement.fetch(*arguments)] == [1, 2]
        produce(server, topic, {"x": 2.5})
        with pytest.raises(asyncpg.InvalidCachedStatementError):
            await statement.fetch(*arguments)
        # The driver knows this error, and prepares its own cached statement again.
        assert [x for (x,) in await connection.fetch(sql, *arguments)] == [1, 2, 2.5]

    with_asyncpg(server, work)


def test_notices_reach_the_client_unless_silenced(server, connection):
    kcat(server, "-P", "-t", "mixed", input=b'{"a": 1}\nnot json\n')
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    connection.execute("SELECT a FROM mixed; COMMIT")
    connection.execute("SET client_min_messages = error; SELECT a FROM mixed; COMMIT")
    assert len(notices) == 2
    assert "1 record" in notices[0] and "no transaction" in notices[1]


@pytest.mark.parametrize("sql", [ENDLESS, "SELECT pg_sleep(1000)"], ids=["busy", "sleeping"])
def test_a_query_can_be_cancelled_and_holds_up_no_other(server, connection, sql):
    states = []

    def query():
        try:
            connection.execute(sql)
        except psycopg.Error as error:
            states.append(error.sqlstate)

    thread = threading.Thread(target=query)
    thread.start()
    with psycopg.connect(server.dsn) as other:
        assert other.execute("SELECT count(*) FROM events").fetchone() == (9,)
    wait_until(lambda: connection.cancel_safe() or states)
    thread.join()
    assert states == ["57014"]
    connection.cancel_safe()
    assert connection.execute("SELECT 1").fetchone() == (1,)


def test_jdbc(server):
    driver = maven_classpath("pgjdbc-42.7.15", ["org.postgresql:postgresql:42.7.15"])
    options = ["-XX:TieredStopAtLevel=1", "-Duser.timezone=GMT+05:30", "-cp", driver]
    program = Path(__file__).with_name("JdbcQueries.java")
    output = run("java", *options, program, f"jdbc:postgresql://{server.sql}/weir?user=weir")
    # The driver switches to binary formats at a statement's fifth run.
    assert output.stdout.decode().splitlines() == [
        *(
            f"n{n} {n * 3}.750 0044-03-15 2024-07-01 12:00:00.5 2024-01-0{n}T00:00Z {n} 255 true"
            for n in range(1, 9)
        ),
        "fetched 1000",
        "22012",
        "true",
    ]
