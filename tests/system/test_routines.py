"""Where routines differ from PostgreSQL's: faults found at CREATE, limits, and bound parameters."""

import itertools
import threading
from decimal import Decimal

import psycopg
import pytest
from psycopg import errors

SCHEMAS = itertools.count()
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text, born date)"


def connect(server):
    connection = psycopg.connect(server.dsn, autocommit=True)
    schema = f"routines{next(SCHEMAS)}"
    connection.execute(f"CREATE SCHEMA {schema}")
    connection.execute(f"SET search_path = {schema}")
    connection.execute(TABLE)
    return connection


@pytest.fixture
def sql(shared_weir):
    with connect(shared_weir) as connection:
        yield connection


def define(sql, signature, body):
    sql.execute(f"CREATE OR REPLACE {signature} LANGUAGE plpgsql AS $body${body}$body$")


def failure(act, *arguments):
    with pytest.raises(psycopg.Error) as caught:
        act(*arguments)
    return caught.value


FAULTS = [
    ("UPDATE t SET nmae = 'x'", "42703"),
    ("SELECT id INTO n FROM t WHERE nope = 1", "42703"),
    ("n := missing + 1", "42703"),
    ("SELECT * INTO r FROM t; n := r.nope", "42703"),
    ("FOR r IN SELECT id FROM t LOOP RAISE NOTICE '%', r.name; END LOOP", "42703"),
    ("IF n > 0 THEN RETURN nope; END IF", "42703"),
    ("BEGIN PERFORM nope; EXCEPTION WHEN OTHERS THEN NULL; END", "42703"),
    ("BEGIN NULL; EXCEPTION WHEN OTHERS THEN PERFORM nope; END", "42703"),
    ("DECLARE v t.nope%TYPE; BEGIN END", "42703"),
    ("DECLARE v no_such_type; BEGIN END", "42704"),
    ("DELETE FROM missing", "42P01"),
    ("PERFORM missing(1)", "42883"),
    ("CALL missing(n)", "42883"),
    ("n := n + true", "42883"),
    ("INSERT INTO t (id, born) VALUES (1, n)", "42804"),
    ("INSERT INTO t (id) VALUES ('one')", "22P02"),
    ("n := 'one'", "22P02"),
    ("n := now()", "42804"),
    ("SELECT born INTO n FROM t", "42804"),
    ("RETURN ARRAY[n]", "42804"),
    ("IF n + interval '1 day' > 0 THEN END IF", "42883"),
    ("FOREACH n IN ARRAY n LOOP END LOOP", "42804"),
    ("r := n", "42804"),
    ("PERFORM 1 FROM t WHERE id = now()", "42883"),
    ("DELETE FROM t WHERE id = 'one'", "22P02"),
    ("DECLARE id int; BEGIN DELETE FROM t WHERE id = 1; END", "42702"),
    ("nope := 1", "42601"),
    ("SELECT 1", "42601"),
    ("PERFORM 1 FROM WHERE", "42601"),
    ("RAISE", "0Z002"),
    ("COMMIT", "0A000"),
    ("CREATE TEMP TABLE x (a int)", "0A000"),
]


def test_a_fault_is_found_at_create_with_its_line(sql):
    for statement, code in FAULTS:
        body = f"DECLARE n int; r record;\nBEGIN\n  {statement};\n  RETURN 1;\nEND"
        error = failure(define, sql, "FUNCTION f() RETURNS int", body)
        assert error.sqlstate == code, (statement, error)
        assert error.diag.message_primary.endswith("at line 3 of f"), statement
    assert failure(sql.execute, "SELECT f()").sqlstate == "42883"


def test_the_line_is_that_of_the_fault_within_a_statement(sql):
    body = "DECLARE n int; BEGIN\nSELECT id\nINTO n\nFROM t\nWHERE nope; END"
    assert "line 5" in failure(define, sql, "PROCEDURE p()", body).diag.context


@pytest.mark.parametrize(
    "statement",
    [
        "NEW.nope := 1",
        "IF TG_OP = 'UPDATE' AND NEW.id > 0 THEN PERFORM OLD.nope; END IF",
        "IF TG_TABLE_NAME = 't' THEN PERFORM NEW.nope; END IF",
        "CASE TG_OP WHEN 'INSERT' THEN NULL; ELSE PERFORM NEW.nope; END CASE",
        "UPDATE t SET nope = NEW.id",
    ],
)
def test_a_fault_that_depends_on_the_table_is_found_at_create_trigger(sql, statement):
    def create():
        define(sql, "FUNCTION f() RETURNS trigger", f"BEGIN\n{statement};\nRETURN NEW; END")
        sql.execute(
            "CREATE TRIGGER g BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f()"
        )

    error = failure(create)
    assert (error.sqlstate, "line 2" in str(error)) == ("42703", True)
    sql.execute("INSERT INTO t VALUES (1)")


