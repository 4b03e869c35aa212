"""`weir sql`."""

import contextlib
import csv
import json
import signal
import termios
from pathlib import Path

import pytest
from helpers import on_terminal, read_until, run, run_weir, spawn_weir, wait_until

ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 9"


def sql(server, *arguments, **options):
    return run_weir(server, "sql", *arguments, **options).stdout.decode()


def test_a_table_lines_up_and_shows_control_characters(shared_weir):
    rows = "('日本', 5, 'a'), ('x\x1b\ne\u0301', 1234, NULL), ('👨\u200d🔬', 6, 'b')"
    query = f"SELECT * FROM (VALUES {rows}) t(name, n, z)"
    assert sql(shared_weir, "-c", query).splitlines() == [
        " name    |    n | z",
        "---------+------+---",
        " 日本    |    5 | a",
        r" x\u001b+| 1234 |",
        " e\u0301       |      |",
        " 👨\u200d🔬      |    6 | b",
        "(3 rows)",
    ]


def test_csv_matches_psql_over_many_chunks(shared_weir):
    query = """SELECT range AS "n,1", 'a "b",' || chr(10) AS text, NULL AS z FROM range(2500)"""
    reference = run("psql", "-X", "--csv", shared_weir.dsn, "-c", query).stdout.decode()
    assert sql(shared_weir, "--csv", "-c", query) == reference
    assert sql(shared_weir, "--csv", "-c", "SELECT '' AS a, NULL AS b") == 'a,b\n"",\n'
    assert sql(shared_weir, "--csv", "-c", "SELECT 1 AS a WHERE false") == "a\n"


def test_json_keeps_types_and_columns_that_share_a_name(shared_weir):
    query = """SELECT 1 AS a, '1' AS a, true AS b, NULL AS c, 1.50 AS d, 'NaN'::float8 AS e,
               {'x': [1, 2]} AS f, DATE '2024-03-01' AS g, ['a "b"', NULL, 'NULL'] AS h,
               [1.5, NULL] AS i, [true] AS j, [[1], []] AS k"""
    assert json.loads(sql(shared_weir, "--json", "-c", query)) == {
        **{"a": 1, "a_2": "1", "b": True, "c": None, "d": 1.5, "e": "NaN"},
        **{"f": {"x": [1, 2]}, "g": "2024-03-01", "h": ['a "b"', None, "NULL"]},
        **{"i": [1.5, None], "j": [True], "k": [[1], []]},
    }


def test_a_script_is_split_only_at_real_semicolons(shared_weir, tmp_path):
    script = (
        "\ufeff-- it's; a comment\r\nSELECT 'a;''b' AS \"x;\"; /* ; /* ; */ ' */\n"
        "SELECT $tag$;$$;$tag$ AS y;;\nSELECT E'\\';' AS z\n-- the end"
    )
    (tmp_path / "script.sql").write_bytes(script.encode())
    expected = '{"x;":"a;\'b"}\n{"y":";$$;"}\n{"z":"\';"}\n'
    assert sql(shared_weir, "--json", "-f", tmp_path / "script.sql") == expected
    assert sql(shared_weir, "--json", input=script.encode()) == expected


@pytest.mark.parametrize(
    ("script", "output", "message"),
    [
        (b"SELECT 1 AS a;\n\nSELECT 1/0;\nSELECT 2", b"a\n1\n", b"standard input line 3: ERROR"),
        (b"SELECT * FROM missing", b"", b"missing"),
        ("SELECT 1".encode("utf-16"), b"", b"UTF-16"),
        (b"SELECT 1" + b" " * 5000 + b"\0 WHERE false", b"", b"zero bytes"),
    ],
    ids=["division", "no stream", "UTF-16", "zero byte"],
)
def test_a_script_stops_at_its_first_error(shared_weir, script, output, message):
    done = run_weir(shared_weir, "sql", "--csv", input=script, check=False)
    assert (done.returncode, done.stdout) == (1, output)
    assert message in done.stderr


