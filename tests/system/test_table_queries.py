"""Tables, users' functions and sequences in ad hoc SQL, beside PostgreSQL."""

import random
import re

import psycopg
import pytest
from postgres_reference import own_database
from side_by_side import Pair
from tables import Tables

FUNCTIONS = """
CREATE SCHEMA app;
CREATE TABLE notes (id int PRIMARY KEY, body text);
CREATE FUNCTION kind(int) RETURNS text LANGUAGE sql AS $$SELECT 'int'$$;
CREATE FUNCTION kind(bigint) RETURNS text LANGUAGE sql AS $$SELECT 'bigint'$$;
CREATE FUNCTION kind(text) RETURNS text LANGUAGE sql AS $$SELECT 'text'$$;
CREATE FUNCTION kind(numeric) RETURNS text LANGUAGE sql AS $$SELECT 'numeric'$$;
CREATE FUNCTION app.kind(date) RETURNS text LANGUAGE sql AS $$SELECT 'date'$$;
CREATE FUNCTION tied(date) RETURNS int LANGUAGE sql AS $$SELECT 1$$;
CREATE FUNCTION tied(int) RETURNS int LANGUAGE sql AS $$SELECT 2$$;
CREATE FUNCTION mix(a int, b int DEFAULT 5, c text DEFAULT lower('C')) RETURNS text
  LANGUAGE sql IMMUTABLE AS $$SELECT concat(a, '-', b, '-', c)$$;
CREATE FUNCTION picky(int) RETURNS int STRICT LANGUAGE sql AS $$SELECT 7$$;
CREATE FUNCTION add(int, int) RETURNS int LANGUAGE sql AS $$SELECT $1 + $2 + 100$$;
CREATE FUNCTION product(int) RETURNS int LANGUAGE sql AS $$SELECT -$1$$;
CREATE FUNCTION lower(text) RETURNS text LANGUAGE sql AS $$SELECT 'mine ' || lower($1)$$;
CREATE FUNCTION length(int) RETURNS int LANGUAGE sql AS $$SELECT length($1::text)$$;
CREATE FUNCTION split(whole int, OUT half int, OUT rest int) STRICT
  LANGUAGE plpgsql AS $$BEGIN half := whole / 2; rest := whole % 2; END$$;
CREATE FUNCTION upto(last int, step int DEFAULT 1) RETURNS SETOF int LANGUAGE plpgsql AS $$
  BEGIN FOR i IN 1..last BY step LOOP RETURN NEXT i; END LOOP; END$$;
CREATE FUNCTION app.pairs() RETURNS TABLE (k int, v text)
  LANGUAGE sql AS $$VALUES (1, 'a'), (2, NULL)$$;
CREATE FUNCTION note(n int) RETURNS void LANGUAGE sql AS $$INSERT INTO notes VALUES (n, 'x')$$;
CREATE FUNCTION failing() RETURNS int STABLE LANGUAGE plpgsql AS $$
  BEGIN RAISE EXCEPTION 'no' USING ERRCODE = 'P0123'; END$$;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$;
CREATE PROCEDURE act() LANGUAGE plpgsql AS $$BEGIN END$$;
"""


@pytest.fixture(scope="module")
def both(shared_weir, postgres):
    """A query that reads the stream `one` cannot run on the row executor."""
    with (
        own_database(postgres, "table_queries") as reference,
        psycopg.connect(shared_weir.dsn, autocommit=True) as ours,
        psycopg.connect(reference, autocommit=True) as theirs,
    ):
        pair = Pair(ours, theirs)
        pair.create("n int", name="one")
        pair.run("INSERT INTO one VALUES (3)")
        for connection in (ours, theirs):
            connection.execute(FUNCTIONS)
        yield pair


def agree(pair, lines):
    """Each statement succeeds on both, or fails with the SQLSTATE that its line ends in."""
    for line in lines.strip().splitlines():
        statement, _, state = line.strip().partition(" -- ")
        outcome = pair.run(statement)
        assert outcome == state if state else isinstance(outcome, tuple), (statement, outcome)