def test_a_block_that_expects_a_missing_table_may_name_one(sql):
    body = "BEGIN DELETE FROM later; RETURN 1; EXCEPTION WHEN undefined_table THEN RETURN 0; END"
    define(sql, "FUNCTION f() RETURNS int", body)
    assert sql.execute("SELECT f()").fetchone() == (0,)
    sql.execute("CREATE TABLE later (n int)")
    assert sql.execute("SELECT f()").fetchone() == (1,)


def test_routines_can_call_each_other_once_checks_are_off(sql):
    even = "FUNCTION is_even(n int) RETURNS bool", "BEGIN RETURN n = 0 OR is_odd(n - 1); END"
    assert "check_function_bodies" in failure(define, sql, *even).diag.message_hint
    sql.execute("SET check_function_bodies = off")
    define(sql, *even)
    define(
        sql, "FUNCTION is_odd(n int) RETURNS bool", "BEGIN RETURN n <> 0 AND is_even(n - 1); END"
    )
    assert sql.execute("SELECT is_even(10), is_even(7)").fetchone() == (True, False)


def test_a_routine_follows_its_table(sql):
    body = "DECLARE r t; BEGIN SELECT * INTO r FROM t; RETURN r::text || r.name; END"
    define(sql, "FUNCTION f() RETURNS text", body)
    sql.execute("INSERT INTO t VALUES (1, 'a')")
    assert sql.execute("SELECT f()").fetchone() == ("(1,a,)a",)
    sql.execute("ALTER TABLE t ADD COLUMN n int DEFAULT 7")
    assert sql.execute("SELECT f()").fetchone() == ("(1,a,,7)a",)
    sql.execute("ALTER TABLE t DROP COLUMN name")
    assert failure(sql.execute, "SELECT f()").sqlstate == "42703"


def test_an_error_has_the_context_that_postgres_gives(pair):
    def context(sql):
        sql.execute("CREATE SCHEMA contexts; SET search_path = contexts")
        sql.execute(TABLE)
        define(
            sql, "FUNCTION f(n int, s text) RETURNS int", "BEGIN\nINSERT INTO t VALUES (n);\nEND"
        )
        define(sql, "PROCEDURE p(n int)", "BEGIN\n\nPERFORM f(n, 'a'); END")
        return [failure(sql.execute, f"CALL p({n})").diag.context for n in ("NULL", 1)]

    assert "line 2 at SQL statement" in pair.both(context)[0]


def test_a_condition_has_the_code_that_postgres_gives(pair):
    for name in (
        "division_by_zero",
        "no_data_found",
        "deadlock_detected",
        "string_data_right_truncation",
    ):
        assert len(pair.run(f"DO $$ BEGIN RAISE {name}; END $$")) == 5


@pytest.mark.parametrize("placeholder", ["%s", "%t", "%b"])
def test_call_takes_bound_parameters(pair, placeholder):
    pair.run(
        "CREATE PROCEDURE @(a bigint, b numeric, c text, d date, INOUT e text) LANGUAGE plpgsql AS"
        " $$ BEGIN e := concat_ws('|', a, round(b, 2), c, d, e); END $$"
    )
    call = "CALL @(?, ?, ?, '2024-01-02', upper(?))".replace("?", placeholder)
    for values in [
        (1, Decimal("5.25"), "x", "y"),
        (2**40, 3, "it's", ""),
        (None, None, None, None),
    ]:
        for prepare in (False, True):
            assert pair.run(call, values, prepare=prepare)[1] == "CALL"


def test_a_literal_argument_is_read_as_postgres_reads_it(pair):
    literals = [
        "0",
        "-7",
        "- 7",
        "+7",
        "007",
        "1_000",
        "2147483648",
        "-2147483648",
        "1.50",
        ".5",
        "1e3",
    ]
    literals += ["'12'", "' 12 '", "''", "'1.5'", "NULL", "E'\\x31'", "$$3$$", "'1'\n'2'", "(4)"]
    for index, kind in enumerate(["bigint", "numeric", "text", "float8"]):
        pair.run(f"CREATE PROCEDURE @_{index}(INOUT v {kind}) LANGUAGE plpgsql AS 'BEGIN END'")
        for literal in literals:
            pair.run(f"CALL @_{index}({literal})")


def test_an_endless_loop_is_stopped_and_no_handler_can_prevent_it(start_weir):
    with connect(start_weir("--max-transaction-time", "150ms")) as sql:
        for loop in [
            "LOOP END LOOP",
            "FOR i IN 1..2147483647 LOOP CONTINUE; END LOOP",
            "LOOP BEGIN LOOP END LOOP; EXCEPTION WHEN query_canceled OR OTHERS THEN END; END LOOP",
            "LOOP BEGIN PERFORM 1 / 0; EXCEPTION WHEN OTHERS THEN END; END LOOP",
            "LOOP EXECUTE 'SELECT ' || random(); END LOOP",
            "PERFORM * FROM generate_series(1, 100000000000)",
        ]:
            error = failure(sql.execute, f"DO $$ BEGIN INSERT INTO t VALUES (1); {loop}; END $$")
            assert "max_transaction_time" in str(error), loop
        assert sql.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_a_client_can_cancel_a_loop(sql):
    # A cancel that arrives before the statement is lost, so it is repeated.
    done = threading.Event()

    def cancel():
        while not done.wait(0.02):
            sql.cancel_safe()

    canceller = threading.Thread(target=cancel)
    canceller.start()
    error = failure(
        sql.execute, "DO $$ BEGIN LOOP BEGIN EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$"
    )
    done.set()
    canceller.join()
    assert "user request" in str(error)


