"""Declared JSON streams: what producers may send, what INSERT writes, and how columns evolve."""

import base64
import dataclasses
import datetime as dt
import json
import random
import struct
import uuid
from collections.abc import Callable
from decimal import Decimal

import jsonschema
import psycopg
import pytest
from http_client import ok
from kafka_protocol import Client, batch
from schemas import consume, frame, unframe, unique_name

INVALID_RECORD = 87


class Streams:
    """A session and a producer that sends one record at a time."""

    def __init__(self, server, session, producer):
        self.server = server
        self.session = session
        self.producer = producer

    def sql(self, text):
        cursor = self.session.execute(text)
        return cursor.fetchall() if cursor.description else None

    def create(self, columns, options="format = 'json'"):
        name = unique_name("declared")
        self.sql(f"CREATE STREAM {name} ({columns}) WITH ({options})")
        return name

    def refusal(self, name, value):
        """Why the stream does not take the value, or None if it does."""
        records = batch(value.encode() if isinstance(value, str) else value)
        answer = self.producer.produce(name, records)
        assert answer["error_code"] in (0, INVALID_RECORD)
        return answer["error_message"] if answer["error_code"] else None

    def accepts(self, name, value):
        return self.refusal(name, value) is None

    def version(self, name):
        return ok(self.server, "GET", f"/subjects/{name}-value/versions/latest")


@pytest.fixture(scope="module")
def streams(shared_weir):
    with (
        psycopg.connect(shared_weir.dsn, autocommit=True) as session,
        Client(shared_weir) as client,
    ):
        session.execute("SET TimeZone = 'UTC'")
        yield Streams(shared_weir, session, client)


def quoted(text, mark="'"):
    return mark + text.replace(mark, mark * 2) + mark


def dumps(value):
    """As `json.dumps`, but a Decimal is a number with all its digits."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {dumps(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


@dataclasses.dataclass
class Kind:
    """`draw` gives a value as Python's JSON has it, and `spell` gives that as SQL."""

    sql: str
    draw: Callable
    spell: Callable = lambda value: quoted(str(value))

    def literal(self, value):
        return f"CAST({'NULL' if value is None else self.spell(value)} AS {self.sql})"

    def maybe(self, rng):
        return None if rng.random() < 0.15 else self.draw(rng)


def integers(name, least, greatest):
    return Kind(name, lambda r: r.choice([least, greatest, 0, r.randint(least, greatest)]))


def decimals(width, scale):
    def draw(rng):
        digits = rng.choice([10**width - 1, rng.randrange(10 ** rng.randint(1, width))])
        return Decimal(f"{rng.choice([1, -1]) * digits}e-{scale}")

    return Kind(f"DECIMAL({width},{scale})", draw, lambda value: f"'{value:f}'")


def draw_double(rng):
    bits = struct.unpack("d", rng.randbytes(8))[0]
    value = rng.choice([bits, round(rng.uniform(-1e6, 1e6), rng.randrange(6)), 1e22, 5e-324])
    return (
        rng.choice(["NaN", "-Infinity"])
        if rng.random() < 0.1 or value != value
        else Decimal(repr(value))
    )


def draw_text(rng):
    return "".join(rng.choices("abcdefgh \"\\/'\n\t\x01é☃😀", k=rng.choice([0, 1, 12, 13, 70])))


def draw_moment(rng):
    moment = dt.datetime.min + dt.timedelta(seconds=rng.randrange(315_537_897_599))
    return moment.replace(microsecond=rng.choice([0, rng.randrange(10**5) * 10 + 1]))


