"""The Parquet files of streams, as pyarrow and DuckDB read them."""

import datetime
import decimal
import json
import math
import random
import re
import shutil
import uuid
from pathlib import Path

import duckdb
import psycopg
import pyarrow
import pyarrow.parquet
import pytest
from confluent_kafka import TopicPartition
from conftest import servers
from helpers import admin_client, run_weir, wait_until
from http_client import ok
from protobuf_reference import FIRST_MESSAGE, compile_proto
from schemas import frame, set_level, unique_name
from stored import Writer
from tables import Tables

EAGER = ("--parquet-after-bytes", "16KiB", "--parquet-interval", "20ms")
ONLY_ASKED = ("--parquet-interval", "1h", "--rewrite-interval", "1h")


class Lake(Tables):
    """Its queries read raw batches, so that they can be compared with the files."""

    def __init__(self, server):
        super().__init__(server)
        self.do("SET weir.parquet = off")

    def do(self, statement):
        self.session.execute(statement)

    def paths(self, stream):
        return set(self.column("SELECT path FROM weir_parquet WHERE stream = %s", [stream]))

    def built(self, stream):
        self.do("CHECKPOINT")
        return self.paths(stream)

    def on_disk(self, pattern="*"):
        return {str(path) for path in Path(self.server.data_dir, "tier2/lake").glob(pattern)}

    def stored(self, stream):
        """The files' rows, in which a column has the name that the newest file gives its id."""
        newest = (
            "SELECT path FROM weir_parquet WHERE stream = %s GROUP BY 1 ORDER BY max(end_offset)"
        )
        tables = [pyarrow.parquet.read_table(path) for path in self.column(newest, [stream])]
        names = {id_of(field): field.name for table in tables[-1:] for field in table.schema}
        rows = []
        for table in tables:
            places = list(
                zip(*table.select(["_partition", "_offset"]).to_pydict().values(), strict=True)
            )
            assert places == sorted(places)
            columns = {id_of(field): table[field.name].to_pylist() for field in table.schema}
            for row in range(len(table)):
                rows.append(
                    {
                        name: columns[id][row] if id in columns else None
                        for id, name in names.items()
                    }
                )
        return sorted(rows, key=lambda row: (row["_partition"], row["_offset"]))

    def values(self, stream, column):
        return [row[column] for row in self.stored(stream)]

    def has_reached(self, stream):
        query = """SELECT (SELECT sum(end_offset) FROM weir_partitions WHERE stream = %(name)s) = (
            SELECT sum(reached) FROM (SELECT max(end_offset) reached FROM weir_parquet
                                   WHERE stream = %(name)s GROUP BY partition))"""
        return self.column(query, {"name": stream}) == [True]

    def check(self, stream):
        """The files hold what decoding the records gives."""
        cursor = self.session.execute(
            f"SELECT *, _partition, _offset, _timestamp, _error FROM history({stream}) "
            "ORDER BY _partition, _offset"
        )
        names = [column.name for column in cursor.description]
        expected = [dict(zip(names, row, strict=True)) for row in cursor]
        assert [{name: row[name] for name in names} for row in self.stored(stream)] == expected

    def trim(self, stream, offset):
        admin = admin_client(self.server)
        for done in admin.delete_records([TopicPartition(stream, 0, offset)]).values():
            done.result(30)


def id_of(field):
    return int(field.metadata[b"PARQUET:field_id"])


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with servers(tmp_path_factory) as start, Lake(start(*ONLY_ASKED)) as opened:
        yield opened


@pytest.fixture
def stream(lake):
    """A name, whose stream goes with the test so that later checkpoints need not look at it."""
    name = unique_name("s")
    yield name
    lake.do(f"DROP STREAM IF EXISTS {name} PURGE")


def events(first, count):
    return [{"n": number, "text": f"event {number}" * 5} for number in range(first, first + count)]