def test_notices_go_to_standard_error(shared_weir):
    run_weir(shared_weir, "produce", "mixed", input=b'{"a":1}\nnot json\n')
    done = run_weir(shared_weir, "sql", "--csv", "-c", "SELECT sum(a) AS total FROM mixed")
    assert done.stdout == b"total\n1\n"
    assert b"_error" in done.stderr


def test_an_interrupt_cancels_the_statement_and_skips_the_rest(shared_weir):
    script = f"SELECT 'first'; {ENDLESS}; SELECT 'last'"
    with spawn_weir(shared_weir, "sql", "--csv", "-c", script) as process:
        read_until(process.stdout, b"first\n")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert b"last" not in process.stdout.read()


def test_text_is_no_formula_in_a_spreadsheet(shared_weir):
    texts = ["=1+1", "@SUM(A1)", "-2+cmd|x", "\t=A1", "+1 (555) 123-4567", "-5", "a;=b"]
    query = f"""SELECT unnest({texts}) AS "=a", -1 AS b""".replace("\\t", "\t")
    done = run_weir(shared_weir, "sql", "--format", "csv", "-c", query)
    cells = [row[0] for row in csv.reader(done.stdout.decode().splitlines())]
    assert cells == ["'=a", *(f"'{text}" for text in texts[:4]), *texts[4:]]
    assert b'"a;=b",-1' in done.stdout
    assert b"5 values" in done.stderr
    verbatim = sql(shared_weir, "--csv", "--verbatim", "-c", query)
    assert [row[0] for row in csv.reader(verbatim.splitlines())] == ["=a", *texts]


def test_an_error_points_at_its_place(shared_weir):
    done = run_weir(shared_weir, "sql", "-c", "SELECT 1,\n 'é', nothing FROM range(1)", check=False)
    *_, line, caret = (text for text in done.stderr.decode().splitlines() if "HINT" not in text)
    assert (line[:7], line.index("nothing")) == ("LINE 2:", caret.index("^"))


def test_commands_list_and_describe(shared_weir):
    script = r"""
        CREATE SCHEMA zoo; CREATE STREAM zoo.cats (id INT NOT NULL, name TEXT);
        CREATE VIEW zoo.names AS SELECT name FROM zoo.cats;
        \dn z*
        \dt zoo.*
        \dv zoo.*
        -- A command may follow a comment.
        \d zoo.cats
        \format table
        \x
        SELECT 1 AS a, E'two\nlines' AS long;
        \q
        SELECT 1/0;"""
    assert sql(shared_weir, "--csv", input=script.encode()).splitlines() == [
        *("schema", "zoo", "schema,name,type", "zoo,cats,stream", "schema,name,type"),
        *("zoo,names,view", "column,type,nullable", "id,INTEGER,f", "name,VARCHAR,t"),
        *("Expanded display is on.", "-[ row 1 ]--", "a    | 1", "long | two  +", "     | lines"),
        "(1 row)",
    ]
    described = run_weir(shared_weir, "stream", "describe", "zoo.cats", "--json").stdout
    columns = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "VARCHAR"}]
    assert json.loads(described)["columns"] == columns
    assert b" id   | INTEGER\n" in run_weir(shared_weir, "stream", "describe", "zoo.cats").stdout


def test_a_stream_is_described_by_its_name_in_kafka(shared_weir):
    for name in ("my-topic", "db1.stock.items"):
        run_weir(shared_weir, "produce", name, input=b'{"n":1}')
        assert "n,BIGINT" in sql(shared_weir, "--csv", "-c", f"\\d {name}")