KEYS = [
    Kind("VARCHAR", draw_text),
    integers("INTEGER", -(2**31), 2**31 - 1),
    Kind("DATE", lambda rng: draw_moment(rng).date().isoformat()),
    Kind("UUID", lambda rng: str(uuid.UUID(bytes=rng.randbytes(16)))),
    Kind(
        "BLOB",
        lambda rng: base64.b64encode(rng.randbytes(rng.randrange(20))).decode(),
        lambda text: f"from_base64('{text}')",
    ),
]
SCALARS = [
    *KEYS,
    Kind("BOOLEAN", lambda rng: rng.random() < 0.5),
    *(
        integers(n, -(2**b), 2**b - 1)
        for n, b in [("TINYINT", 7), ("SMALLINT", 15), ("BIGINT", 63), ("HUGEINT", 127)]
    ),
    *(
        integers(n, 0, 2**b - 1)
        for n, b in [("UTINYINT", 8), ("USMALLINT", 16), ("UINTEGER", 32), ("UBIGINT", 64)]
    ),
    *(decimals(*size) for size in [(4, 4), (9, 2), (18, 0), (38, 10), (38, 38)]),
    Kind("REAL", lambda rng: Decimal(rng.randint(-99_999, 99_999)) / 100),
    Kind("DOUBLE", draw_double),
    Kind("TIME", lambda rng: draw_moment(rng).time().isoformat()),
    Kind(
        "TIMETZ", lambda rng: draw_moment(rng).time().isoformat() + rng.choice(["+05:30", "-08:00"])
    ),
    Kind("TIMESTAMP", lambda rng: draw_moment(rng).isoformat()),
    Kind("TIMESTAMPTZ", lambda rng: draw_moment(rng).isoformat() + "Z"),
    Kind(
        "TIMESTAMP_NS",
        lambda rng: f"{rng.randint(1700, 2200)}-02-28T23:59:59.{rng.randrange(10**8):08}1",
    ),
    Kind(
        "JSON",
        lambda rng: rng.choice([1, "a", [None, {"b": True}]]),
        lambda value: quoted(json.dumps(value, indent=1)),
    ),
]
NAMES = [
    "a",
    "Mixed Case",
    'qu"ote',
    "é",
    "$ref",
    "properties",
    "a name of over thirty-two bytes, in all",
]


def draw_kind(rng, depth):
    shape = rng.choice(["scalar"] * 4 + ["list", "map", "struct"]) if depth else "scalar"
    if shape == "scalar":
        return rng.choice(SCALARS)
    inner = draw_kind(rng, depth - 1)
    if shape == "list":
        return Kind(
            f"{inner.sql}[]",
            lambda r: [inner.maybe(r) for _ in range(r.randrange(4))],
            lambda values: f"[{', '.join(map(inner.literal, values))}]",
        )
    if shape == "map":
        key = rng.choice(KEYS)
        return Kind(
            f"MAP({key.sql}, {inner.sql})",
            lambda r: {str(key.draw(r)): inner.maybe(r) for _ in range(r.randrange(4))},
            lambda entries: (
                f"map([{', '.join(map(key.literal, entries))}], "
                f"[{', '.join(map(inner.literal, entries.values()))}])"
            ),
        )
    fields = dict(zip(rng.sample(NAMES, 2), [inner, draw_kind(rng, depth - 1)], strict=True))
    return Kind(
        f"STRUCT({', '.join(f'{quoted(k, '"')} {kind.sql}' for k, kind in fields.items())})",
        lambda r: {name: kind.maybe(r) for name, kind in fields.items()},
        lambda row: f"row({', '.join(kind.literal(row[k]) for k, kind in fields.items())})",
    )


def literals(kinds, rows):
    return ", ".join(f"({', '.join(kinds[k].literal(row.get(k)) for k in kinds)})" for row in rows)


def assert_holds(streams, name, kinds, rows):
    as_text = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM"
    expected = streams.sql(f"{as_text} (VALUES {literals(kinds, rows)})")
    found = streams.sql(f"{as_text} (SELECT * FROM {name})")

    def squeezed(table):
        # A JSON column keeps the space that it was sent with.
        return [[cell and "".join(cell.split()) for cell in row] for row in table]

    assert squeezed(found) == squeezed(expected)