def test_a_stream_gets_files_by_its_size_or_when_asked_and_then_keeps_up(start_weir):
    server = start_weir(*EAGER)
    with Lake(server) as lake:
        lake.send("small", *events(0, 3))
        lake.send("bytes", *[b"\xff" * 100] * 500)
        lake.send("large", *events(0, 500))
        wait_until(lambda: lake.has_reached("large"))
        assert lake.paths("small") == lake.paths("bytes") == set()
        assert lake.built("small")
        assert lake.paths("bytes") == set()
    server.kill()
    server.start()
    with Lake(server) as lake:
        lake.send("small", *events(3, 2))
        wait_until(lambda: lake.has_reached("small"))
        lake.check("small")
        lake.do("CREATE STREAM altered (n INT); INSERT INTO altered VALUES (1)")
        before = lake.built("altered")
        lake.do("ALTER STREAM altered ADD COLUMN m INT DEFAULT 7")
        wait_until(lambda: lake.paths("altered") != before)
        assert lake.values("altered", "m") == [7]


def test_files_hold_the_committed_records_below_the_first_open_transaction(lake, stream):
    lake.create(stream, partitions=2)
    writer = Writer(lake.server, stream)
    writer.send(stream, {"n": 1}, partition=0)
    writer.commit()
    writer.send(stream, {"n": -1}, partition=0)
    writer.abort()
    lake.send(stream, {"n": 2}, b"not JSON", None, partition=0)
    writer.send(stream, {"n": 3}, partition=0)
    lake.send(stream, {"n": 4}, partition=0)
    lake.send(stream, {"n": 5}, partition=1)
    lake.built(stream)
    assert lake.values(stream, "n") == [1, 2, None, None, 5]
    assert [bool(error) for error in lake.values(stream, "_error")] == [0, 0, 1, 0, 0]
    writer.commit()
    lake.built(stream)
    assert lake.values(stream, "n") == [1, 2, None, None, 3, 4, 5]
    lake.check(stream)


UTC = datetime.UTC
STORED = [
    ("BOOLEAN", "true", "bool", True),
    ("TINYINT", "-128", "int32", -128),
    ("USMALLINT", "65535", "int32", 65535),
    ("UINTEGER", "4294967295", "int64", 2**32 - 1),
    ("UBIGINT", "18446744073709551615", "decimal128(20, 0)", 2**64 - 1),
    ("HUGEINT", f"'{2**127 - 1}'", "string", str(2**127 - 1)),
    ("DECIMAL(4,2)", "-12.34", "decimal128(4, 2)", decimal.Decimal("-12.34")),
    ("REAL", "0.5", "float", 0.5),
    ("DATE", "'2026-03-01'", "date32[day]", datetime.date(2026, 3, 1)),
    ("TIME", "'23:59:59.000001'", "string", "23:59:59.000001"),
    ("TIMETZ", "'12:30:00+01:30'", "string", "12:30:00+01:30"),
    ("TIMESTAMP_NS", "'1970-01-01 00:00:01.000000001'", "int64", 10**9 + 1),
    (
        "TIMESTAMPTZ",
        "'2026-03-01Z'",
        "timestamp[us, tz=UTC]",
        datetime.datetime(2026, 3, 1, tzinfo=UTC),
    ),
    ("JSON", """'{"a":1}'""", "string", '{"a":1}'),
    ("BYTEA", "'\\x00ff'", "binary", b"\0\xff"),
    ("UUID", f"'{uuid.UUID(int=7)}'", "string", str(uuid.UUID(int=7))),
    (
        "INTERVAL",
        "'-1 month 2 days 3 microseconds'",
        "struct<months: int32, days: int32, microseconds: int64>",
        {"months": -1, "days": 2, "microseconds": 3},
    ),
    ("SMALLINT[]", "[1, NULL]", "list<element: int32>", [1, None]),
    (
        "STRUCT(a TINYINT, b TIME[])",
        "{a: 1, b: ['01:00']}",
        "struct<a: int32, b: list<element: string>>",
        {"a": 1, "b": ["01:00:00"]},
    ),
]


def test_each_type_is_stored_exactly_in_one_that_iceberg_has(lake, stream):
    columns = ", ".join(f"c{place} {kind[0]}" for place, kind in enumerate(STORED))
    lake.do(f"CREATE STREAM {stream} ({columns}, m MAP(TEXT, UTINYINT))")
    lake.do(
        f"INSERT INTO {stream} VALUES ({', '.join(kind[1] for kind in STORED)}, MAP {{'k': 1}})"
    )
    lake.do(f"INSERT INTO {stream} (m) VALUES (NULL)")
    [path] = lake.built(stream)
    table = pyarrow.parquet.read_table(path)
    for place, (_, _, stored_type, value) in enumerate(STORED):
        assert (str(table[place].type), table[place].to_pylist()) == (stored_type, [value, None])
    assert table["m"].to_pylist() == [[("k", 1)], None]
    # All but the root, and the groups that Parquet puts inside lists and maps.
    ids = duckdb.sql(
        f"SELECT field_id FROM parquet_schema('{path}') "
        "WHERE name NOT IN ('duckdb_schema', 'list', 'key_value')"
    ).fetchall()
    assert (None,) not in ids
    assert len(set(ids)) == len(ids)