def test_copy_goes_in_and_out(shared_weir, tmp_path):
    (tmp_path / "in put.csv").write_text("n,t\n2,b\n")
    (tmp_path / "inner.sql").write_text("\\copy copied FROM 'in put.csv' (FORMAT csv, HEADER)\n")
    script = b"""CREATE STREAM copied (n INT, t TEXT);
COPY copied FROM STDIN;
1\ta;
\\.
\\i inner.sql
\\copy (SELECT * FROM copied) to out.csv csv
"""
    assert sql(shared_weir, input=script, cwd=tmp_path).splitlines()[1:] == [
        *("COPY 1", "COPY 1", "COPY 2")
    ]
    assert (tmp_path / "out.csv").read_text() == "1,a;\n2,b\n"
    sql(shared_weir, "-c", "COPY copied FROM STDIN (FORMAT csv)", input=b"3,c\n")
    assert sql(shared_weir, "-c", "COPY copied TO STDOUT") == "1\ta;\n2\tb\n3\tc\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (r"\copy missing TO kept", "missing"),
        (r"\copy (SELECT 1) TO no/folder", "cannot write no/folder"),
        (r"\copy (SELECT 1) TO PROGRAM 'cat'", "write it as"),
        (r"\i kept", "over 16 deep"),
        (r"\nonsense", r"\? lists them"),
    ],
)
def test_a_command_that_fails_harms_no_file(shared_weir, tmp_path, command, message):
    (tmp_path / "kept").write_text(r"\i kept")
    done = run_weir(shared_weir, "sql", "-c", command, cwd=tmp_path, check=False)
    assert (done.returncode, (tmp_path / "kept").read_text()) == (1, r"\i kept")
    assert message in done.stderr.decode()


class Typist:
    def __init__(self, process, terminal):
        self.process, self.terminal = process, terminal

    def enter(self, line, prompt="weir> "):
        self.terminal.write(line.encode() + b"\n")
        return read_until(self.terminal, b"\n" + prompt.encode()).decode()

    def wait_until_asleep(self):
        """The editor shows its prompt a moment before it reads, and only a read is interrupted."""
        wait_until(lambda: ") S " in Path(f"/proc/{self.process.pid}/stat").read_text())


@contextlib.contextmanager
def at_prompt(server, home):
    with on_terminal(server, "sql", env={"HOME": str(home), "TERM": "dumb"}) as (process, terminal):
        read_until(terminal, b"weir> ")
        yield Typist(process, terminal)
        terminal.write(b"\\q\n")
        assert process.wait(30) == 0


def test_the_prompt_runs_statements_and_outlives_mistakes(shared_weir, tmp_path):
    run_weir(shared_weir, "produce", "shop.orders", input=b'{"total":1}')
    with at_prompt(shared_weir, tmp_path) as user:
        user.enter("SELECT 6 *", prompt="  ... ")
        assert " 42\r\n" in user.enter("7;")
        assert "ERROR" in user.enter("SELEC;")
        assert "| orders" in user.enter("\\d")
        assert "total" in user.enter("\\d shop.orders")
        user.enter("SELECT 'abandoned", prompt="  ... ")
        user.wait_until_asleep()
        user.process.send_signal(signal.SIGINT)
        read_until(user.terminal, b"weir> ")
        user.enter("\\timing")
        assert "É\r\n(1 row)\r\nTime: " in user.enter("SELECT upper('é');")
        user.enter("BEGIN;", prompt="weir*> ")
        user.enter("SELECT 1/0;", prompt="weir!> ")
        user.enter("ROLLBACK;")
    with at_prompt(shared_weir, tmp_path) as user:
        assert "division by zero" in user.enter("\x10\x10")


def test_tab_completes_keywords_streams_and_columns(shared_weir, tmp_path):
    run_weir(shared_weir, "produce", "tab.visits", input=b'{"Page Title":"home","seconds":7}')
    with at_prompt(shared_weir, tmp_path) as user:
        user.enter("BEGIN;", prompt="weir*> ")
        user.terminal.write(b"sel\t* fro\ttab.v\twher\tpag\t= 'home' AND seco\t= 7;\n")
        assert b" home " in read_until(user.terminal, b"(1 row)")


def test_a_table_fits_the_terminal(shared_weir, tmp_path):
    with at_prompt(shared_weir, tmp_path) as user:
        termios.tcsetwinsize(user.terminal, (24, 40))
        shown = user.enter("SELECT 1 AS n, repeat('語', 20) AS t;")
        assert f" 1 | {'語' * 17}.\r\n   | 語語語\r\n" in shown
        wide = ", ".join(f"{10**9} AS c{n}" for n in range(4))
        assert "c3 | 1000000000" in user.enter(f"SELECT {wide};")