@pytest.mark.parametrize("seed", range(16))
def test_random_rows_agree_with_python_and_survive_random_changes(streams, seed):
    rng = random.Random(seed)
    kinds = {name: draw_kind(rng, 2) for name in NAMES}
    kinds |= {f"c{n}": kind for n, kind in enumerate(SCALARS) if n % 4 == seed % 4}
    is_framed = seed % 3 == 0
    columns = ", ".join(f"{quoted(name, '"')} {kind.sql}" for name, kind in kinds.items())
    name = streams.create(columns, f"format = '{'json_schema' if is_framed else 'json'}'")
    version = streams.version(name)
    validator = jsonschema.Draft7Validator(json.loads(version["schema"]))
    validator.check_schema(validator.schema)
    rows = [{key: kind.maybe(rng) for key, kind in kinds.items()} for _ in range(5)]

    streams.sql(f"INSERT INTO {name} VALUES {literals(kinds, rows)}")
    for message, row in zip(consume(streams.server, name), rows, strict=True):
        text = unframe(message.value())[1] if is_framed else message.value()
        assert b"\n" not in text
        assert json.loads(text, parse_float=Decimal) == row
        validator.validate(json.loads(text))
    for row in rows:
        members = [(k, v) for k, v in row.items() if v is not None or rng.random() < 0.5]
        text = dumps(dict(rng.sample(members, len(members)))).encode()
        assert streams.accepts(name, frame(version["id"], text) if is_framed else text)
    rows *= 2
    assert_holds(streams, name, kinds, rows)

    dropped, renamed = (quoted(key, '"') for key in NAMES[seed % 6 :][:2])
    # Stored records get a default only if it calls no function.
    added = rng.choice([kind for kind in SCALARS if kind.sql != "BLOB"])
    default = added.draw(rng)
    streams.sql(f"ALTER STREAM {name} DROP COLUMN {dropped}")
    streams.sql(f"ALTER STREAM {name} RENAME COLUMN {renamed} TO later")
    streams.sql(
        f"ALTER STREAM {name} ADD COLUMN added {added.sql} DEFAULT {added.literal(default)}"
    )
    del kinds[NAMES[seed % 6]]
    kinds["added"] = added
    assert_holds(streams, name, kinds, [{**row, "added": default} for row in rows])
    later = json.loads(streams.version(name)["schema"])
    assert jsonschema.Draft7Validator(later).is_valid(json.loads(dumps(rows[0])))
    path = f"/compatibility/subjects/{name}-value/versions/{version['version']}?verbose=true"
    verdict = ok(streams.server, "POST", path, {"schema": json.dumps(later), "schemaType": "JSON"})
    assert verdict["is_compatible"], verdict


NOON = "2024-03-01 12:00:00"
# For each type: spellings with what they read as, and spellings that are refused.
SPELLINGS = {
    "TINYINT": (
        {"1.0": "1", "1e2": "100", "-128": "-128", "-0": "0", "1200e-2": "12"},
        ["128", "1.5", '"1"', "true", "1e999999999999", "01"],
    ),
    "UBIGINT": ({"18446744073709551615": "18446744073709551615"}, ["18446744073709551616", "-1"]),
    "HUGEINT": ({str(-(2**127)): str(-(2**127))}, [str(2**127), "1e39"]),
    "DECIMAL(5,2)": (
        {'"19.9"': "19.90", "1.2300": "1.23", "1e-2": "0.01"},
        ["1.234", "1000", '"1,5"', '" 1"', '""'],
    ),
    "REAL": (
        {"16777217": "16777216.0", "1e-99": "0.0", '"Infinity"': "inf"},
        ["1e39", '"1"', "NaN"],
    ),
    "BOOLEAN": ({"false": "false"}, ["0", '"true"', "tru"]),
    "VARCHAR": ({r'"\ud83d\ude00"': "😀"}, ["1", r'"\ud83d"', '"a\tb"', "{}"]),
    "BLOB": ({'"YQ=="': "a"}, ['"%"', "1"]),
    "UUID": ({'"00000000-0000-0000-0000-00000000000A"': str(uuid.UUID(int=10))}, ['"0"']),
    "DATE": (
        {
            '"2024-03-01T00:00:00Z"': "2024-03-01",
            '"-0043-03-15"': "0044-03-15 (BC)",
            '"+12345-01-01"': "12345-01-01",
            '"infinity"': "infinity",
        },
        ['"2023-02-29"', f'"{NOON}"', "19783", '"03/01/2024"'],
    ),
    "TIME": (
        {'"12:30"': "12:30:00", '"24:00:00"': "24:00:00"},
        ['"12:00:00+01:00"', '"24:00:01"', '"2024-03-01"'],
    ),
    "TIMESTAMP": (
        {
            "1709294400000": NOON,
            "1709294400000.5": f"{NOON}.0005",
            '"2024-03-01T13:00+0100"': NOON,
            '"20240301T120000Z"': NOON,
            f'"{NOON},5 UTC"': f"{NOON}.5",
            '"-infinity"': "-infinity",
            '"1969-12-31T23:59:59.5"': "1969-12-31 23:59:59.5",
        },
        [
            '"2016-12-31T23:59:60Z"',
            "1e30",
            f'"{NOON} Europe/Oslo"',
            '"12:00:00"',
        ],
    ),
    "TIMESTAMP_NS": (
        {f'"{NOON}.123456789"': f"{NOON}.123456789"},
        ['"2300-01-01"', f'"{NOON}.1234567891"'],
    ),
    "INTERVAL": (
        {
            '"P1Y2M3DT4H5M6.5S"': "1 year 2 months 3 days 04:05:06.5",
            '"-P1W"': "-7 days",
            '"P1DT-0.25S"': "1 day -00:00:00.25",
            '"PT0S"': "00:00:00",
        },
        ['"P"', '"P1DT"', '"1 day"', '"P99999999999Y"', '"PT0.0000001S"'],
    ),
    "MAP(INTEGER, INTEGER[])": (
        {'{"1": null, "2": [], "1.0": [3]}': "{1=[3], 2=[]}"},
        ['{"a": []}', "[]"],
    ),
    "MAP(INTEGER[], INTEGER)": (
        {'[{"key": [1], "value": null}, {"value": 2, "key": [1]}]': "{[1]=2}"},
        ['[{"value": 1}]', "[1]"],
    ),
    "STRUCT(a INTEGER)": (
        {'{"a": null, "a": 2}': "{'a': 2}", "{}": "{'a': NULL}"},
        ['{"b": 1}', '{"a": 1,}'],
    ),
}


@pytest.mark.parametrize("type_name", SPELLINGS)
def test_spellings_are_read_exactly_or_refused(streams, type_name):
    accepted, refused = SPELLINGS[type_name]
    name = streams.create(f"v {type_name}")
    schema = json.loads(streams.version(name)["schema"])
    for text in accepted:
        assert streams.accepts(name, f'{{"v": {text}}}'), text
        jsonschema.validate({"v": json.loads(text)}, schema)
    for text in refused:
        assert not streams.accepts(name, f'{{"v": {text}}}'), text
    streams.sql(f"INSERT INTO {name} SELECT * FROM {name}")
    found = streams.sql(f"SELECT CAST(v AS VARCHAR) FROM {name}")
    assert [text for (text,) in found] == [*accepted.values()] * 2


def test_nulls_deep_inside_lists_survive_an_insert_of_several_rows(streams):
    name = streams.create("v STRUCT(a DATE[])")
    streams.sql(f"INSERT INTO {name} VALUES (row([NULL::DATE, NULL])), (row([DATE '2020-01-01']))")
    assert streams.sql(f"SELECT v.a FROM {name}") == [([None, None],), ([dt.date(2020, 1, 1)],)]


def test_epoch_numbers_count_in_the_streams_unit(streams):
    name = streams.create("at_time TIMESTAMP", "timestamp_unit = 's'")
    assert streams.accepts(name, b'{"at_time": 1709294400.25}')
    assert streams.sql(f"SELECT at_time::VARCHAR FROM {name}") == [(f"{NOON}.25",)]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b'{"id": "7"}', 'field "id" must be a BIGINT, not "7"'),
        (b'{"id": null}', 'field "id" is required, and cannot be null'),
        (b"{}", 'field "id" is required, but is missing'),
        (b'{"id": 1, "ID": 2}', 'field "ID" is not in the schema'),
        (
            b'{"id": 1, "items": [{"n": 1}, {"n": []}]}',
            'field "items[1].n" must be an INTEGER, not an array',
        ),
        (b'{"id": 1, "extra": "\xff"}', 'field "extra" is not valid JSON in UTF-8'),
        (b'{"id": 1} 2', "not valid JSON"),
        (b"[1]", "must be an object, not an array"),
        (b"null", "must be an object, not null"),
        (b"", "is empty"),
        pytest.param(
            b'{"id": 1, "extra": ' + b"[" * 100_000,
            'field "extra" is nested deeper than max_nesting (128)',
            id="deep",
        ),
    ],
)
def test_a_producer_is_told_which_field_does_not_fit(streams, value, reason):
    name = streams.create("id BIGINT NOT NULL, items STRUCT(n INTEGER)[], extra JSON")
    assert reason in streams.refusal(name, value)
    assert streams.sql(f"SELECT count(*) FROM {name}") == [(0,)]