def test_zeros_keep_their_signs(lake, stream):
    lake.send(stream, *['{"x": 0.0, "_time": 1}', '{"x": -0.0, "_time": 2}'] * 50)
    lake.do(f"ALTER STREAM {stream} SET (dedupe = 'x')")
    lake.built(stream)
    assert [math.copysign(1, x) for x in lake.values(stream, "x")] == [1, -1] * 50
    lake.check(stream)


@pytest.mark.parametrize("format_name", ["json", "avro", "protobuf"])
@pytest.mark.parametrize(
    ("change", "keeps"),
    [
        ("ADD COLUMN added TEXT", True),
        ("RENAME COLUMN a TO renamed", True),
        ("DROP COLUMN b", True),
        ("ALTER COLUMN a TYPE BIGINT", True),
        ("ALTER COLUMN c TYPE DECIMAL(20,2)", True),
        ("ADD COLUMN added INT DEFAULT 7", False),
    ],
)
def test_altering_keeps_files_whose_values_stay(lake, stream, format_name, change, keeps):
    lake.do(
        f"CREATE STREAM {stream} (a INT, b TEXT, c DECIMAL(4,2)) WITH (format = '{format_name}')"
    )
    lake.do(f"INSERT INTO {stream} VALUES (1, 'one', 1.25)")
    before = lake.built(stream)
    lake.do(f"ALTER STREAM {stream} {change}")
    lake.do(f"INSERT INTO {stream} (c) VALUES (2.5)")
    assert (before <= lake.built(stream)) == keeps
    lake.check(stream)


def test_a_real_that_becomes_a_double_is_read_again_from_its_text(lake, stream):
    lake.do(f"CREATE STREAM {stream} (r REAL); INSERT INTO {stream} VALUES (0.1)")
    before = lake.built(stream)
    lake.do(f"ALTER STREAM {stream} ALTER COLUMN r TYPE DOUBLE PRECISION")
    assert not before & lake.built(stream)
    lake.check(stream)


@pytest.mark.parametrize(
    ("first", "second", "keeps"),
    [
        ({"a": 1}, {"a": 2, "b": "new"}, True),
        ({"a": 1, "b": None}, {"b": {"c": 1}}, True),
        ({"a": 1}, {"a": 2.5}, False),
        ({"a": "2026-03-01"}, {"a": "text"}, False),
        ({"a": [None]}, {"a": [1]}, False),
    ],
)
def test_inferred_columns_widen(lake, stream, first, second, keeps):
    lake.send(stream, first)
    [before] = lake.built(stream)
    old_id = id_of(pyarrow.parquet.read_schema(before).field("a"))
    lake.send(stream, second)
    after = lake.built(stream)
    assert (before in after) == keeps
    assert {id_of(pyarrow.parquet.read_schema(path).field("a")) == old_id for path in after} == {
        keeps
    }
    lake.check(stream)


def avro(*fields):
    return {"type": "record", "name": "R", "fields": list(fields)}


NUMBER = {"name": "n", "type": "long"}
OPTIONAL = {"name": "added", "type": ["null", "string"], "default": None}


def symbols(*names):
    return {"name": "e", "type": {"type": "enum", "name": "E", "symbols": names, "default": "A"}}


@pytest.mark.parametrize(
    ("fields", "keeps"),
    [
        ([NUMBER, symbols("A", "B"), OPTIONAL], True),
        ([NUMBER, symbols("A", "B"), {"name": "added", "type": "string", "default": "x"}], False),
        ([NUMBER, symbols("A")], False),
    ],
)
def test_a_new_avro_version_keeps_files_only_if_it_just_adds_nulls(lake, stream, fields, keeps):
    encode = lake.register_avro(f"{stream}-value", avro(NUMBER, symbols("A", "B")))
    lake.send(stream, encode({"n": 1, "e": "B"}))
    before = lake.built(stream)
    encode = lake.register_avro(f"{stream}-value", avro(*fields))
    lake.send(stream, encode({"n": 2, "e": "A", "added": "new"}))
    assert (before <= lake.built(stream)) == keeps
    lake.check(stream)


