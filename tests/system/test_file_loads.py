"""How `weir produce` gets tables and JSON into streams, new and declared."""

import gzip
import json
import signal
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import create_stream, kcat, on_terminal, read_until, run_weir, spawn_weir, wait_until

FORMATS = ["json", "json_schema", "avro", "protobuf"]
NOON = datetime(2024, 12, 31, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def session(shared_weir):
    with psycopg.connect(shared_weir.dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def stream():
    return f"s{uuid.uuid4().hex}"


@pytest.fixture
def produce(shared_weir, stream, tmp_path):
    """Writes and loads the files, and returns the messages."""

    def run(files, *flags, fails=False):
        for name, contents in files.items():
            if isinstance(contents, pa.Table):
                pq.write_table(contents, tmp_path / name)
            else:
                data = contents.encode() if isinstance(contents, str) else contents
                (tmp_path / name).write_bytes(data)
        done = run_weir(shared_weir, "produce", stream, *files, *flags, cwd=tmp_path, check=False)
        assert done.returncode == fails, done.stderr
        return done.stderr.decode()

    return run


@pytest.fixture
def select(session, stream):
    return lambda columns="*": session.execute(f"SELECT {columns} FROM {stream}").fetchall()


ARROW = {
    "small": (pa.int8(), -128, "TINYINT"),
    "huge": (pa.uint64(), 2**64 - 1, "UBIGINT"),
    "real": (pa.float32(), 1.5, "FLOAT"),
    "double": (pa.float64(), float("inf"), "DOUBLE"),
    "money": (pa.decimal128(30, 4), Decimal("12345678901234567890.1234"), "DECIMAL(30,4)"),
    "Full name": (pa.string(), '007 "é"\n', "VARCHAR"),
    "bytes": (pa.binary(), b"\0\xff", "BLOB"),
    "flag": (pa.bool_(), True, "BOOLEAN"),
    "day": (pa.date32(), date(1901, 2, 3), "DATE"),
    "clock": (pa.time64("us"), time(1, 2, 3, 4), "TIME"),
    "local": (pa.timestamp("ms"), datetime(2024, 1, 2, 3, 4, 5, 6000), "TIMESTAMP"),
    "zoned": (pa.timestamp("us", "UTC"), NOON, "TIMESTAMP WITH TIME ZONE"),
    "tags": (pa.list_(pa.string()), ["a", None, "b c"], "VARCHAR[]"),
    "reals": (pa.list_(pa.float32()), [0.5], "FLOAT[]"),
    "point": (pa.struct([("x", pa.int32())]), {"x": 1}, "STRUCT(x INTEGER)"),
}


@pytest.mark.parametrize("form", FORMATS)
def test_parquet_keeps_its_types_and_values(produce, session, stream, select, form):
    table = pa.table(
        {name: pa.array([value, None], kind) for name, (kind, value, _) in ARROW.items()}
    )
    produce({"data": table}, "--stream-format", form)
    described = session.execute(f"DESCRIBE {stream}").fetchall()
    assert [row[:2] for row in described] == [(name, sql) for name, (_, _, sql) in ARROW.items()]
    assert select() == [tuple(row.values()) for row in table.to_pylist()]
    formats = session.execute("SELECT format FROM weir_streams WHERE name = %s", [stream])
    assert formats.fetchall() == [(form,)]


def test_a_name_is_never_a_pattern_and_a_pipe_will_do(
    shared_weir, produce, stream, select, tmp_path
):
    pq.write_table(pa.table({"n": [0]}), tmp_path / "a1'.parquet")
    produce({"a[1]'.parquet": pa.table({"n": [1]}), "*'.parquet": pa.table({"N": [2]})})
    zipped = gzip.compress((tmp_path / "a1'.parquet").read_bytes())
    run_weir(shared_weir, "produce", stream, input=zipped)
    assert select() == [(1,), (2,), (0,)]


def test_parquet_that_cannot_be_read_exactly_is_refused(produce, tmp_path):
    wide = pa.table({"n": pa.array([Decimal(10**39 + 1)], pa.decimal256(40, 0))})
    assert "'n' is a decimal of over 38 digits" in produce({"wide": wide}, fails=True)
    cut = (tmp_path / "wide").read_bytes()[:-9]
    assert "cut cannot be read as Parquet" in produce({"cut": cut}, fails=True)


def test_several_files_make_one_stream(produce, session, stream, select):
    files = {"a.csv": "id,price\n1,2\n", "b.tsv": "Note\tPRICE\nx\t0.25\n"}
    produce(files | {"c": pa.table({"id": [3]})}, "--partitions", 1)
    assert select() == [(1, 2, None), (None, 0.25, "x"), (3, None, None)]


@pytest.mark.parametrize("form", FORMATS)
def test_columns_are_matched_by_name_and_read_as_declared(produce, session, stream, select, form):
    columns = 'id TEXT, "Größe" INT, unit_price DECIMAL(9,2), paid BOOL, "at" TIMESTAMPTZ, raw BLOB'
    session.execute(f"CREATE STREAM {stream} ({columns}) WITH (format = '{form}')")
    produce(
        {"a.csv": "Raw;AT;Paid;Unit Price;GRÖßE;ID\n\\x00ff;31.12.2024 12:00;yes;1,5;7,0;1,0\n"}
    )
    produce({"b.csv": "2,8,2.50,false,,\n"})
    produce({"c": pa.table({"ID": [3], "unit_price": [0.25]})})
    produce({"d.json": '[{"id": "4",\n"paid": true}]'})
    assert select() == [
        ("1,0", 7, 1.5, True, NOON, b"\0\xff"),
        ("2", 8, 2.5, False, None, None),
        ("3", None, 0.25, None, None, None),
        ("4", None, None, True, None, None),
    ]


def test_digits_under_a_timestamp_are_the_time_that_they_spell(produce, session, stream, select):
    session.execute(f"CREATE STREAM {stream} (ts TIMESTAMPTZ, day DATE)")
    times = ["20241231120000", "202412311200", "20241231T130000+01", "1735646400", "1735646400000"]
    produce(
        {"a.csv": "ts,day\n" + "".join(f"{ts},20241231\n" for ts in times)}, "--timestamp", "ts"
    )
    assert select("ts, day, _timestamp") == [(NOON, NOON.date(), NOON)] * len(times)
    assert "is not a date" in produce({"b.csv": "day\n45657\n"}, fails=True)


def test_parquet_columns_that_differ_meet_without_loss(produce, select):
    whole = pa.table({"n": [10], "t": [None]})
    inexact = pa.table({"n": [2**53 + 1], "t": [None]})
    for table in (inexact, f"n,t\n{2**53 + 1},\n"):
        assert " a double" in produce({"a": table, "b": pa.table({"n": [2.5]})}, fails=True)
    produce({"a": whole, "b": pa.table({"n": [2.5]})})
    produce({"c": pa.table({"t": ["é".encode()]})})
    assert select() == [(10, None), (2.5, None), (None, "é")]


def test_a_stream_without_a_schema_takes_a_table(shared_weir, produce, stream, select):
    produce({"a.json": '{"zip": "01234", "n": 1}'})
    produce({"b.csv": "ZIP,N,day\n99501,1.5,31/12/2024\n"})
    assert select() == [("01234", 1, None), ("99501", 1.5, date(2024, 12, 31))]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('id,note\n1,"a\nb"\n\n300,c\n', ["bad line 5: ", "id"]),
        ("id,note\n1,a\n,b\n", ["bad line 3: ", "id"]),
        ("id,note\n1.5,a\n", ["bad line 2: '1.5' in column 'id' is not a whole number"]),
        ("id,note\n1.000,a\n", ["bad line 2: '1.000' in column 'id' is ambiguous"]),
        ("id,price\n1,0.125\n", ["bad line 2: ", "price"]),
        ("id,colour\n1,red\n", ["has a column 'colour'", "--ignore"]),
        ("1,2\n3,4\n", ["has no header and 2 columns"]),
        (pa.table({"id": [1.0, 2.5]}), ["bad row 2: ", "id"]),
        ('{"id": 1}\n\n{"id": "x"}\n', ["bad line 3: ", "id"]),
        ('[\n{"id": 1},\n{"id":\n2},\n{"id": 1, "price": 0.125}]', ["bad line 5: ", "price"]),
    ],
)
def test_a_row_that_does_not_fit_loads_no_file(produce, session, stream, select, bad, cause):
    session.execute(f"CREATE STREAM {stream} (id TINYINT NOT NULL, note TEXT, price DECIMAL(9,2))")
    is_json = isinstance(bad, str) and bad[0] in "[{"
    message = produce(
        {"good": '{"id": 1}' if is_json else "id,note\n1,a\n", "bad": bad}, fails=True
    )
    assert all(part in message for part in [*cause, "nothing was stored"]), message
    assert select() == []


