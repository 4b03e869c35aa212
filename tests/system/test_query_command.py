"""`weir sql`."""

import json
import signal
from pathlib import Path

import pytest
from helpers import on_terminal, read_until, run, run_weir, spawn_weir, wait_until

ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 9"


def sql(server, *arguments, **options):
    return run_weir(server, "sql", *arguments, **options).stdout.decode()


def test_a_table_lines_up_and_shows_control_characters(shared_weir):
    query = "SELECT * FROM (VALUES ('日本', 5, 'a'), ('x\x1b\n', 1234, NULL)) t(name, n, z)"
    assert sql(shared_weir, "-c", query).splitlines() == [
        " name      |    n | z",
        "-----------+------+---",
        " 日本      |    5 | a",
        r" x\u001b\n | 1234 |",
        "(2 rows)",
    ]


def test_csv_matches_psql_over_many_chunks(shared_weir):
    query = """SELECT range AS "n,1", 'a "b",' || chr(10) AS text, NULL AS z FROM range(2500)"""
    reference = run("psql", "-X", "--csv", shared_weir.dsn, "-c", query).stdout.decode()
    assert sql(shared_weir, "--csv", "-c", query) == reference
    assert sql(shared_weir, "--csv", "-c", "SELECT '' AS a, NULL AS b") == 'a,b\n"",\n'
    assert sql(shared_weir, "--csv", "-c", "SELECT 1 AS a WHERE false") == "a\n"


def test_json_keeps_types_and_columns_that_share_a_name(shared_weir):
    query = """SELECT 1 AS a, '1' AS a, true AS b, NULL AS c, 1.50 AS d, 'NaN'::float8 AS e,
               {'x': [1, 2]} AS f, DATE '2024-03-01' AS g"""
    assert json.loads(sql(shared_weir, "--json", "-c", query)) == {
        **{"a": 1, "a_2": "1", "b": True, "c": None, "d": 1.5, "e": "NaN"},
        **{"f": {"x": [1, 2]}, "g": "2024-03-01"},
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


def test_the_prompt_runs_statements_and_outlives_mistakes(shared_weir, tmp_path):
    run_weir(shared_weir, "produce", "shop.orders", input=b'{"total":1}')
    home = {"HOME": str(tmp_path), "TERM": "dumb"}
    with on_terminal(shared_weir, "sql", env=home) as (process, terminal):

        def enter(line, prompt=b"weir> "):
            terminal.write(line + b"\n")
            return read_until(terminal, b"\n" + prompt)

        read_until(terminal, b"weir> ")
        enter(b"SELECT 6 *", prompt=b"  ... ")
        assert b" 42\r\n" in enter(b"7;")
        assert b"ERROR" in enter(b"SELEC;")
        assert b"| orders" in enter(b"\\d")
        assert b"total" in enter(b"\\d shop.orders")
        enter(b"SELECT 'abandoned", prompt=b"  ... ")
        # The editor shows its prompt a moment before it reads, and only a read is interrupted.
        wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text())
        process.send_signal(signal.SIGINT)
        read_until(terminal, b"weir> ")
        assert b" 2\r\n" in enter(b"SELECT 1 + 1;")
        terminal.write(b"\\q\n")
        assert process.wait(30) == 0
    assert "SELEC;" in (tmp_path / ".weir_history").read_text()
