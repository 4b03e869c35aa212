"""COPY in both directions, byte for byte against PostgreSQL."""

import random

import psycopg
import pytest
from helpers import kcat, run
from psycopg import errors

COLUMNS = (
    "n int, t text, b bytea, ok boolean, x float8, d numeric(12,3), day date, ts timestamptz, "
    "id uuid, span interval, tags text[], j json"
)
ROWS = r"""
    (1, E'a\tb\n\r\\N "q" ,|''\b', '\x00ff', true, 1e-7, -1.5, '2024-02-29',
     '2024-01-01T10:00:00.5Z', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '1 day 02:00:00',
     ARRAY['a b', NULL, '"'], '{"a":"\n"}'),
    (2, '', '', false, 'NaN', 0, NULL, NULL, NULL, NULL, '{}', '[]'),
    (3, 'nil', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
FORMATS = [
    "",
    "(FORMAT text, DELIMITER '|', NULL 'nil', HEADER)",
    "(FORMAT csv)",
    r"(FORMAT 'csv', HEADER true, DELIMITER E'\t', NULL 'nil', QUOTE '''', ESCAPE '\')",
    "WITH CSV HEADER DELIMITER AS ';' QUOTE AS '|'",
    "(FORMAT binary)",
    "BINARY",
]


def load(connection, statement, data, piece=1 << 16):
    with connection.cursor() as cursor:
        with cursor.copy(statement) as copy:
            for start in range(0, len(data), piece):
                copy.write(data[start : start + piece])
        return cursor.rowcount


def dump(connection, statement):
    """Each message."""
    with connection.cursor().copy(statement) as copy:
        return [bytes(message) for message in copy]


@pytest.mark.parametrize("options", FORMATS)
def test_each_format_is_written_and_read_as_postgres_does(pair, options):
    pair.create(COLUMNS)
    pair.run(f"INSERT INTO @ VALUES {ROWS}")
    data = b"".join(pair.both(dump, f"COPY {pair.name} TO STDOUT {options}"))
    for piece in (1, len(data)):
        assert pair.both(load, f"COPY {pair.name} FROM STDIN {options}", data, piece) == 4
    query = f"COPY (SELECT * FROM {pair.name} ORDER BY n) TO STDOUT {options}"
    assert len(pair.both(dump, query)) >= 12


def test_options_are_checked_and_applied_as_in_postgres(pair):
    pair.create("a text, b text DEFAULT 'given', c text")
    for options in [
        "(FORMAT csv, FORCE_NULL (a), FORCE_NOT_NULL (c))",
        "(FORMAT csv, FORCE_NULL *, FORCE_NOT_NULL *)",
        "CSV FORCE NOT NULL a, c",
        "(FORMAT csv, HEADER MATCH, ENCODING 'UTF8', FREEZE false)",
        "(FORMAT csv, FORCE_NULL (nope))",
        "(FORMAT csv, FORCE_QUOTE *)",
        "(FORMAT csv, FORMAT csv)",
        "(FORMAT csv, DELIMITER '\"')",
        "(FORMAT csv, DELIMITER ',,')",
        "(FORMAT csv, NULL 'a,b')",
        "(FORMAT xml)",
        "(QUOTE '|')",
        "(DELIMITER 'n')",
        "(NOPE 1)",
    ]:
        for data in (b'a,c\n"",\n,""\n', b"c,a\n"):
            pair.both(load, f"COPY {pair.name} (a, c) FROM STDIN {options}", data)
    for options in ["CSV FORCE QUOTE *", "(FORMAT csv, FORCE_QUOTE (a))", "(HEADER MATCH)"]:
        pair.both(dump, f"COPY {pair.name} (c, a, b) TO STDOUT {options}")


@pytest.mark.parametrize("options", ["", "CSV", r"CSV ESCAPE '\'"])
def test_random_text_is_cut_into_the_rows_that_postgres_finds(pair, options):
    pair.create("a text, b text")
    chance = random.Random(5)
    delimiter = "," if options else "\t"
    pieces = [
        "a",
        "é",
        " ",
        "N",
        "x4",
        "1",
        "\\",
        "\\\\",
        '"',
        '""',
        f'"{delimiter}\n"',
        "abcdefghi",
    ]

    def field():
        return "".join(chance.choices(pieces, k=chance.randrange(4)))

    for _ in range(150):
        rows = [field() + delimiter + field() + "\n" for _ in range(chance.randrange(1, 3))]
        data, piece = "".join(rows).encode(), chance.choice([1, 3, 100])
        pair.both(load, f"COPY {pair.name} FROM STDIN {options}", data, piece)
    assert len(pair.run("SELECT * FROM @")[2]) > 10


def test_a_byte_order_mark_line_ends_and_the_end_mark(pair):
    pair.create("n int, t text")
    statement = f"COPY {pair.name} FROM STDIN "
    assert load(pair.weir, statement + "CSV", b'\xef\xbb\xbf1,a\r\n2,"b\r\n"\r\n3,c', 1) == 3
    assert load(pair.weir, statement, b"4\td\r\n\\.\r\nignored") == 1
    assert load(pair.weir, statement, b"") == 0
    rows = pair.weir.execute(f"SELECT * FROM {pair.name}").fetchall()
    assert rows == [(1, "a"), (2, "b\r\n"), (3, "c"), (4, "d")]


def test_a_large_load_keeps_its_order_and_a_bad_row_loads_nothing(pair):
    pair.weir.execute("CREATE STREAM large (n bigint NOT NULL, t text, d date)")
    lines = [f'{n},"row, {n}",2024-01-01\n'.encode() for n in range(150_000)]
    lines[5] = b'5,"two\nlines",\n'
    for bad, error, column in [
        (b"1,a,x\n", errors.InvalidDatetimeFormat, ", column d"),
        (b"1,\xff,\n", errors.CharacterNotInRepertoire, ", column t"),
        (b",a,\n", errors.NotNullViolation, ""),
        (b"1,a\n", errors.BadCopyFileFormat, ""),
        (b"1,a,,\n", errors.BadCopyFileFormat, ""),
    ]:
        # The later faults, one of them in an earlier column, are not the ones to report.
        data = b"".join([*lines[:70_000], bad, b"x,a,\n", *lines[70_000:], b"x\n"])
        with pytest.raises(error) as refused:
            load(pair.weir, "COPY large FROM STDIN CSV", data)
        assert refused.value.diag.context == f"COPY large, line 70002{column}"
    assert load(pair.weir, "COPY large FROM STDIN CSV", b"".join(lines)) == len(lines)
    query = """SELECT count(*), bool_and(n = place - 1)
        FROM (SELECT n, row_number() OVER (ORDER BY _offset) AS place FROM large)"""
    assert pair.weir.execute(query).fetchone() == (len(lines), True)


def test_bad_framing_is_refused_and_the_session_goes_on(pair):
    pair.create("n int")
    header = b"PGCOPY\n\xff\r\n\0" + bytes(8)
    row = b"\0\1\0\0\0\4\0\0\0\7"
    for data in (
        b"",
        b"PGCOPY" * 5,
        header + row[:-1],
        header + b"\0\0",
        header + b"\0\1\xff\xff\xff\xf0",
        header + b"\0\1\0\0\0\5aaaaa",
        header + row + b"\xff\xffmore",
        header + row,
    ):
        pair.both(load, f"COPY {pair.name} FROM STDIN BINARY", data)
    with pytest.raises(errors.ProgramLimitExceeded, match="quote may be unclosed"):
        load(pair.weir, f"COPY {pair.name} FROM STDIN CSV", b'1\n"' + b"1\n" * (9 << 20))
    with (
        pytest.raises(ZeroDivisionError),
        pair.weir.cursor().copy(f"COPY {pair.name} FROM STDIN") as copy,
    ):
        copy.write(b"1\n")
        raise ZeroDivisionError
    assert pair.run("SELECT * FROM @")[2] == [(7,)]


def test_json_lines_go_in_byte_for_byte_and_come_out(shared_weir, pair):
    pair.weir.execute("CREATE STREAM docs (id text, ts timestamptz, price numeric(30, 2))")
    first = '{"id": "é\\n", "ts":"2024-01-01T00:00:00.5Z", "price":1234567890123456789012.25}'
    second, third = '{"ts":2000,"id":"b"}', '{"id":"c"}'
    by_fields = "COPY docs FROM STDIN (FORMAT json, KEY 'id', TIMESTAMP 'ts')"
    assert load(pair.weir, by_fields, f"{first}\r\n \n{second}".encode()) == 2
    by_columns = "COPY docs (_key, _timestamp, _partition, _headers) FROM STDIN (FORMAT json)"
    line = f'\\\\x6b\t1970-01-01 00:00:03+00\t0\t[{{"key":"h","value":"v"}}]\t{third}\n'
    assert load(pair.weir, by_columns, line.encode()) == 1
    assert kcat(shared_weir, "-C", "-t", "docs", "-e", "-f", "%k %T %h %s|").decode() == (
        f"é\n 1704067200500  {first}|b 2000  {second}|k 3000 h=v {third}|"
    )
    for bad in (
        '{"id":"a","ts":1,"price":"x"}',
        '{"id":"a","ts":1',
        '{"id":"a"}',
        '{"id":"a","ts":[]}',
    ):
        with pytest.raises(psycopg.Error) as refused:
            load(pair.weir, by_fields, f"{second}\n\n{bad}\n".encode())
        assert refused.value.diag.context == "COPY docs, line 3"

    pair.weir.execute(
        "CREATE STREAM twin (id text, ts timestamptz, price numeric(30, 2)) WITH (format = 'avro')"
    )
    lines = dump(pair.weir, "COPY docs TO STDOUT (FORMAT json)")
    assert load(pair.weir, "COPY twin FROM STDIN (FORMAT json)", b"".join(lines)) == 3
    assert pair.weir.execute("FROM twin").fetchall() == pair.weir.execute("FROM docs").fetchall()


def test_a_backslash_does_not_join_json_lines(pair):
    pair.weir.execute("CREATE STREAM unjoined (n int)")
    with pytest.raises(errors.BadCopyFileFormat, match="missing data"):
        load(pair.weir, "COPY unjoined (_key) FROM STDIN (FORMAT json)", b'a\\\nb\t{"n":1}\n')


def test_text_for_an_inferred_stream_keeps_the_kinds_of_its_columns(shared_weir, pair):
    kcat(shared_weir, "-P", "-t", "loose", input=b'{"n":1,"zip":"a","tags":[1]}')
    load(pair.weir, "COPY loose (n, zip, tags, new) FROM STDIN CSV", b'1.25,007,"[2.5]",08\n')
    last = kcat(shared_weir, "-C", "-t", "loose", "-o", 1, "-e")
    assert last == b'{"n":1.25,"zip":"007","tags":[2.5],"new":"08"}\n'


def test_psql_copies_its_own_files_and_the_server_none(shared_weir, pair, tmp_path):
    pair.create("n int, t text")
    (tmp_path / "in.csv").write_text('n,t\n1,"a,b"\n')
    commands = [rf"\copy {pair.name} {way} csv header" for way in ("from in.csv", "to out.csv")]
    run("psql", shared_weir.dsn, "-X", "-c", commands[0], "-c", commands[1], cwd=tmp_path)
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "in.csv").read_text()
    for end in (f"FROM '{tmp_path}/in.csv'", f"TO '{tmp_path}/new.csv'", "TO PROGRAM 'true'"):
        with pytest.raises(errors.InsufficientPrivilege) as refused:
            pair.weir.execute(f"COPY {pair.name} {end}")
        assert r"\copy" in refused.value.diag.message_hint