def test_a_field_that_old_records_did_carry_is_found(lake, stream):
    lake.register_avro(f"{stream}-value", avro(NUMBER))
    wider = lake.register_avro(f"{stream}-elsewhere", avro(NUMBER, OPTIONAL))
    lake.send(stream, wider({"n": 1, "added": "early"}))
    lake.built(stream)
    lake.register_avro(f"{stream}-value", avro(NUMBER, OPTIONAL))
    lake.built(stream)
    assert lake.values(stream, "added") == ["early"]


def test_a_json_property_that_old_records_did_carry_is_found(lake, stream):
    set_level(lake.server, f"{stream}-value", "NONE")
    properties = {"n": {"type": "integer"}}
    lake.register(f"{stream}-value", {"type": "object", "properties": properties}, "JSON")
    lake.send(stream, {"n": 1, "added": "early"})
    lake.built(stream)
    properties["added"] = {"type": "string"}
    lake.register(f"{stream}-value", {"type": "object", "properties": properties}, "JSON")
    lake.built(stream)
    assert lake.values(stream, "added") == ["early"]


@pytest.mark.parametrize(
    ("fields", "names", "keeps"),
    [
        ("optional string added = 3;", "", True),
        ("string added = 3;", "", False),
        ("optional string added = 3;", "ONE = 1;", False),
    ],
)
def test_a_new_protobuf_version_keeps_files_only_if_it_just_adds_nulls(
    lake, stream, fields, names, keeps
):
    text = 'syntax = "proto3"; message M {{ int64 n = 1; E e = 2; {} }} enum E {{ ZERO = 0; {} }}'
    for version in (text.format("", ""), text.format(fields, names)):
        before = lake.paths(stream)
        start = lake.register(f"{stream}-value", version, "PROTOBUF")
        lake.send(
            stream,
            start + FIRST_MESSAGE + compile_proto(version)["M"](n=1, e=1).SerializeToString(),
        )
        after = lake.built(stream)
    assert (before <= after) == keeps
    lake.check(stream)


PROTO2 = 'syntax = "proto2"; message M {{ optional int64 n = 1; {} }}'


@pytest.mark.parametrize(
    ("kind", "first", "payload", "second"),
    [
        ("AVRO", avro(NUMBER), b"\x02", avro(NUMBER, {"name": "added", "type": ["null", "int"]})),
        (
            "PROTOBUF",
            PROTO2.format(""),
            FIRST_MESSAGE + b"\x08\x01",
            PROTO2.format("required int32 added = 2;"),
        ),
        (
            "JSON",
            {"type": "object", "properties": {"n": {"type": "integer"}}},
            b'{"n": 1}',
            {
                "type": "object",
                "properties": {"n": {"type": "integer"}, "added": {"type": "integer"}},
                "required": ["added"],
            },
        ),
    ],
    ids=["avro", "protobuf", "json"],
)
def test_a_new_field_that_old_records_must_have_fails_them_in_files_too(
    lake, stream, kind, first, payload, second
):
    set_level(lake.server, f"{stream}-value", "NONE")
    lake.send(stream, lake.register(f"{stream}-value", first, kind) + payload)
    before = lake.built(stream)
    assert lake.values(stream, "n") == [1]
    lake.register(f"{stream}-value", second, kind)
    with Tables(lake.server) as usual:
        [(number, error)] = usual.rows(f"SELECT n, _error FROM {stream}")
    assert number is None
    assert "added" in error
    assert not before & lake.built(stream)
    lake.check(stream)


def test_a_record_decodes_once_its_schema_is_registered(lake, stream):
    lake.register_avro(f"{stream}-value", avro(NUMBER))
    lake.send(stream, frame(900_000, b"\x0e"))
    lake.built(stream)
    assert lake.values(stream, "n") == [None]
    ok(lake.server, "PUT", f"/mode/{stream}-late", {"mode": "IMPORT"})
    late = {"schema": json.dumps(avro(NUMBER) | {"doc": "late"}), "id": 900_000, "version": 1}
    ok(lake.server, "POST", f"/subjects/{stream}-late/versions", late)
    lake.built(stream)
    assert lake.values(stream, "n") == [7]


