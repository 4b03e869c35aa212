"""SQL cannot reach the server's files, environment or settings, nor exhaust its memory."""

import psycopg
import pytest
from psycopg import errors

# Every place in a query where a table can stand.
PLACES = [
    "SELECT * FROM {}",
    "SELECT (SELECT count(*) FROM {})",
    "SELECT 1 ORDER BY (SELECT count(*) FROM {})",
    "SELECT 1 LIMIT (SELECT count(*) FROM {})",
    "WITH unused AS (FROM {}) SELECT 1",
    "SELECT 1 UNION ALL SELECT 1 FROM range(1) JOIN {} ON true",
    "FROM range((SELECT count(*) FROM {}))",
    "VALUES (EXISTS (FROM {}))",
    "DESCRIBE FROM {}",
    "SUMMARIZE FROM {}",
    "EXPLAIN ANALYZE FROM {}",
    "UNPIVOT (FROM {}) ON COLUMNS(*)",
]


@pytest.fixture
def connection(shared_weir):
    with psycopg.connect(shared_weir.dsn, autocommit=True) as opened:
        yield opened


@pytest.fixture
def private_file(tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("word\nconfidential\n")
    return path


def refusal(connection, sql):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(sql)
    assert "confidential" not in str(raised.value)
    return raised.value.sqlstate


def test_files_cannot_be_read_from_any_part_of_a_query(connection, private_file):
    for place in PLACES:
        assert refusal(connection, place.format(f"read_csv('{private_file}')")) == "42501", place
    for function in ("read_text", "READ_BLOB", "system.main.read_json", "glob", "sniff_csv"):
        assert refusal(connection, f"FROM {function}('{private_file}')") == "42501"
    assert refusal(connection, f"FROM '{private_file}'") == "42P01"


def test_only_listed_table_functions_run(connection):
    names = connection.execute(
        "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%'"
    ).fetchall()
    assert len(names) > 60
    allowed = set()
    for (name,) in names:
        result = connection.pgconn.exec_(f"DESCRIBE FROM {name}()".encode())
        if result.error_field(psycopg.pq.DiagnosticField.SQLSTATE) != b"42501":
            allowed.add(name.removeprefix("duckdb_"))
    assert allowed == {
        "weir_erasure_scan",
        *("generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest"),
        *("columns", "constraints", "databases", "dependencies", "functions", "indexes"),
        *("keywords", "schemas", "sequences", "tables", "types", "views"),
        *("pg_timezone_names", "pragma_collations", "pragma_show", "pragma_table_info"),
        *("history", "weir_catalog"),
    }


@pytest.mark.parametrize(
    "sql",
    [
        "FROM query('SELECT 1')",
        "FROM duckdb_logs",
        "FROM system.pg_catalog.pg_settings",
        "SELECT get_block_size('memory')",
        "FROM pg_prepared_statements",
        "SELECT json_serialize_plan('SELECT 1')",
        "SELECT ('SELECT 1').json_serialize_plan()",
        "SELECT write_log('x')",
    ],
)
def test_views_macros_and_functions_are_no_way_round(connection, sql):
    assert refusal(connection, sql) == "42501"


def test_no_statement_writes_a_file_or_changes_the_instance(connection, tmp_path):
    for statement in (
        f"COPY (SELECT 1) TO '{tmp_path}/out.csv'",
        f"ATTACH '{tmp_path}/out.db'",
        f"EXPORT DATABASE '{tmp_path}/out'",
        f"LOAD '{tmp_path}/out.duckdb_extension'",
        f"PRAGMA profiling_output = '{tmp_path}/out.json'",
        "SET GLOBAL TimeZone = 'Asia/Tokyo'",
        "CREATE MACRO m() AS 1",
        "DETACH weir",
    ):
        assert refusal(connection, statement) in ("0A000", "42601", "42501"), statement
        assert refusal(connection, f"EXPLAIN ANALYZE {statement}") in ("0A000", "42601"), statement
    assert refusal(connection, "CALL enable_logging()") == "42883"
    assert not list(tmp_path.iterdir())
    for setting in ("enable_external_access", "memory_limit", "temp_directory", "threads"):
        assert refusal(connection, f"SET {setting} = '1'") == "42704"
        assert refusal(connection, f"SELECT current_setting('{setting}')") == "42704"


def test_the_environment_does_not_show(start_weir):
    server = start_weir(environment={"TZ": "Asia/Tokyo", "PRIVATE": "confidential"})
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        assert refusal(connection, "SELECT getenv('PRIVATE')") == "42883"
        epoch = connection.execute("SELECT to_timestamp(0)::text")
        assert epoch.fetchone() == ("1970-01-01 00:00:00+00",)


def test_queries_keep_to_their_memory_and_spill_into_the_data_directory(start_weir):
    server = start_weir("--memory", "256MiB")
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        for value in (
            "repeat('x', 2000000000)",
            "repeat([1], 200000000)",
            "lpad('x', 2000000000, 'y')",
            "range(300000000)",
            "list_resize([1], 300000000)",
            "repeat('x', range + 1000000) FROM range(2000)",
            "list(range) FROM range(100000000)",
            "replace(repeat('x', 100000), 'x', repeat('x', 100000))",
            "regexp_replace(repeat('x', 100000), '', repeat('x', 100000), 'g')",
            "replace(" * 10 + "'x'" + ", 'x', 'xxxxxxxxxx')" * 10,
            "damerau_levenshtein(repeat('a', 30000), repeat('b', 30000))",
            "printf('%1500000000d', 1)",
            "printf('%*d', 1500000000, 1)",
            "format('{:>1500000000}', 1)",
            "format(repeat('{0}', 100000), repeat('x', 100000))",
            "list_reduce(range(31)::text[], lambda a, b: a || a)",
            "repeat('x', 1000000) || range FROM range(2000)",
        ):
            with pytest.raises(errors.OutOfMemory):
                connection.execute(f"SELECT {value}")
        spill = server.data_dir / "spill-0"
        sort = "SELECT range FROM range(12_000_000) ORDER BY hash(range)"
        for _ in connection.cursor().stream(sort):
            assert any(spill.iterdir())
            break


@pytest.mark.parametrize(
    ("call", "state"),
    [
        ("json_structure({0})", "54001"),
        ("json_group_structure({0}::json)", "54001"),
        ("json_merge_patch({0}, {0})", "54001"),
        ("json_contains({0}, {0})", "54001"),
        ("json_deserialize_sql({0})", "54001"),
        ("from_json('1', {0})", "54001"),
        ("json_extract({0}, '$' || repeat('.*', 200000))", "54001"),
        ("{0}::json::variant", "0A000"),
        ("* FROM range(([{0}::json]::variant[] IS NULL)::int)", "0A000"),
        ("repeat('a', 200000) GLOB repeat('*a', 200000)", "54001"),
    ],
)
def test_no_value_overflows_the_stack(connection, call, state):
    deep = """(repeat('{"a":', 200000) || '1' || repeat('}', 200000))"""
    assert refusal(connection, "SELECT " + call.format(deep)) == state


@pytest.mark.parametrize("like", ["LIKE", "ILIKE"])
def test_like_takes_any_number_of_wildcards(connection, like):
    deep = f"repeat('a', 200000) {like} repeat('%a', 200000)"
    backtracking = f"repeat('a', 200) {like} repeat('%a', 30) || '_b'"
    assert connection.execute(f"SELECT {deep}, {backtracking}").fetchone() == (True, False)
