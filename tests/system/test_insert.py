"""INSERT, compared with PostgreSQL wherever that has the same feature."""

import asyncio
import datetime as dt
import json
import uuid
from decimal import Decimal

import asyncpg
import psycopg
import pytest
from helpers import create_stream, kcat
from psycopg import errors
from psycopg.types.json import Json

# Each type, with expressions that it takes and that it refuses.
CASTS = {
    "smallint": "1 -32768 32768 1.5 2.5 -2.5 2.5::float8 '7' '1.5' 'x' '' 1e2 true now() '99999'",
    "bigint": "9223372036854775807 9223372036854775808 -9223372036854775808 1e19 '12'::int 1+2",
    "numeric(6,2)": "1 1.005 -1.005 9999.99 9999.995 '1e2' 'x' '123456' 1.005::float8 .5 true",
    "numeric": "1.5 0.1::float8 123456789012345678.123456789012345678 '1e-18' 7::bigint",
    "real": "1.5 '1e10' '1e50' 1e-60 '0e9' 'x' 16777217 0.1::float8 1e50::float8",
    "double precision": "0.1 1e308 '1e999' 'Infinity' '-inf' 9007199254740993 false",
    "boolean": "true 't' 'off' 'yes' 'maybe' 1 1.0 1=2 NULL",
    "text": r"'' 'é''' 1 1.50 true E'a\nb' $$x$$ '\' 'a'||'b' '2024-01-01'::date",
    "bytea": r"'\x00ff' 'abc' '\001' '\x01'::bytea 1",
    "date": "'2024-02-29' '2023-02-29' 'x' '2024-01-01T10:00:00'::timestamp 1 true",
    "time": "'10:00' '23:59:59.999999' '2024-01-01T10:00:00'::timestamp",
    "timestamp": "'2024-01-01' '2024-01-01T10:00:00.123456' '2024-01-01'::date 'x' 1 "
    "'2024-01-01T10:00:00Z'::timestamptz '2024-01-01T10:00:00+05'",
    "timestamptz": "'2024-01-01' '2024-07-01T10:00:00' '2024-01-01T10:00:00+05:30' "
    "'2024-01-01T10:00:00'::timestamp '2024-13-01T00:00:00Z'",
    "interval": "'1:30:00' '3days' 1",
    "uuid": "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' 'x' 1",
    "json": """'{"a":[1,2]}' '1' '{' '"x"'::json""",
    "integer[]": "'{1,NULL}' '{}' ARRAY[1,2] ARRAY[1.5] '{x}' ARRAY[3000000000] ARRAY[true]",
}
VALUES = {
    "boolean": True,
    "smallint": -5,
    "bigint": 2**63 - 1,
    "double precision": 0.1,
    "numeric(20,4)": Decimal("-12345678901234.5678"),
    "text": "é'\\\n",
    "bytea": bytes(range(256)),
    "date": dt.date(2024, 2, 29),
    "time": dt.time(1, 2, 3, 4),
    "timestamp": dt.datetime(1969, 12, 31, 23, 59, 59, 1),
    "timestamptz": dt.datetime(2024, 7, 1, 12, tzinfo=dt.UTC),
    "interval": dt.timedelta(days=3, seconds=7),
    "uuid": uuid.UUID(int=2**127 + 5),
    "text[]": ["a,b", None, '"'],
    "bigint[]": [1, None],
}
COLUMNS = ", ".join(f"c{place} {kind}" for place, kind in enumerate(VALUES))


def consume(server, topic, shape="%s"):
    return (
        kcat(server, "-C", "-t", topic, "-e", "-q", "-Z", "-f", shape + "\n")
        .decode()
        .split("\n")[:-1]
    )


@pytest.mark.parametrize("kind", CASTS)
def test_values_are_cast_as_postgres_casts_them(pair, kind):
    pair.create(f"n int, v {kind}")
    pair.run("SET TimeZone = 'America/New_York'")
    taken = []
    for place, value in enumerate(CASTS[kind].split()):
        outcome = pair.run(f"INSERT INTO @ VALUES ({place}, {value})")
        assert pair.run(f"INSERT INTO @ SELECT {100 + place}, {value}")[1] == outcome[1]
        taken += [] if isinstance(outcome, str) else [f"({200 + place}, {value})"]
    pair.run(f"INSERT INTO @ VALUES {', '.join(taken)}")
    assert len(pair.run("SELECT * FROM @ ORDER BY n")[2]) == 3 * len(taken)


@pytest.mark.parametrize("format", ["json", "json_schema", "avro", "protobuf"])
def test_parameters_of_every_type_come_back(pair, format):
    pair.create(COLUMNS, f"format = '{format}'")
    row = list(VALUES.values())
    for mark in ("%t", "%b"):
        places = f"({', '.join([mark] * len(row))})"
        pair.run(f"INSERT INTO @ VALUES {places}, {places} RETURNING *", row + [None] * len(row))
    assert pair.run("SELECT * FROM @ WHERE c0")[2] == [tuple(row)] * 2