def test_small_files_merge_and_a_row_is_copied_few_times(lake, stream):
    rounds = 40
    lake.create(stream, partitions=3)
    rows_by_file = {}
    for number in range(rounds):
        lake.send(stream, {"n": number}, partition=number % 3)
        lake.do("CHECKPOINT")
        files = lake.rows(
            f"SELECT path, sum(rows) FROM weir_parquet WHERE stream = '{stream}' GROUP BY 1"
        )
        assert len(files) <= 10
        rows_by_file |= dict(files)
    assert sum(rows_by_file.values()) <= rounds * (1 + math.log(rounds, 3))
    lake.check(stream)


def test_trimmed_rows_go_with_their_file_or_once_they_are_most_of_it(lake, stream):
    lake.send(stream, *events(0, 10))
    [first] = lake.built(stream)
    lake.send(stream, *events(10, 10))
    [second] = lake.built(stream) - {first}
    lake.trim(stream, 12)
    assert lake.built(stream) == {second}
    lake.trim(stream, 17)
    lake.built(stream)
    assert lake.values(stream, "n") == [17, 18, 19]
    lake.trim(stream, 18)
    lake.do(f"VACUUM FULL {stream}")
    assert lake.values(stream, "n") == [18, 19]
    assert not {first, second} & lake.on_disk()


def test_compaction_rebuilds_only_the_files_that_it_touched(lake, stream):
    lake.create(stream, config={"cleanup.policy": "compact"})
    lake.send(stream, {"n": 0}, key="stays")
    untouched = lake.built(stream)
    lake.send(stream, *events(1, 3), key="changes")
    lake.built(stream)
    assert lake.values(stream, "_key") == [b"stays", *[b"changes"] * 3]
    lake.do(f"VACUUM {stream}")
    assert untouched < lake.built(stream)
    assert lake.values(stream, "n") == [0, 3]


def test_full_vacuum_leaves_no_erased_value_or_key(lake, stream):
    lake.send(stream, {"n": 1, "key_of_one": "value of one"}, {"n": 2})
    lake.built(stream)
    lake.send(stream, {"n": 3})
    lake.built(stream)
    lake.do(f"DELETE FROM {stream} WHERE n = 1")
    lake.do(f"VACUUM FULL {stream}")
    assert lake.values(stream, "n") == [2, 3]
    assert not [path for path in lake.on_disk() if b"of_one" in Path(path).read_bytes()]
    lake.check(stream)


def test_deep_lists_are_read_merged_and_rewritten_quickly(lake, stream):
    deep = json.loads("[" * 40 + "1" + "]" * 40)
    for number in range(5):
        lake.send(stream, {"n": number, "deep": deep})
        files = lake.built(stream)
    assert len(files) == 2
    lake.trim(stream, 1)
    lake.do(f"VACUUM FULL {stream}")
    assert len(files & lake.paths(stream)) == 1
    with Tables(lake.server) as usual:
        texts = usual.column(f"SELECT to_json(deep)::TEXT FROM {stream}")
        assert [json.loads(text) for text in texts] == [deep] * 4
        assert usual.scans(f"SELECT n FROM {stream}")[0]["Parquet Rows"][0] == 4


def numbers_on_disk(lake):
    tables = [pyarrow.parquet.read_table(path) for path in lake.on_disk("*.parquet")]
    return sorted(
        n for table in tables if "n" in table.column_names for n in table["n"].to_pylist()
    )


def test_a_record_that_cannot_be_built_does_not_hold_up_erasure(start_weir):
    with Lake(start_weir(*ONLY_ASKED, "--memory", "128MiB")) as lake:
        lake.send("stuck", *events(0, 3))
        lake.send("other", *events(10, 3))
        lake.do("CHECKPOINT")
        entries = [{f"k{key}": "x" for key in range(190)}] + [{}] * 10_000
        lake.send("stuck", {"n": 3}, {"n": 4, "entries": entries})
        with pytest.raises(psycopg.Error, match=r'"stuck": partition 0, offset 4: .* arrays'):
            lake.do("CHECKPOINT")
        lake.do("DELETE FROM stuck WHERE n = 1")
        lake.do("DELETE FROM other WHERE n = 11")
        lake.do("VACUUM FULL")
        assert numbers_on_disk(lake) == [0, 2, 10, 12]
        lake.do("DELETE FROM stuck WHERE n = 4")
        lake.do("CHECKPOINT")
        assert lake.values("stuck", "n") == [0, 2, 3]