@pytest.mark.parametrize("blocks", [0, 95])
def test_endless_recursion_is_refused(sql, blocks):
    body = (
        "BEGIN " * blocks + "RETURN f(n + 1);" + " EXCEPTION WHEN no_data_found THEN END;" * blocks
    )
    define(
        sql, "FUNCTION f(n int) RETURNS int", f"BEGIN IF n = 0 THEN RETURN 0; END IF; {body} END"
    )
    error = failure(sql.execute, "SELECT f(1)")
    assert error.sqlstate == "54001"
    assert len(error.diag.context) < 20_000
    assert sql.execute("SELECT f(-20)").fetchone() == (0,)


def test_recursion_through_execute_is_refused(sql):
    define(sql, "PROCEDURE p()", "BEGIN EXECUTE 'DO $$ BEGIN CALL p(); END $$'; END")
    with pytest.raises(errors.StatementTooComplex):
        sql.execute("CALL p()")


def test_deep_nesting_is_refused(sql):
    for body in [
        "BEGIN " * 50_000,
        "BEGIN PERFORM " + "1 + (" * 20_000 + "1" + ")" * 20_000 + "; END",
    ]:
        assert failure(define, sql, "PROCEDURE p()", body).sqlstate == "54001"


@pytest.mark.parametrize(
    "greed",
    [
        "LOOP RETURN NEXT s; END LOOP",
        "LOOP a := a || (s || random()); END LOOP",
        "FOR i IN 1..1000000 LOOP a[i] := left(s, 100000) || i; END LOOP",
        "s := s || random(); RETURN QUERY SELECT * FROM f(true)",
        "a := range(5000000)",
    ],
)
def test_results_and_variables_cannot_take_all_memory(start_weir, greed):
    body = f"""DECLARE s text := repeat('x', 1000000); a text[];
        BEGIN IF greedy THEN {greed}; END IF; RETURN NEXT s; END"""
    with connect(start_weir("--memory", "256MiB")) as sql:
        define(sql, "FUNCTION f(greedy bool) RETURNS SETOF text", body)
        assert failure(sql.execute, "SELECT count(*) FROM f(true)").sqlstate == "53200"
        assert sql.execute("SELECT count(*) FROM f(false)").fetchone() == (1,)


def test_long_notices_are_left_out_past_a_limit(sql):
    notices = []
    sql.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    notice = "RAISE NOTICE '%', repeat('x', 1000000)"
    sql.execute(f"DO $$BEGIN FOR i IN 1..99 LOOP {notice}; END LOOP; END$$")
    assert notices[16:] == ["notices after the first 16 are left out"]


@pytest.mark.parametrize("step", ["a[i] := i", "a := a || i", "a := array_append(a, i)"])
def test_an_array_grows_in_place_and_its_copies_stay_as_they_were(sql, step):
    """Copying it at each step would pass the time limit."""
    body = f"""DECLARE a int[] := '{{}}'; b int[]; r record; total bigint := 0;
        BEGIN FOR i IN 1..200000 LOOP
          {step}; total := total + a[array_length(a, 1)] + cardinality(a);
          IF i = 2 THEN b := a; ELSIF i = 3 THEN SELECT a AS held INTO r; END IF;
        END LOOP; a[1] := 0;
        RETURN concat_ws(' ', b[3], (r.held)[1], len(r.held), a[1], total); END"""
    define(sql, "FUNCTION f() RETURNS text", body)
    assert sql.execute("SELECT f()").fetchone() == (f"1 3 0 {200_000 * 200_001}",)


def test_a_function_that_is_not_volatile_cannot_write(sql):
    error = failure(define, sql, "FUNCTION f() RETURNS void STABLE", "BEGIN DELETE FROM t; END")
    assert error.sqlstate == "0A000"


def test_a_handler_takes_back_the_events_of_its_block(sql):
    sql.execute("CREATE STREAM emitted (n int)")
    sql.execute("""DO $$ BEGIN
        FOR n IN 1..4 LOOP
          BEGIN INSERT INTO emitted VALUES (n); ASSERT n % 2 = 0;
          EXCEPTION WHEN assert_failure THEN END;
        END LOOP; END $$""")
    assert sql.execute("SELECT n FROM emitted ORDER BY n").fetchall() == [(2,), (4,)]