def test_parameters_take_the_types_of_their_columns(shared_weir, postgres, pair):
    pair.create(COLUMNS)
    places = ", ".join(f"${place + 1}" for place in range(len(VALUES)))

    async def insert(dsn):
        connection = await asyncpg.connect(dsn)
        types = []
        for source in (f"VALUES ({places})", f"SELECT {places}"):
            statement = await connection.prepare(f"INSERT INTO {pair.name} {source}")
            await statement.executemany([list(VALUES.values())] * 3)
            types.append([parameter.name for parameter in statement.get_parameters()])
        mixed = f"INSERT INTO {pair.name} (c2, c5) VALUES ($1 + 1::bigint, (SELECT upper($2)))"
        returned = await connection.fetch(mixed + " RETURNING c2, c5, $3::int AS n", 1, "a", 3)
        await connection.close()
        return types, [dict(row) for row in returned]

    assert asyncio.run(insert(shared_weir.dsn)) == asyncio.run(insert(postgres))
    pair.run("SELECT * FROM @ ORDER BY c2")


def test_column_lists_defaults_and_returning(pair):
    pair.create("""id int NOT NULL DEFAULT 6 * 7, "Mixed Case" text DEFAULT 'x', n bigint""")
    pair.create("a int NOT NULL, b text", name="@_strict")
    pair.script("""
        INSERT INTO @ DEFAULT VALUES RETURNING *
        INSERT INTO @ VALUES (1)
        INSERT INTO @ VALUES (DEFAULT, DEFAULT, DEFAULT), (2, NULL, 3) RETURNING n, id + 1 AS next
        INSERT INTO public.@ AS x (n, ID) VALUES (4, 5) RETURNING x.id, "Mixed Case"
        INSERT INTO @ (n) SELECT g FROM generate_series(100, 5000) g RETURNING id + n
        INSERT INTO @ (n) (SELECT 8)
        INSERT INTO @ (SELECT 9)
        INSERT INTO @ (n) VALUES (3), (1), (2) ORDER BY 1 LIMIT 2 RETURNING n
        WITH w AS (SELECT 10 AS n) INSERT INTO @ (n) SELECT n FROM w
        INSERT INTO @ (n) VALUES ((SELECT count(*) FROM @)), ((SELECT count(*) FROM @) + 1)
        INSERT INTO @ SELECT * FROM @ WHERE n < 100
        INSERT INTO @ SELECT * FROM @ WHERE false RETURNING id
        INSERT INTO @ (id) VALUES (1), (NULL)
        INSERT INTO @ (nope) VALUES (1)
        INSERT INTO @ (id, id) VALUES (1, 1)
        INSERT INTO @ (id) VALUES (1, 2)
        INSERT INTO @ (id, n) VALUES (1)
        INSERT INTO @ (id, n) SELECT 1
        INSERT INTO @ VALUES (1, 'a', 2, 3)
        INSERT INTO @ VALUES (1), (2, 'a')
        INSERT INTO @ VALUES (1 / 0)
        INSERT INTO @ VALUES (nope)
        INSERT INTO @ VALUES (1) RETURNING nope
        INSERT INTO @ VALUES (1,)
        INSERT INTO @ VALUES (1
        INSERT INTO @ (n) SELECT 1 / (5000 - g) FROM generate_series(1, 5000) g
        INSERT INTO nowhere VALUES (1)
        INSERT INTO nowhere.nothing VALUES (1)
        INSERT INTO @_strict (b) VALUES ('a')
        INSERT INTO @_strict VALUES (DEFAULT)
        SELECT * FROM @ ORDER BY n, id, "Mixed Case"
    """)


def test_a_default_is_evaluated_for_each_row_and_now_for_each_transaction(pair):
    pair.create("n int, id uuid DEFAULT gen_random_uuid(), ts timestamptz DEFAULT now()")
    for number in range(3):
        pair.run("INSERT INTO @ (n) VALUES (%s), (0)", [number], prepare=True)
    pair.run("INSERT INTO @ (n) SELECT g FROM generate_series(1, 3000) g")
    assert pair.run("SELECT count(DISTINCT id), count(DISTINCT ts) FROM @")[2] == [(3006, 4)]