def test_many_fields_are_built_within_memory_or_refused_and_still_erased(start_weir):
    broad = {f"c{column}": {f"f{field}": "x" for field in range(5)} for column in range(240)}
    server = start_weir(*ONLY_ASKED, "--memory", "256MiB")
    with Lake(server) as lake:
        lake.send("broad", broad, *[{"n": n, "c1": {"f1": "y"}} for n in range(1, 12_000)])
        for _ in range(6):
            lake.send("broad", {"c2": None})
            files = sorted(lake.built("broad"))
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 256 << 10
        figures = "SELECT count(c1.f1), count(c239.f4), sum(n) FROM "
        assert duckdb.sql(f"{figures} read_parquet({files})").fetchall() == lake.rows(
            f"{figures} broad"
        )

        lake.send("broad", {f"d{column}": broad["c0"] for column in range(20)})
        with pytest.raises(psycopg.Error, match="1301 columns and nested fields .* raise --memory"):
            lake.do("CHECKPOINT")
        lake.do("DELETE FROM broad WHERE n = 1")
        lake.do("VACUUM FULL broad")
        assert lake.on_disk("*.parquet") == set()
        assert lake.column("SELECT count(n) FROM broad") == [11_998]


def test_files_follow_drop_undrop_and_purge_and_orphans_go(start_weir):
    with Lake(start_weir(*EAGER)) as lake:
        lake.send("events", *events(0, 500))
        wait_until(lambda: lake.has_reached("events"))
        files = lake.paths("events")
        orphan = Path(min(files)).with_name("12345-00.parquet")
        shutil.copy(min(files), orphan)
        lake.do("DROP STREAM events")
        wait_until(lambda: not orphan.exists())
        lake.do("UNDROP STREAM events")
        assert lake.paths("events") == files <= lake.on_disk()
        lake.do("DROP STREAM events PURGE")
        wait_until(lambda: not lake.on_disk())


def flip(path, position):
    contents = bytearray(Path(path).read_bytes())
    contents[position] ^= 1
    Path(path).write_bytes(contents)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: flip(path, 100),
        lambda path: flip(path, -20),
        lambda path: Path(path).write_bytes(b"PAR1"),
        lambda path: Path(path).unlink(),
    ],
    ids=["page", "footer", "cut short", "deleted"],
)
def test_checkpoint_replaces_a_harmed_file_that_no_query_has_met(lake, stream, harm):
    lake.send(stream, *events(0, 100))
    [harmed] = lake.built(stream)
    harm(harmed)
    assert harmed not in lake.built(stream)
    lake.check(stream)


def test_a_lost_folder_is_built_again_unasked(start_weir):
    server = start_weir(*EAGER)
    with Lake(server) as lake:
        lake.send("events", *events(0, 10))
        lost = lake.built("events")
    server.stop()
    shutil.rmtree(Path(server.data_dir, "tier2/lake"))
    server.start()
    with Lake(server) as lake:
        wait_until(lambda: not lake.paths("events") & lost)
        lake.check("events")


def test_little_memory_and_crashes_leave_each_record_in_one_file(start_weir, tmp_path):
    chance, count, partitions = random.Random(1), 30_000, 50
    lines = tmp_path / "lines.json"
    server = start_weir(*EAGER, "--memory", "64MiB", "--default-partitions", partitions)
    for part in range(3):
        numbers = range(part * count, (part + 1) * count)
        lines.write_text(
            "".join(f'{{"n":{n},"noise":"{chance.randbytes(100).hex()}"}}\n' for n in numbers)
        )
        run_weir(server, "produce", "events", lines)
        server.kill()
        server.start()
    with Lake(server) as lake:
        lake.do("CHECKPOINT")
        lake.do("VACUUM FULL")
        files = lake.paths("events")
        assert files == lake.on_disk("*.parquet")
        assert max(Path(path).stat().st_size for path in files) < 3 << 20
        figures = "SELECT _partition, count(*), count(DISTINCT _offset), sum(n) FROM {} "
        figures += "GROUP BY 1 ORDER BY 1"
        expected = lake.rows(figures.format("events"))
        assert duckdb.sql(figures.format(f"read_parquet({sorted(files)})")).fetchall() == expected
        assert sum(row[1] for row in expected) == 3 * count