def test_a_failed_load_takes_its_new_stream_away(produce, session, stream, select):
    table = {"a.csv": "id,name\n1,a\n300,b\n"}
    assert "a.csv line 3" in produce(table, "--type", "id=tinyint", fails=True)
    assert session.execute("FROM weir_streams WHERE name = %s", [stream]).fetchall() == []
    produce(table, "--type", "id=text")
    assert select() == [("1", "a"), ("300", "b")]


def test_json_is_stored_as_it_is_with_its_key_and_timestamp(shared_weir, produce, stream):
    times = ["2024-12-31T13:00:00.5+01:00", 1735646400.5, 1735646400500, 1735646400500000123, 0]
    lines = [json.dumps({"id": f"a\t{n}", "ts": ts}, indent=None) for n, ts in enumerate(times)]
    zipped = gzip.compress("\n".join(lines).encode())
    produce({"a.gz": zipped}, "--key", "id", "--timestamp", "ts", "--header", "h=é\\")
    stored = kcat(shared_weir, "-C", "-t", stream, "-e", "-f", "%k %T %h %s\n").decode()
    expected = [1735646400500] * 4 + [0]
    assert stored.splitlines() == [f"a\t{n} {expected[n]} h=é\\ {lines[n]}" for n in range(5)]


def test_a_table_has_keys_and_timestamps(shared_weir, produce, stream, select):
    create_stream(shared_weir, f"{stream}_json", 5)
    keys = [f"{n:03}" for n in range(20)]
    table = "User,At\n" + "".join(f"{key},31/12/2024 12:00\n" for key in keys)
    produce({"a.csv": table}, "--key", "user", "--timestamp", "at", "--partitions", 5)
    lines = "\n".join(json.dumps({"user": key}) for key in keys).encode()
    run_weir(shared_weir, "produce", f"{stream}_json", "--key-field", "user", input=lines)
    placed = kcat(shared_weir, "-C", "-t", f"{stream}_json", "-e", "-f", "%k %p\n").splitlines()
    expected = [(key, int(partition), NOON) for key, partition in map(bytes.split, placed)]
    assert sorted(select("_key, _partition, _timestamp")) == sorted(expected)


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"a.csv": "a,b\n1,2\n"}, ["--key", "c"], "--key-text"),
        ({"a.csv": "a,b\n1,2\n,3\n"}, ["--key", "a"], "a.csv line 3 has no value"),
        ({"a.csv": "a,b\n45657,2\n"}, ["--timestamp", "a"], "--timestamp-unit"),
        ({"a": '{"t": "01/02/2024"}'}, ["--timestamp", "t"], "neither an ISO 8601 time"),
        ({"a.csv": "a,b\n1,2\n"}, ["--type", "c=int"], "no column 'c'"),
        ({"a.csv": "a,b\n1,2\n"}, ["--type", "a=nonsense"], "cannot create stream"),
        ({"a.csv": "a,b\n1,2\n"}, ["--encoding", "nonsense"], "unknown encoding"),
        ({"a.csv": "a,b\n1,2\n"}, ["--format", "parquet"], "not a Parquet file"),
        ({"a.csv": "a,b\n1,2\n", "b": "{}"}, [], "a.csv is a table and b is not"),
        ({"a.jsonl": '{"a":1}\n{"a":2\n'}, [], "a.jsonl line 2 is not JSON"),
        ({"a": pa.table({"n": [1]})}, ["--null", "x"], "do not apply"),
        ({"a": "{}"}, ["--partitions", 2], "flags for tables"),
    ],
)
def test_a_mistake_creates_nothing(produce, session, stream, files, flags, message):
    assert message in produce(files, *flags, fails=True)
    assert session.execute("FROM weir_streams WHERE name = %s", [stream]).fetchall() == []


