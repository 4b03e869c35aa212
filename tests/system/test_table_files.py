"""CSV and TSV files as people save them, loaded by `weir produce` and read back by SQL."""

import csv
import gzip
import io
import itertools
import random
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import psycopg
import pytest
from helpers import run_weir

NAMES = ["id", "name", "zip", "price", "day", "seen", "sent", "active", "note"]
TYPES = ["int8", "text", "text", "numeric", "date", "timestamp", "timestamptz", "bool", "text"]
READERS = [int, str, str, Decimal, date.fromisoformat, *[datetime.fromisoformat] * 2]
READERS += ["true".__eq__, str]
WORDS = ["Zoë", "Åsa Ek", "日本", 'say "hi"', "a,b", "c;d", "e|f", "two\nlines", "t\tab", "x\\y"]


def random_rows(seed):
    chance = random.Random(seed)

    def instant():
        return datetime(1990, 1, 1) + timedelta(seconds=chance.randrange(10**9))

    rows = [
        [
            chance.randrange(-(2**63), 2**63),
            chance.choice(WORDS),
            f"{chance.randrange(2000):05}",
            Decimal(chance.randrange(-(10**9), 10**9)).scaleb(-2),
            instant().date(),
            instant(),
            instant().replace(tzinfo=UTC),
            chance.random() < 0.5,
            chance.choice(WORDS),
        ]
        for _ in range(40)
    ]
    for row in chance.sample(rows, 10):
        row[chance.randrange(1, len(row))] = None
    return rows


def save(rows, names=NAMES, spell=None, **dialect):
    """`spell` gives the spelling of values by their Python type."""
    spell = {bool: lambda value: str(value).lower(), type(None): lambda _: ""} | (spell or {})
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([names] if names else [])
    writer.writerows([spell.get(type(value), str)(value) for value in row] for row in rows)
    return text.getvalue()


def dated(day, clock="%H:%M:%S", zone="%z", hours=0):
    def spell(value):
        if value.tzinfo is None:
            return value.strftime(f"{day} {clock}")
        return value.astimezone(timezone(timedelta(hours=hours))).strftime(f"{day} {clock}{zone}")

    return {date: lambda value: value.strftime(day), datetime: spell}


def money(thousands, mark):
    return {Decimal: lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): mark})}


def with_lines(rows, line):
    return save([]) + "".join(save([row], None) + line for row in rows)


def spaced(rows):
    cells = ([save([[value, 0]], None)[:-3] for value in row] for row in [NAMES, *rows])
    return "".join(" " + " ,  ".join(row) + " \n" for row in cells)


VARIANTS = {
    "clean": save,
    "bom": lambda rows: "\ufeff" + save(rows),
    "crlf": lambda rows: save(rows, lineterminator="\r\n"),
    "cr": lambda rows: save(rows, lineterminator="\r"),
    "mixed endings": lambda rows: save(rows[:9], lineterminator="\r\n") + save(rows[9:], None),
    "no last ending": lambda rows: save(rows)[:-1],
    "tabs": lambda rows: save(rows, delimiter="\t"),
    "bars": lambda rows: save(rows, delimiter="|"),
    "decimal commas": lambda rows: save(rows, spell=money("", ","), delimiter=";"),
    "thousands points": lambda rows: save(rows, spell=money(".", ","), delimiter=";"),
    "thousands commas": lambda rows: save(rows, spell=money(",", ".")),
    "thousands spaces": lambda rows: save(rows, spell=money("\u202f", ","), delimiter=";"),
    "thousands apostrophes": lambda rows: save(rows, spell=money("'", ".")),
    "accountants": lambda rows: save(rows, spell={Decimal: lambda n: f"({-n})" if n < 0 else n}),
    "exponents": lambda rows: save(rows, spell={Decimal: lambda n: f"{n:e}"}),
    "sep line": lambda rows: "\ufeffsep=;\r\n" + save(rows, delimiter=";"),
    "title": lambda rows: "Sales, north\n\n" + save(rows),
    "padded title": lambda rows: (
        "Sales;;;;;;;;\nBy;Ann;;;;;;;\n;;;;;;;;\n" + save(rows, delimiter=";")
    ),
    "comments": lambda rows: "# made: 2024-01-01 12:00\n# rows: 40\n" + save(rows),
    "blank lines": lambda rows: "\n" + with_lines(rows, "\n  \n"),
    "empty rows": lambda rows: with_lines(rows, ",,,,,,,,\n") + ",,,,,,,,,,,,\n,\n",
    "empty columns": lambda rows: save([[*row, None, None] for row in rows], [*NAMES, "", ""]),
    "last separator": lambda rows: save([[*row, None] for row in rows]),
    "spaces": spaced,
    "all quoted": lambda rows: save(rows, quoting=csv.QUOTE_ALL),
    "capitals": lambda rows: save(rows, spell={bool: lambda truth: "TRUE" if truth else "False"}),
    "day first": lambda rows: save(rows, spell=dated("%d/%m/%Y", hours=5.5)),
    "month first": lambda rows: save(rows, spell=dated("%-m/%-d/%Y", "%-I:%M:%S %p", " %z", -8)),
    "dots": lambda rows: save(rows, spell=dated("%d.%m.%Y", zone=" CET", hours=1)),
    "year first": lambda rows: save(rows, spell=dated("%Y/%m/%d", zone=" UTC")),
    "month names": lambda rows: save(rows, spell=dated("%d-%b-%Y", zone="Z")),
    "short years": lambda rows: save(rows, spell=dated("%d-%b-%y")),
    "prose dates": lambda rows: save(rows, spell=dated("%b %-d, %Y", "%I:%M:%S%P", " GMT+2", 2)),
    "long dates": lambda rows: save(rows, spell=dated("%A, %d %B %Y", zone=" GMT")),
    "gzip": lambda rows: (
        gzip.compress(save(rows[:9]).encode()) + gzip.compress(save(rows[9:], None).encode())
    ),
}