def test_a_refused_value_names_its_column(pair):
    pair.weir.execute("CREATE STREAM named (price numeric, id int NOT NULL, spot STRUCT(x int))")
    for values, error, column in [
        ("'0.0000000000000000001', 1", errors.NumericValueOutOfRange, "price"),
        ("1e-19, 1", errors.NumericValueOutOfRange, "price"),
        ("0.1234567890123456789::numeric(30, 20), 1", errors.NumericValueOutOfRange, "price"),
        ("1, 'x'", errors.InvalidTextRepresentation, "id"),
        ("1, NULL", errors.NotNullViolation, "id"),
        ("1, 1, {'x': 1, 'y': 2}", errors.DatatypeMismatch, "spot"),
        ("""1, 1, '{"x": 1, "y": 2}'""", errors.InvalidTextRepresentation, "spot"),
    ]:
        with pytest.raises(error, match=f'column "{column}"'):
            pair.weir.execute(f"INSERT INTO named VALUES ({values})")
    pair.weir.execute("""INSERT INTO named VALUES (1, 1, {'x': 1}), (2, 2, '{"x": 2}')""")
    assert pair.weir.execute("SELECT spot FROM named").fetchall() == [({"x": 1},), ({"x": 2},)]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("date", "01/02/03"),
        ("date", "2020-01-01 garbage"),
        ("time", "10:00:00 garbage"),
        ("timestamp", "12/11/10 10:00"),
        ("timestamptz", "2020-07-01 10:00:00 PST"),
    ],
)
def test_a_moment_that_could_be_misread_is_refused(pair, kind, text):
    pair.create(f"v {kind}")
    with pytest.raises(errors.InvalidDatetimeFormat):
        pair.weir.execute(f"INSERT INTO {pair.name} VALUES ('{text}')")


def test_system_columns_reach_consumers(shared_weir, pair):
    create_stream(shared_weir, "db.raw.bytes", partitions=3)
    pair.weir.execute(
        r"""INSERT INTO 'db.raw.bytes' (_key, _value, _timestamp, _partition, _headers) VALUES
        ('\x6b', '{"a":"\\"}', '2024-01-01T00:00:00.123Z', 2, [{'key': 'h', 'value': 'v'}]),
        (7, NULL, '1970-01-01T00:00:01Z', 2, '[{"key": "i", "value": "w"}]')"""
    )
    assert consume(shared_weir, "db.raw.bytes", "%k %s %T %p %h") == [
        r'k {"a":"\\"} 1704067200123 2 h=v',
        "7 NULL 1000 2 i=w",
    ]
    with pytest.raises(errors.GeneratedAlways):
        pair.weir.execute("""INSERT INTO db."raw.bytes" (_offset) VALUES (1)""")
    with pytest.raises(errors.InvalidParameterValue):
        pair.weir.execute("""INSERT INTO db."raw.bytes" (_value, _partition) VALUES ('a', 3)""")


def test_an_inferred_stream_gets_the_values_as_they_were_given(shared_weir, pair):
    kcat(shared_weir, "-P", "-t", "loose", input=b'{"userId":1,"day":"2024-01-01","ok":true}')
    insert = pair.weir.execute
    insert("INSERT INTO loose (userid, extra) VALUES (1.50, 'a'), ('007', 2), (NULL, [1])")
    insert("INSERT INTO loose VALUES (123456789012345678901234567890, '2024-01-01T10:00:00', 'f')")
    insert("INSERT INTO loose (userId, extra) VALUES (%s, %s)", ["0.25", Json({"a": 1})])
    insert("INSERT INTO loose (userId) SELECT 2.5")
    with pytest.raises(errors.InvalidTextRepresentation, match="userId"):
        insert("INSERT INTO loose (userId) VALUES ('x')")
    assert [json.loads(text, parse_float=str) for text in consume(shared_weir, "loose")[1:]] == [
        {"userId": "1.50", "extra": "a"},
        {"userId": 7, "extra": 2},
        {"userId": None, "extra": [1]},
        {"userId": 123456789012345678901234567890, "day": "2024-01-01T10:00:00", "ok": False},
        {"userId": "0.25", "extra": {"a": 1}},
        {"userId": "2.5"},
    ]


def test_a_prepared_insert_follows_changes_to_its_stream(shared_weir, pair):
    def insert(number):
        pair.weir.execute("INSERT INTO moving (n) VALUES (%s)", [number], prepare=True)

    with psycopg.connect(shared_weir.dsn, autocommit=True) as other:
        other.execute("CREATE STREAM moving (n int)")
        insert(1)
        other.execute("ALTER STREAM moving ALTER COLUMN n TYPE bigint")
        insert(2**40)
        assert other.execute("SELECT n FROM moving").fetchall() == [(1,), (2**40,)]
        other.execute("DROP STREAM moving PURGE")
        with pytest.raises(errors.UndefinedTable):
            insert(3)
        other.execute("CREATE STREAM moving (label text DEFAULT 'new', n text)")
        insert(4)
        assert other.execute("SELECT * FROM moving").fetchall() == [("new", "4")]


def test_what_a_stream_cannot_do_is_refused_with_a_hint(pair):
    pair.create("n int")
    for statement in (
        "UPDATE @ SET n = 1",
        "TRUNCATE @",
        "INSERT INTO @ VALUES (1) ON CONFLICT DO NOTHING",
        "INSERT INTO @ SELECT 1 ON CONFLICT (n) DO NOTHING",
    ):
        with pytest.raises(errors.FeatureNotSupported) as refused:
            pair.weir.execute(statement.replace("@", pair.name))
        assert "stream" in refused.value.diag.message_hint.lower()
    pair.weir.execute("CREATE VIEW seen AS SELECT 1 AS n")
    with pytest.raises(errors.WrongObjectType):
        pair.weir.execute("INSERT INTO seen VALUES (1)")