@pytest.mark.parametrize("options", ["", "PARTITION BY HASH (a)"])
def test_filters_find_the_same_rows_whichever_index_serves(both, options):
    table = "CREATE TABLE grid (a int, b text, c numeric(6,2), d date, PRIMARY KEY (a, b))"
    both.weir.execute(f"{table} {options}")
    both.postgres.execute(table)
    agree(
        both,
        """
        CREATE INDEX ON grid (c DESC, d)
        CREATE INDEX ON grid (d) WHERE a > 20
        INSERT INTO grid SELECT i / 7 - 9, chr(97 + i % 7), nullif(i % 11, 3) * 0.5, date '2024-01-01' + nullif(i % 5, 0) FROM (SELECT n::int AS i FROM generate_series(0, 2500) n) numbers
        """,  # noqa: E501
    )
    chance = random.Random(1)
    values = {
        "a": lambda: chance.randrange(-12, 40),
        "b": lambda: f"'{chance.choice('abcdz')}'",
        "c": lambda: chance.randrange(24) / 4,
        "d": lambda: f"'2024-01-0{chance.randrange(1, 7)}'",
    }

    def condition():
        column, value = chance.choice([*values.items()])
        comparisons = [f"{sign} {value()}" for sign in ["=", "=", "<", "<=", ">", ">=", "<>"]]
        others = [f"IN ({value()}, {value()}, {value()})", "IS NULL"]
        return f"{column} {chance.choice(comparisons + others)}"

    for _ in range(100):
        where = " AND ".join(condition() for _ in range(chance.randrange(1, 4)))
        agree(both, f"SELECT grid.* FROM grid, one WHERE {where} ORDER BY a, b")
    agree(
        both,
        """
        SELECT count(*) FROM grid, one
        SELECT b, c FROM grid JOIN one ON a = n ORDER BY b
        SELECT a, b FROM grid, one ORDER BY a DESC, b LIMIT 3
        WITH g AS (SELECT a FROM grid, one WHERE b = 'a') SELECT count(*) FROM g x, g y
        """,
    )
    for where, count in [("a = 4 AND b IN ('a', 'c')", 2), ("a = n", 7), ("c = 0.5", 228)]:
        plan = both.weir.execute(f"EXPLAIN ANALYZE SELECT grid.* FROM grid, one WHERE {where}")
        assert re.search(rf"Rows Read:\s+{count}\b", "\n".join(line for (line,) in plan)), where
    agree(both, "DROP TABLE grid")


def test_an_index_of_any_type_agrees_with_comparisons(both):
    for kind, values in {
        "float8": ["NaN", "-0", "0", "1.5", "-Infinity"],
        "interval": ["1 day", "24 hours", "1 month", "-1 second"],
        "uuid": [f"{digit * 8}-0000-0000-0000-000000000000" for digit in "08f"],
        "bytea": [r"\x00", r"\xff", r"\x0001"],
        "jsonb": ['{"a":1,"b":2}', '{"b": 2, "a": 1}', '{"a":2,"b":2}'],
        "boolean": ["true", "false"],
    }.items():
        rows = ", ".join(f"({place}, '{value}')" for place, value in enumerate(values))
        agree(both, f"CREATE TABLE typed (id int, v {kind})\nCREATE INDEX ON typed (v)")
        agree(both, f"INSERT INTO typed VALUES {rows}, (9, NULL)")
        for value in values:
            for sign in ["=", ">"]:
                agree(both, f"SELECT id FROM typed, one WHERE v {sign} '{value}' ORDER BY id")
        agree(both, "DROP TABLE typed")


def test_a_call_means_the_function_that_it_does_in_postgres(both):
    agree(
        both,
        """
        SELECT kind(n), kind(n::bigint), kind('x'), kind(1.5), kind(NULL), kind(7) FROM one
        SELECT kind(date '2024-01-01') FROM one -- 42883
        SELECT app.kind('2024-01-01'), public.kind(1) FROM one
        SELECT app.kind(n) FROM one -- 42883
        SELECT app.absent(n) FROM one -- 42883
        SET search_path = app, public
        SELECT kind(date '2024-01-01'), kind(n) FROM one
        RESET search_path
        SELECT tied('1') FROM one -- 42725
        SELECT mix(n), mix(n, 2), mix(c => 'z', a => n), mix(1, c := 'y') FROM one
        SELECT mix(b, a), mix(b => b, a => a) FROM (SELECT n AS a, 9 AS b FROM one) named
        SELECT mix(d => 1) FROM one -- 42883
        SELECT mix(a => 1, 2) FROM one -- 42601
        SELECT picky(n), picky(NULL), picky(nullif(n, 3)), (split(n)).rest FROM one
        SELECT add(n, 1), product(n), length(12345), length('abc') FROM one
        SELECT lower('A'), public.lower('A'), pg_catalog.lower('A') FROM one
        SELECT picky(length('abc')), picky(i) FROM one, generate_series(1, 2) i
        SELECT failing() FROM one -- P0123
        SELECT touch() FROM one -- 0A000
        SELECT act() FROM one -- 42809
        """,
    )
    assert both.run("SELECT mix(%s, %s) FROM one", ["4", 5])[2] == [("4-5-c",)]
    assert both.weir.execute(
        "SELECT ('a').upper(), s.upper() FROM (SELECT 'b' AS s)"
    ).fetchall() == [("A", "B")]