def test_damaged_text_is_accepted_only_if_python_reads_it_and_the_schema_allows_it(streams):
    name = streams.create("a INTEGER NOT NULL, b VARCHAR[], c STRUCT(d BOOLEAN, e DOUBLE), f JSON")
    validator = jsonschema.Draft7Validator(json.loads(streams.version(name)["schema"]))
    whole = rb'{"a":-12,"b":["x\n",null],"c":{"d":true,"e":1.5e3},"f":[{"g":false},0]}'
    rng = random.Random(1)
    damaged = [whole[:size] for size in range(len(whole))]
    for _ in range(400):
        place = rng.randrange(len(whole))
        damaged.append(
            whole[:place]
            + bytes(rng.choices(b' ,:"{}[]\\01e.n', k=rng.randrange(2)))
            + whole[place + rng.randrange(2) :]
        )
    for text in damaged:
        try:
            is_valid = validator.is_valid(json.loads(text))
        except ValueError:
            is_valid = False
        assert streams.accepts(name, text) == is_valid, text


def test_nesting_is_limited_alike_for_producers_and_inserts(streams):
    name = streams.create("v JSON")
    deepest, too_deep = ("[" * depth + "]" * depth for depth in (127, 128))
    assert streams.accepts(name, f'{{"v": {deepest}}}')
    assert not streams.accepts(name, f'{{"v": {too_deep}}}')
    streams.sql(f"INSERT INTO {name} VALUES ('{deepest}')")
    for text, reason in [(too_deep, "max_nesting"), ("[NaN]", "not valid JSON")]:
        with pytest.raises(psycopg.Error, match=f'field "v" .*{reason}'):
            streams.sql(f"INSERT INTO {name} VALUES ('{text}')")
    assert streams.sql(f"SELECT length(v) FROM {name}") == [(254,), (254,)]