def test_a_pipe_that_stays_open_streams_into_a_declared_stream(
    shared_weir, session, stream, select
):
    session.execute(f"CREATE STREAM {stream} (n INT) WITH (format = 'avro')")
    with spawn_weir(shared_weir, "produce", stream) as process:
        for count in (1, 2):
            process.stdin.write(b'{"n":%d}\n' % count)
            wait_until(lambda count=count: len(select()) == count)
        _, errors = process.communicate(b'{"n":3}\n{"n":"x"}\n', timeout=30)
    assert b"standard input line 4" in errors
    assert b"2 earlier records were stored" in errors
    assert select() == [(1,), (2,)]


def test_an_interrupt_leaves_no_new_stream(shared_weir, session, stream, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a,b\n" + b"1,2\n" * 20_000_000)
    exists = "FROM weir_streams WHERE name = %s"
    with spawn_weir(shared_weir, "produce", stream, tmp_path / "a.csv") as process:
        wait_until(lambda: session.execute(exists, [stream]).fetchall())
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert b"interrupted; nothing was stored" in process.stderr.read()
    (tmp_path / "a.csv").unlink()
    assert session.execute(exists, [stream]).fetchall() == []


def test_a_terminal_shows_progress_and_a_count(shared_weir, stream, tmp_path):
    (tmp_path / "a\x1b.csv").write_text("a,b\n1,2\n")
    with on_terminal(shared_weir, "produce", stream, tmp_path / "a\x1b.csv") as (_, terminal):
        assert b"% loading a\\u001b.csv" in read_until(
            terminal, b"loaded 1 row into the new stream"
        )