def test_functions_give_rows_in_from(both):
    agree(
        both,
        """
        SELECT * FROM one, upto(5, step => 2) ORDER BY upto
        SELECT sum(i), count(*) FROM one, upto(n * 2000) i
        SELECT a, b FROM one, upto(n) a, LATERAL upto(a - 1) b ORDER BY a, b
        SELECT a, b FROM one, upto(n) a LEFT JOIN LATERAL upto(a - 2) b ON true ORDER BY a, b
        SELECT u.i, place FROM one, upto(5, 2) WITH ORDINALITY u (i, place) ORDER BY i
        SELECT pairs.k, v FROM one, app.pairs() ORDER BY k
        SELECT * FROM one, split(n) s, split(NULL) t, kind(n) k
        SELECT * FROM one, upto('a'::text) -- 42883
        SELECT upto(3)
        SELECT i FROM one, (SELECT upto(4, 3) AS i) listed ORDER BY i
        SELECT n FROM one WHERE n IN (SELECT upto(3))
        SELECT * FROM one, absent(1) -- 42883
        """,
    )
    assert both.run("SELECT count(*) FROM one, upto(%s)", ["4"])[2] == [(4,)]


def test_a_query_does_not_see_what_its_calls_write(both):
    agree(
        both,
        """
        BEGIN
        INSERT INTO notes SELECT i, 'first' FROM generate_series(1, 5000) i
        SELECT count(note(id + 5000)::text) FROM notes, one
        SELECT count(*), max(id) FROM notes, one
        ROLLBACK
        SELECT note(n) FROM one
        SELECT note(4), note(n) FROM one -- 23505
        SELECT id FROM notes, one
        """,
    )


def test_a_view_means_the_same_to_every_reader(both):
    agree(
        both,
        """
        CREATE TABLE app.prices (n int PRIMARY KEY, cents int)
        INSERT INTO app.prices VALUES (3, 30), (4, 40)
        SET search_path = app, public
        CREATE VIEW public.priced AS SELECT cents, k, kind(date '2024-01-01') FROM one JOIN prices USING (n), pairs()
        RESET search_path
        SELECT * FROM priced ORDER BY k
        """,  # noqa: E501
    )


def test_sequences_count_as_in_postgres(both):
    agree(
        both,
        """
        CREATE SEQUENCE app."Up" START 4 INCREMENT 3 MAXVALUE 10
        CREATE SEQUENCE down INCREMENT -1 MINVALUE -2 CYCLE
        CREATE SEQUENCE wide MINVALUE -9223372036854775808 MAXVALUE 0
        SELECT currval('down') FROM one -- 55000
        SELECT nextval('app."Up"'), nextval('app."Up"'::regclass), nextval(NULL) FROM one
        SELECT currval('app."Up"'), lastval(), pg_trigger_depth() FROM one
        BEGIN
        SELECT nextval('app."Up"') FROM one
        ROLLBACK
        SELECT nextval('app."Up"') FROM one -- 2200H
        SELECT setval('app."Up"', 1, false), nextval('app."Up"') FROM one
        SELECT setval('app."Up"', n), nextval('app."Up"') FROM one
        SELECT setval('app."Up"', 11) FROM one -- 22003
        SELECT nextval('down') FROM one, generate_series(1, 5)
        SELECT setval('wide', -9223372036854775808, false), nextval('wide') FROM one
        SELECT nextval('absent') FROM one -- 42P01
        BEGIN READ ONLY
        SELECT nextval('down') FROM one -- 25006
        ROLLBACK
        """,
    )


def test_a_table_hides_the_stream_that_publishes_it(weir):
    with Tables(weir) as db:
        db.session.execute("CREATE SCHEMA bank")
        db.session.execute(
            "CREATE TABLE bank.accounts (id int PRIMARY KEY, owner text) WITH (publish = true)"
        )
        db.session.execute("CREATE TABLE loose (n int) PARTITION BY HASH (n)")
        db.session.execute("INSERT INTO bank.accounts VALUES (1, 'a'), (2, 'b')")
        db.session.execute("UPDATE bank.accounts SET owner = 'c' WHERE id = 2")
        db.session.execute("INSERT INTO loose VALUES (1), (1), (2)")
        db.send("payments", {"account": 2, "cents": 5}, {"account": 2, "cents": 6}, {"account": 9})
        assert db.rows("""
            SELECT owner, sum(cents) FROM payments JOIN Bank.Accounts ON id = account GROUP BY 1
        """) == [("c", 11)]
        assert db.column("SELECT count(*) FROM history(bank.accounts)") == [3]
        assert db.column("SELECT count(DISTINCT _row) FROM loose, payments") == [3]
        assert db.column("SHOW TABLES") == ["bank.accounts", "loose", "payments"]
        assert db.rows("""
            SELECT name, kind, rows, bytes > 0, lane IS NULL, partitioned_by, published_as
            FROM weir_tables ORDER BY name""") == [
            ("bank.accounts", "table", 2, True, False, None, "bank.accounts"),
            ("loose", "table", 3, True, True, ["n"], None),
        ]
        with pytest.raises(psycopg.errors.UndefinedTable, match="loose"):
            db.rows("SELECT * FROM looze, payments")