def test_producers_may_keep_a_former_name_but_not_a_dropped_one(streams):
    name = streams.create("a INTEGER NOT NULL, b INTEGER")
    streams.sql(f"ALTER STREAM {name} RENAME COLUMN a TO c")
    streams.sql(f"ALTER STREAM {name} DROP COLUMN b")
    assert streams.accepts(name, b'{"a": 1}')
    assert streams.accepts(name, b'{"c": 2}')
    assert 'field "b" has been dropped' in streams.refusal(name, b'{"c": 3, "b": 1}')
    with pytest.raises(psycopg.Error, match='"a"'):
        streams.sql(f"ALTER STREAM {name} ADD COLUMN a VARCHAR")
    assert streams.sql(f"SELECT * FROM {name}") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ("INTEGER", "7", "BIGINT"),
        ("UINTEGER", "7", "DECIMAL(12,2)"),
        ("REAL", '"NaN"', "DOUBLE"),
        ("DECIMAL(4,1)", '"1.5"', "DECIMAL(9,3)"),
    ],
)
def test_a_widened_column_reads_what_was_stored(streams, before, text, after):
    name = streams.create(f"v {before}")
    assert streams.accepts(name, f'{{"v": {text}}}')
    streams.sql(f"ALTER STREAM {name} ALTER COLUMN v TYPE {after}")
    literal = f"CAST('{json.loads(text)}' AS {after})"
    assert streams.sql(f"SELECT v = {literal} FROM {name}") == [(True,)]