class Loader:
    def __init__(self, server, session, folder):
        self.server, self.session, self.folder = server, session, folder
        self.stream = f"t{uuid.uuid4().hex}"

    def run(self, contents, *flags, name="table.csv", check=True):
        data = contents.encode() if isinstance(contents, str) else contents
        if name:
            (self.folder / name).write_bytes(data)
        arguments = ["produce", self.stream, *([name] if name else []), *flags]
        done = run_weir(self.server, *arguments, input=data, cwd=self.folder, check=check)
        assert check or done.returncode == 1
        return done.stderr.decode()

    def refused(self, contents, *flags, **options):
        message = self.run(contents, *flags, check=False, **options)
        assert "nothing was stored" in message
        streams = "SELECT count(*) FROM weir_streams WHERE name = %s"
        assert self.session.execute(streams, [self.stream]).fetchone() == (0,)
        return message

    def table(self):
        """Names, types and rows."""
        cursor = self.session.execute(f"SELECT * FROM {self.stream}")
        names = [column.name for column in cursor.description]
        types = [psycopg.postgres.types[column.type_code].name for column in cursor.description]
        return names, types, [list(row) for row in cursor]


@pytest.fixture(scope="module")
def session(shared_weir):
    with psycopg.connect(shared_weir.dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def loader(shared_weir, session, tmp_path):
    return Loader(shared_weir, session, tmp_path)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_loads_as_python_reads_the_clean_file(loader, variant):
    rows = random_rows(variant)
    _, *cells = csv.reader(io.StringIO(save(rows)))
    expected = [
        [read(cell) if cell else None for read, cell in zip(READERS, row, strict=True)]
        for row in cells
    ]
    # Without a name, only the content can tell what it is.
    loader.run(VARIANTS[variant](rows), name=None)
    assert loader.table() == (NAMES, TYPES, expected)


def test_a_file_without_a_header_loses_no_row(loader):
    rows = random_rows(1)
    assert "has no header" in loader.run(save(rows, None))
    assert loader.table() == ([f"column{n}" for n in range(1, 10)], TYPES, rows)


COLUMNS = [
    (["007", "12"], "text", None),
    (["+15551234567", "+4930123456"], "text", None),
    (["+31", "+44"], "text", None),
    (["555 123 456", "612 345 678"], "text", None),
    (["10.100.200.123", "192.168.100.200"], "text", None),
    (["1234", "12E3"], "text", None),
    (["1.2.24", "2024.1.2"], "text", None),
    (["3:45", "12:10"], "text", None),
    (["1" * 39, "2"], "text", None),
    (["1,5", "2.5"], "text", None),
    (["2024-02-30", "2024-02-01"], "text", None),
    (["31/12/2024", "12/31/2024"], "text", None),
    (["2024-01-01 10:00:00", "2024-01-01 10:00:00Z"], "text", None),
    (["2024-01-01 10:00:00 CST"], "text", None),
    (["yes", "no"], "text", None),
    (["NULL", "NA", "$1,200.00"], "text", None),
    (["+5", "\u22123"], "int8", [5, -3]),
    (["9007199254740993", "-9223372036854775808"], "int8", [2**53 + 1, -(2**63)]),
    (["18446744073709551616", "1"], "numeric", [2**64, 1]),
    (["12345678901234567890.12", ".5"], "numeric", [Decimal("12345678901234567890.12"), 0.5]),
    (["0.10000000000000000001"], "numeric", [Decimal("0.10000000000000000001")]),
    (["1,23,456", "1,234"], "int8", [123456, 1234]),
    (["1,234", "0,5"], "numeric", [Decimal("1.234"), 0.5]),
    (["0.30000000000000004", "1e-300", "-inf"], "float8", [0.1 + 0.2, 1e-300, float("-inf")]),
    (["01.02.2024", "03.04.2024"], "date", [date(2024, 2, 1), date(2024, 4, 3)]),
    (["01/01/2024", "2024-03-04"], "date", [date(2024, 1, 1), date(2024, 3, 4)]),
    (
        ["12:00 AM", "12:30 pm", "07:08:09.5"],
        "time",
        [time(0), time(12, 30), time(7, 8, 9, 500000)],
    ),
    (
        ["2024-01-01", "2024-01-01T01:02"],
        "timestamp",
        [datetime(2024, 1, 1), datetime(2024, 1, 1, 1, 2)],
    ),
]


def test_nothing_is_misread(loader):
    def transposed(columns):
        return [list(row) for row in itertools.zip_longest(*columns)]

    names = [f"c{place}" for place in range(len(COLUMNS))]
    loader.run(save(transposed([cells for cells, _, _ in COLUMNS]), names, delimiter="\t"))
    expected = transposed([values or cells for cells, _, values in COLUMNS])
    assert loader.table() == (names, [kind for _, kind, _ in COLUMNS], expected)


LAYOUTS = {
    "names": (
        ",a,A,a_2,_offset, b \n0,1,2,3,4,5\n",
        "column1 a A_3 a_2 _offset_2 b",
        [[*range(6)]],
    ),
    "header only": ("id,name\n", "id name", []),
    "one column": ("price\n1,5\n2\n", "price", [[1.5], [2]]),
    "one column with a title": ("Report\n\nid\n1\n2\n", "id", [[1], [2]]),
    "years": ("land,2023,2024\nNL,5,6\n", "land 2023 2024", [["NL", 5, 6]]),
    "text with a title": ("People,\n,\nname,city\nAnn,Rome\n", "name city", [["Ann", "Rome"]]),
    "details": ("Report,Sales\nDate,2024-01-01\n\nid,n\n1,2\n", "id n", [[1, 2]]),
    "title with commas": ("Sales\nnorth, south, east\nid,n\n1,2\n3,4\n", "id n", [[1, 2], [3, 4]]),
    "groups": ("Who,,Sold,\nid,name,n,m\n1,Ann,2,3\n", "id name n m", [[1, "Ann", 2, 3]]),
    "sparse start": (
        "5,,\n6,a,b\n7,c,d\n",
        "column1 column2 column3",
        [[5, None, None], [6, "a", "b"], [7, "c", "d"]],
    ),
    "inner quotes": ('a,b\n5" pipe,"x" y\n', "a b", [['5" pipe', '"x" y']]),
    "quoted blanks": ('a,b,c\n""," p ",1\n,x,""\n', "a b c", [["", " p ", 1], [None, "x", None]]),
    "a neighbour settles": (
        "a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n",
        "a b c d",
        [[1234, 0.5, date(2024, 2, 1), date(2024, 2, 13)]],
    ),
    "zero bytes": ("number,long_name\n1,x\0\n", "number long_name", [[1, "x\0"]]),
    "no last name": ("name,\nA,x\nB,y\n", "name column2", [["A", "x"], ["B", "y"]]),
    "an index": (",name\n0,a\n1,b\n", "column1 name", [[0, "a"], [1, "b"]]),
    "a series": (",0\n0,1.5\n", "column1 0", [[0, 1.5]]),
    "row names": (
        '"",name,n\na,Ann,NA\nb,Bob,1\n',
        "column1 name n",
        [["a", "Ann", "NA"], ["b", "Bob", "1"]],
    ),
    "accounts": (
        'a,b\nx,"12,500"\ny,"(1,234)"\nz,(5)\nw,"1,000,000"\n',
        "a b",
        [["x", 12500], ["y", -1234], ["z", -5], ["w", 10**6]],
    ),
    "three places": ("a,b\n1.125,x\n", "a b", [[1.125, "x"]]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_header_and_the_rows_are_found(loader, layout):
    text, names, rows = LAYOUTS[layout]
    loader.run(text)
    assert loader.table()[::2] == (names.split(), rows)


@pytest.mark.parametrize(
    ("contents", "cause", "flags", "value"),
    [
        ("a,b\n01/02/2024,x\n", "line 2: '01/02/2024'", ["--date-order", "mdy"], date(2024, 1, 2)),
        ('a,b\n"1,234",x\n', "line 2: '1,234'", ["--decimal", "point"], 1234),
        ('a,b\n"(1,234)",x\n', "line 2: '(1,234)'", ["--decimal", "point"], -1234),
        ("a;b\n1.234-;x\n", "line 2: '1.234-'", ["--decimal", "comma"], -1234),
        ("a,b\n24-01-15,x\n", "line 2: '24-01-15'", ["--date-order", "ymd"], date(2024, 1, 15)),
        ("a,b\n1,x\nThank you\n\n", "line 3: it has 1 cell", ["--skip-last", 1], 1),
        ("a;b\n1.125;x\n", "line 2: '1.125'", ["--decimal", "comma"], 1125),
        ("a,b\né€,x\n".encode("cp1252"), "line 2 is not UTF-8", ["--encoding", "cp1252"], "é€"),
        ("a\tb\r\né\tx\r\n".encode("utf-16"), "UTF-16", ["--encoding", "UTF-16"], "é"),
    ],
    ids=[
        "date",
        "comma",
        "brackets",
        "last minus",
        "short year",
        "footer",
        "point",
        "windows",
        "utf-16",
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(loader, contents, cause, flags, value):
    message = loader.refused(contents)
    assert cause in message
    assert flags[0] in message
    loader.run(contents, *flags)
    assert loader.table()[2] == [[value, "x"]]


def test_flags_override_what_is_worked_out(loader):
    flags = ["--skip", 1, "--no-header", "--delimiter", "~", "--null", "n/a", "--ignore", "column3"]
    loader.run("x~y~z\n1~n/a~z\n2~3~z\n", *flags, "--type", "column1=text")
    assert loader.table() == (["column1", "column2"], ["text", "int8"], [["1", None], ["2", 3]])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('a,b\r\n"x\r\ny",1\r\n\r\n2\r\n', "line 5: it has 1 cell where the header has 2"),
        ("a,b\n1,2,,4\n5,6,7,8\n", "line 2: it has 4 cells"),
        ('a,b\n1,2\n3,"x\n4,"y"\n', "line 3: a quote opens a cell"),
        ("a,b\n" + "," * 40_000 + "x\n", "line 2: it has over 32768 cells"),
        ("note\nhello\nfoo, bar\n", "line 3: it has 2 cells"),
        ("name,city\nAnn,Rome\nBob,Paris,FR\nCy,Bonn,DE\n", "line 3: it has 3 cells"),
        ("name\nSmith, J\nDoe, K\n", "line 2: it has 2 cells"),
        ("town,people\nA,12.500\nC,950\n", "'12.500' in column 'people' is ambiguous"),
        ("day\tn\n31.01.2024\t1.250\n", "'1.250' in column 'n' is ambiguous"),
        (gzip.compress(b"a,b\n1,2\n")[:-4], "damaged gzip"),
    ],
    ids=[
        "short",
        "long",
        "quote",
        "wide",
        "one column",
        "narrow header",
        "prose",
        "thousands",
        "dots",
        "gzip",
    ],
)
def test_a_bad_row_is_named(loader, contents, cause):
    assert cause in loader.refused(contents)


@pytest.mark.parametrize(
    ("contents", "remark"),
    [
        ("lat;price\n52.520;1,50\n", "like '52.520', read with a decimal comma"),
        ("a,b\n1.125,x\n", "like '1.125', read with a decimal point"),
        ("id,b\n1.23457E+15,x\n", "may have rounded"),
        ("a;b\nx;30\nSumme;30\n", "looks like totals"),
        ("a,b\nx,10\ny,20\n,30\n", "looks like totals"),
    ],
)
def test_what_is_doubtful_gets_a_remark(loader, contents, remark):
    assert remark in loader.run(contents)


def test_a_null_in_quotes_is_text(loader):
    loader.run('land,n\n"NA",1\nNA,2\n', "--null", "NA")
    assert loader.table()[2] == [["NA", 1], [None, 2]]


# More than is read before the stream is created.
MANY = 12_000


def long_table(usual, last):
    return "value,padding\n" + f"{usual},{'x' * 200}\n" * MANY + f"{last},x\n"


@pytest.mark.parametrize(
    ("usual", "last", "values"),
    [
        ("12", "n/a", ["12", "n/a"]),
        ("12", "012", ["12", "012"]),
        ("1.5", "1.125", [1.5, 1.125]),
        ("12", str(2**64), [12, 2**64]),
        ("", "7", [None, 7]),
        ("01/02/2024", "02/13/2024", [date(2024, 1, 2), date(2024, 2, 13)]),
    ],
)
def test_the_last_row_has_a_say_in_the_types(loader, usual, last, values):
    message = loader.run(long_table(usual, last))
    assert (f"'n/a' on line {MANY + 2}" in message) == (last == "n/a")
    query = f"SELECT value, count(*) FROM {loader.stream} GROUP BY 1 ORDER BY 2 DESC"
    assert loader.session.execute(query).fetchall() == [(values[0], MANY), (values[1], 1)]


@pytest.mark.parametrize("name", ["table.csv", None])
def test_a_bad_last_row_leaves_no_stream(loader, name):
    assert f"line {MANY + 2}: it has 3 cells" in loader.refused(long_table("1", "1,2"), name=name)