@pytest.mark.parametrize("discard", ["DISCARD SEQUENCES", "DISCARD ALL"])
def test_a_pooled_session_forgets_its_sequences_values(pair, discard):
    pair.script(f"""
        CREATE SEQUENCE @
        SELECT nextval('@')
        SELECT currval('@'), lastval()
        {discard}
        SELECT currval('@')
        SELECT lastval()""")


@pytest.mark.parametrize("also", ["", ", one"], ids=["on rows", "in DuckDB"])
def test_what_applications_take_for_granted(both, also):
    agree(
        both,
        f"""
        CREATE TABLE users (id int PRIMARY KEY, name text, tags int[], paid numeric)
        CREATE TABLE posts (id int PRIMARY KEY, author int, posts int)
        CREATE SEQUENCE turns
        INSERT INTO users VALUES (1, 'a', '{{1,2}}', 0.7), (2, 'b', NULL, 19.99), (3, 'c', '{{}}', 1.1)
        INSERT INTO posts VALUES (1, 1, NULL), (2, 1, 5)
        SELECT u.id, name, count(p.id) FROM users u LEFT JOIN posts p ON author = u.id {also} GROUP BY u.id ORDER BY name
        SELECT users.*, count(*) FROM users {also} GROUP BY id HAVING name > 'a' ORDER BY 1
        SELECT id, (SELECT upper(name)) FROM users {also} GROUP BY 1 ORDER BY paid
        SELECT p.author FROM users u, posts p {also} GROUP BY u.id -- 42803
        SELECT name FROM users {also} GROUP BY ROLLUP (id) -- 42803
        WITH users AS (SELECT 1 AS id, 2 AS name) SELECT name FROM users {also} GROUP BY id -- 42803
        SELECT u.id, count(p), count(p.*), count(*) FROM users u LEFT JOIN posts p ON author = u.id {also} GROUP BY 1 ORDER BY 1
        SELECT u.id, to_jsonb(p), p IS NULL FROM posts p RIGHT JOIN users u ON p.id = u.id {also} WHERE u.id > 1 ORDER BY 1
        SELECT users.id, posts FROM users LEFT JOIN posts ON posts.id = users.id {also} ORDER BY 1
        SELECT id, 1 = ANY(tags), 1 <> ALL(tags), NOT 7 = ANY(tags) FROM users {also} ORDER BY 1
        SELECT count(*) FROM users {also} WHERE NOT id = ANY(NULL::int[])
        SELECT paid::float8, paid::real, (paid + 0.123456789012345678)::float8 FROM users {also} ORDER BY id
        SELECT CASE nextval('turns') WHEN 3 THEN 'c' WHEN 2 THEN 'b' WHEN 1 THEN 'a' END FROM users {also} ORDER BY 1
        SELECT nullif(nextval('turns'), 5) FROM users {also} ORDER BY 1 NULLS LAST
        SELECT CASE picky(id) WHEN 1 THEN 0 WHEN 7 THEN picky(id) + count(*) END FROM users {also} GROUP BY id
        SELECT {"nullif(" * 40}id{", 2)" * 40} FROM users {also} ORDER BY id
        SET TIME ZONE 'Europe/Berlin'
        SELECT timestamptz '2024-04-01' - timestamptz '2024-03-30' + id * interval '1 s' FROM users {also} ORDER BY id
        RESET TIME ZONE
        DROP TABLE users, posts
        DROP SEQUENCE turns
        """,  # noqa: E501
    )


def test_parameters_and_values_are_read_as_in_postgres(both):
    both.run("SELECT %s * interval '1 hour', interval '2' day * %s", ["1.5", "2"])
    both.run("SELECT 1 = ANY(%s::int[]), 1 <> ALL(%s)", [None, [2]])
    agree(
        both,
        """
        CREATE TABLE documents (body json)
        INSERT INTO documents VALUES ('[1,]') -- 22P02
        INSERT INTO documents VALUES ('NaN'::text::json) -- 22P02
        INSERT INTO documents VALUES ('[1,  2]')
        SELECT body::text FROM documents
        SELECT id FROM notes WHERE id !=-1 -- 42883
        """,
    )
    for text in ("01-02-24", "1/2/2024"):
        with pytest.raises(psycopg.errors.InvalidDatetimeFormat):
            both.weir.execute(f"SELECT '{text}'::date")
