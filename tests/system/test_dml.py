"""INSERT, UPDATE, DELETE and TRUNCATE on tables, beside PostgreSQL."""

import datetime
import decimal

import psycopg
import pytest

DIAGNOSTICS = "sqlstate message_primary message_detail schema_name table_name column_name"


def define(pair, text):
    """Runs a statement from each line, and each must succeed."""
    for line in text.strip().splitlines():
        assert not isinstance(pair.run(line.strip()), str), line


def diagnose(pair, statement):
    def act(connection):
        with pytest.raises(psycopg.Error) as raised:
            connection.execute(statement.replace("@", pair.name))
        fields = [*DIAGNOSTICS.split(), "constraint_name"]
        return [getattr(raised.value.diag, name) for name in fields]

    pair.both(act)


def trigger(pair, name, event, body):
    define(
        pair,
        f"""
        CREATE FUNCTION @_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} END $$
        CREATE TRIGGER {name} {event} EXECUTE FUNCTION @_{name}()
        """,
    )


def refusal(pair, statement):
    with pytest.raises(psycopg.Error) as raised:
        pair.weir.execute(statement.replace("@", pair.name))
    return raised.value.sqlstate


def test_violations_are_described_as_in_postgres(pair):
    define(
        pair,
        """
        CREATE TABLE @ (a int, b text, n numeric(4,1) NOT NULL CHECK (n > 0), PRIMARY KEY (a, b))
        CREATE UNIQUE INDEX @_lower ON @ (lower(b))
        CREATE TABLE @_child (a int, b text, FOREIGN KEY (b, a) REFERENCES @ (b, a) ON UPDATE RESTRICT)
        INSERT INTO @ VALUES (1, 'x', 1)
        INSERT INTO @_child VALUES (1, 'x'), (9, NULL)
        """,  # noqa: E501
    )
    diagnose(pair, "INSERT INTO @ VALUES (1, 'x', 2)")
    diagnose(pair, "INSERT INTO @ VALUES (2, 'X', 2)")
    diagnose(pair, "INSERT INTO @ VALUES (2, repeat('y', 70), NULL)")
    diagnose(pair, "UPDATE @ SET n = n - 1")
    diagnose(pair, "INSERT INTO @_child VALUES (2, 'x')")
    diagnose(pair, "DELETE FROM @")
    diagnose(pair, "UPDATE @ SET a = 2")
    diagnose(pair, "TRUNCATE @")
    diagnose(pair, "INSERT INTO @ VALUES (true, 'q', 1)")
    diagnose(pair, "UPDATE @ SET missing = 1")


def test_malformed_writes_are_refused(pair):
    define(pair, "CREATE TABLE @ (id int PRIMARY KEY, v int CONSTRAINT positive CHECK (v > 0))")
    pair.script("""
        INSERT INTO @ VALUES (1, 2, 3)
        INSERT INTO @ (id, v) VALUES (1)
        INSERT INTO @ (id, id) VALUES (1, 2)
        INSERT INTO @ VALUES (1, 2), (3)
        INSERT INTO @ (nope) VALUES (1)
        INSERT INTO @ (id, _row) VALUES (1, 1)
        INSERT INTO @_nope VALUES (1)
        INSERT INTO @ VALUES (id, 1)
        INSERT INTO @ VALUES ('x', 1)
        INSERT INTO @ VALUES (1, 'x'::text)
        INSERT INTO @ VALUES (1, 1) ON CONFLICT DO UPDATE SET v = 1
        INSERT INTO @ VALUES (1, 1) ON CONFLICT (v) DO NOTHING
        INSERT INTO @ VALUES (1, 1) ON CONFLICT (nope) DO NOTHING
        INSERT INTO @ VALUES (1, 1) ON CONFLICT () DO NOTHING
        INSERT INTO @ VALUES (1, 1) ON CONFLICT (id
        INSERT INTO @ VALUES (1, 1) ON CONFLICT ON CONSTRAINT nope DO NOTHING
        INSERT INTO @ VALUES (1, 1) ON CONFLICT ON CONSTRAINT positive DO NOTHING
        INSERT INTO @ VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET v = v + 1
        INSERT INTO @ VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET v = excluded.nope
        INSERT INTO @ VALUES (1, 1) RETURNING nope
        INSERT INTO @ VALUES (1, 1) RETURNING count(*)
        INSERT INTO @ VALUES (max(1), 1)
        UPDATE @ SET v = 'x'
        UPDATE @ SET v = 1, v = 2
        UPDATE @ SET v = max(v)
        UPDATE @ SET v = row_number() OVER ()
        UPDATE @ SET (id, v) = (1, 2, 3)
        UPDATE @ SET (id, v) = (SELECT 1)
        UPDATE @ SET (id, v) = 1
        UPDATE @ SET v = 1 WHERE nope
        UPDATE @ SET
        DELETE FROM @ WHERE
        TRUNCATE @,
        TRUNCATE @ RESTART
        SELECT * FROM @
    """)


def test_identity_and_generated_columns(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int GENERATED ALWAYS AS IDENTITY, v int, d int GENERATED ALWAYS AS (v * 2) STORED UNIQUE)
        """,  # noqa: E501
    )
    diagnose(pair, "INSERT INTO @ VALUES (5, 1)")
    diagnose(pair, "INSERT INTO @ VALUES (DEFAULT, 1, 2)")
    diagnose(pair, "UPDATE @ SET id = 1")
    diagnose(pair, "UPDATE @ SET d = 1")
    pair.script("""
        INSERT INTO @ VALUES (DEFAULT, 1, DEFAULT), (DEFAULT, 2, DEFAULT) RETURNING *
        INSERT INTO @ OVERRIDING SYSTEM VALUE VALUES (50, 3) RETURNING *
        INSERT INTO @ (id, v) OVERRIDING USER VALUE SELECT 60, 4 RETURNING *
        INSERT INTO @ DEFAULT VALUES RETURNING *
        UPDATE @ SET id = DEFAULT, d = DEFAULT, v = 10 WHERE v = 1 RETURNING *
        UPDATE @ SET v = 10 WHERE v = 2
        BEGIN
        TRUNCATE @ RESTART IDENTITY
        INSERT INTO @ (v) VALUES (7) RETURNING id
        ROLLBACK
        INSERT INTO @ (v) VALUES (8) RETURNING id
        SELECT * FROM @ ORDER BY id
    """)


def test_on_conflict(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int PRIMARY KEY, email text, live bool DEFAULT true, n int DEFAULT 0)
        CREATE UNIQUE INDEX ON @ (lower(email)) WHERE live
        INSERT INTO @ VALUES (1, 'a'), (2, 'b')
        """,
    )
    update = "DO UPDATE SET n = o.n + 1"
    pair.script(f"""
        INSERT INTO @ AS o VALUES (3, 'A') ON CONFLICT (lower(email)) WHERE live {update} RETURNING o.*
        INSERT INTO @ AS o VALUES (3, 'A') ON CONFLICT (lower(email)) {update}
        INSERT INTO @ AS o VALUES (3, 'A') ON CONFLICT (id) {update}
        INSERT INTO @ AS o VALUES (1, 'x'), (1, 'y') ON CONFLICT (id) {update}
        INSERT INTO @ AS o VALUES (4, 'x'), (4, 'y') ON CONFLICT (id) {update}
        INSERT INTO @ AS o VALUES (1, 'x'), (1, 'y') ON CONFLICT (id) {update} WHERE false
        INSERT INTO @ VALUES (4, 'x'), (4, 'y'), (5, 'X') ON CONFLICT DO NOTHING RETURNING id
        INSERT INTO @ VALUES (2, 'q') ON CONFLICT (id) DO UPDATE SET (email, n) = (SELECT EXCLUDED.email, max(id) FROM @)
        INSERT INTO @ VALUES (2, 'q') ON CONFLICT (id) DO UPDATE SET n = 0 WHERE (@.email, @.live) IS DISTINCT FROM (excluded.email, excluded.live)
        SELECT * FROM @ ORDER BY id
    """)  # noqa: E501


def test_writes_with_joins_and_subqueries(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int PRIMARY KEY, a int, b text)
        CREATE TABLE @_u (id int, w int)
        INSERT INTO @ SELECT n, n, 'r' || n FROM generate_series(1, 6) AS n
        INSERT INTO @_u VALUES (1, 10), (2, 20), (2, 20), (9, 90)
        """,
    )
    pair.script("""
        UPDATE @ t SET a = t.a + w FROM @_u u WHERE u.id = t.id
        UPDATE @ SET a = w FROM @_u WHERE @_u.id = @.id AND w = 10 RETURNING *
        UPDATE @ t SET a = v.x FROM (VALUES (3, 30)) v(id, x) JOIN @_u u ON w = 90 WHERE v.id = t.id RETURNING t.a, x, u.w
        UPDATE ONLY public.@ SET (a, b) = (SELECT sum(w), max(w)::text FROM @_u u WHERE u.id = @.id) WHERE id > 1
        UPDATE @ SET a = (SELECT count(*) FROM @ i WHERE i.a IS NULL)
        SELECT * FROM @ ORDER BY id
        UPDATE @ SET id = id + 10
        INSERT INTO @ SELECT id + 10, a, b FROM @
        INSERT INTO @ VALUES ((SELECT max(id) + 1 FROM @), 1, 'é'), ((SELECT max(id) + 2 FROM @), 2.5, NULL)
        WITH old AS (SELECT id FROM @ ORDER BY id LIMIT 2) DELETE FROM @ USING old WHERE old.id = @.id
        WITH x AS (SELECT 40 AS n) INSERT INTO @ WITH y AS (SELECT n FROM x) SELECT n, n, 'y' FROM y
        DELETE FROM @_u USING generate_series(1, 1) g WHERE id = g RETURNING g, w, (SELECT count(*) FROM @)
        SELECT * FROM @ ORDER BY id
        SELECT * FROM @_u ORDER BY id
    """)  # noqa: E501


def test_writes_within_with(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id serial PRIMARY KEY, name text)
        CREATE TABLE @_child (parent int REFERENCES @, note text)
        CREATE TABLE @_old (parent int, note text)
        """,
    )
    pair.script("""
        WITH p AS (INSERT INTO @ (name) VALUES ('é'), ('b') RETURNING id) INSERT INTO @_child SELECT id, 'n' FROM p
        WITH k AS (SELECT 1 AS k), m(a, b) AS (DELETE FROM @_child USING k WHERE parent = k RETURNING parent, note), z AS (SELECT b FROM m) INSERT INTO @_old SELECT a, z.b FROM m, z RETURNING *
        WITH u AS (UPDATE @ SET name = 'c' WHERE id = 7 RETURNING 1) INSERT INTO @ SELECT 7, 'c' WHERE NOT EXISTS (SELECT 1 FROM u)
        WITH d AS (DELETE FROM @_old RETURNING *) SELECT count(*) FROM d
        WITH d AS (DELETE FROM @_child) SELECT * FROM d
        WITH d AS (DELETE FROM @_child) SELECT 1
        SELECT id, name, (SELECT count(*) FROM @_child) FROM @ ORDER BY id
    """)  # noqa: E501
    pair.run("WITH d AS (DELETE FROM @ WHERE id = %s RETURNING name) SELECT * FROM d", ["7"])


@pytest.mark.parametrize(
    "statement",
    [
        "WITH d AS (DELETE FROM @ RETURNING *) SELECT count(*) FROM @",
        "WITH a AS (SELECT * FROM @), @ AS (INSERT INTO @ VALUES (1) RETURNING v) TABLE a",
        "UPDATE @ SET v = 2 RETURNING (SELECT max(v) FROM @)",
        "INSERT INTO @ VALUES (1), (2) ON CONFLICT (v) DO UPDATE SET v = (SELECT max(v) FROM @)",
    ],
)
def test_a_read_that_would_see_the_statements_own_changes_is_refused(pair, statement):
    define(pair, "CREATE TABLE @ (v int PRIMARY KEY)")
    assert refusal(pair, statement) == "0A000"


def test_lists_past_their_limits_are_refused(pair):
    define(pair, "CREATE TABLE @ (v int PRIMARY KEY)")
    many = range(5000)
    for statement in [
        f"UPDATE @ SET ({', '.join('v' for _ in many)}) = (SELECT 1)",
        f"DELETE FROM @ USING {', '.join(f'@ u{n}' for n in many)}",
        f"INSERT INTO @ VALUES (1) ON CONFLICT ({', '.join('v' for _ in many)}) DO NOTHING",
        f"WITH {', '.join(f'w{n} AS (INSERT INTO @ VALUES ({n}))' for n in many)} SELECT 1",
    ]:
        assert refusal(pair, statement) == "54000"


def test_numbers_keep_their_digits_and_names_may_have_schemas(pair):
    define(pair, "CREATE TABLE @ (id int PRIMARY KEY, n numeric, t text)")
    pair.script("""
        INSERT INTO @ VALUES (1, 1234567890123456789e0), (2, -0.1234567890123456e2) RETURNING n
        UPDATE public.@ SET n = 12345678901234567e1 WHERE public.@.id = 1 RETURNING public.@.n
        INSERT INTO public.@ VALUES (1) ON CONFLICT (id) DO UPDATE SET n = public.@.n + 1
        SELECT * FROM @ ORDER BY id
    """)
    assert refusal(pair, "INSERT INTO @ (id, t[1]) VALUES (3, 'x')") == "0A000"


def test_many_rows_of_parameters(pair):
    define(pair, "CREATE TABLE @ (id int PRIMARY KEY, d date, t varchar(5))")
    values = [text for n in range(1500) for text in (str(n), f"{2000 + n}-01-01", f"t{n}")]
    rows = ", ".join(["(%s, %s::date, %s::varchar)"] * 1500)
    assert pair.run(f"INSERT INTO @ VALUES {rows}", values)[1] == "INSERT 0 1500"
    pair.run("SELECT * FROM @ ORDER BY id")


def test_parameters_take_the_types_of_their_columns(pair):
    define(pair, "CREATE TABLE @ (id bigint PRIMARY KEY, n numeric(6,2), d date, j jsonb, t text)")
    row = ["1", "2.345", "2024-02-29", '{"b": 1,  "a": 2}', "x"]
    upsert = "ON CONFLICT (id) DO UPDATE SET n = @.n + %s WHERE excluded.d > %s RETURNING *, %s"
    for _ in range(2):
        pair.run(f"INSERT INTO @ VALUES (%s, %s, %s, %s, %s) {upsert}", [*row, "1", row[2], "r"])
    pair.run("INSERT INTO @ (id, d) SELECT %s, %s", [2, datetime.date(2020, 1, 2)])
    pair.run("UPDATE @ SET n = %s, t = %s WHERE id = %s", [decimal.Decimal("1.005"), None, "2"])
    pair.run("UPDATE @ SET t = j->>'a' WHERE j->>'b' = %s AND t ~ %s", ["1", "^x"])
    pair.run("DELETE FROM @ WHERE id = ANY(%s) RETURNING id", [[5, 6]])
    assert len(pair.run("SELECT *, j::text FROM @ ORDER BY id")[2]) == 2


def test_foreign_keys_cascade_through_triggers(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int PRIMARY KEY, up bigint REFERENCES @ ON DELETE CASCADE ON UPDATE CASCADE)
        CREATE INDEX ON @ (up)
        CREATE TABLE @_log (what text, id int)
        INSERT INTO @ SELECT n, nullif(n - 1, 0) FROM generate_series(1500, 1, -1) AS n
        """,  # noqa: E501
    )
    log = "INSERT INTO @_log VALUES (TG_OP, OLD.id); RETURN NULL;"
    trigger(pair, "log", "AFTER UPDATE OR DELETE ON @ FOR EACH ROW", log)
    pair.script("""
        UPDATE @ SET id = 0 WHERE id = 2
        DELETE FROM @ WHERE id = 4
        SELECT * FROM @ ORDER BY id
        SELECT what, count(*), sum(id) FROM @_log GROUP BY what ORDER BY what
    """)


@pytest.mark.parametrize("write", ["UPDATE @ SET v = v + 10", "DELETE FROM @"])
@pytest.mark.parametrize(
    "meddling",
    [
        "DELETE FROM @ WHERE id = 2",
        "UPDATE @ SET v = 7 WHERE id = 2",
        "UPDATE @ SET v = 7 WHERE id = 1",
        "INSERT INTO @ VALUES (5, 5)",
    ],
)
def test_a_before_trigger_that_changes_the_statements_rows(pair, write, meddling):
    define(pair, "CREATE TABLE @ (id int PRIMARY KEY, v int UNIQUE)")
    define(pair, "INSERT INTO @ VALUES (1, 1), (2, 2)")
    body = f"IF pg_trigger_depth() = 1 AND OLD.id = 1 THEN {meddling}; END IF;"
    body += " IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW;"
    trigger(pair, "meddle", "BEFORE UPDATE OR DELETE ON @ FOR EACH ROW", body)
    pair.script(f"""
        {write}
        SELECT * FROM @ ORDER BY id
        SELECT * FROM @ WHERE v > 0 ORDER BY v
    """)


def test_a_function_that_changes_the_statements_rows(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int PRIMARY KEY, v int UNIQUE)
        INSERT INTO @ VALUES (1, 1)
        CREATE FUNCTION @_f() RETURNS int LANGUAGE plpgsql AS $$ BEGIN UPDATE @ SET v = 5; RETURN 9; END $$
        """,  # noqa: E501
    )
    pair.script("""
        UPDATE @ SET v = @_f()
        SELECT * FROM @ WHERE v > 0
    """)


def test_before_triggers_run_before_constraints_and_conflicts(pair):
    define(pair, "CREATE TABLE @ (k text UNIQUE, v int NOT NULL)")
    body = "IF NEW.v < 0 THEN RETURN NULL; END IF; NEW.k := lower(NEW.k);"
    body += " NEW.v := coalesce(NEW.v, 0) + 1; RETURN NEW;"
    trigger(pair, "tidy", "BEFORE INSERT OR UPDATE ON @ FOR EACH ROW", body)
    pair.script("""
        INSERT INTO @ VALUES ('A', NULL), ('b', -1) RETURNING *
        INSERT INTO @ VALUES ('A', 10) ON CONFLICT (k) DO UPDATE SET v = excluded.v RETURNING *
        UPDATE @ SET v = -1
        SELECT * FROM @
    """)


def test_truncating_a_large_table_can_be_rolled_back(pair):
    define(
        pair,
        """
        CREATE TABLE @ (id int PRIMARY KEY, v int UNIQUE)
        INSERT INTO @ SELECT n, n FROM generate_series(1, 10100) AS n
        """,
    )
    pair.script("""
        BEGIN
        TRUNCATE @
        INSERT INTO @ VALUES (1, 2)
        SELECT count(*) FROM @
        ROLLBACK
        BEGIN
        DO $$ BEGIN TRUNCATE @; INSERT INTO @ VALUES (7, 7); END $$
        SELECT * FROM @
        ROLLBACK
        SELECT count(*) FROM @
        TRUNCATE TABLE @
        INSERT INTO @ VALUES (1, 2)
        SELECT * FROM @ WHERE v < 5
    """)


def test_a_partitioned_table_holds_what_a_plain_one_does(pair):
    columns = f"CREATE TABLE {pair.name} (k text, n int, v int, PRIMARY KEY (k, n), UNIQUE (v, k))"
    pair.weir.execute(f"{columns} PARTITION BY HASH (k)")
    pair.postgres.execute(columns)
    pair.script("""
        CREATE INDEX ON @ (v)
        INSERT INTO @ SELECT 'k' || n % 40, n, n FROM generate_series(1, 200) AS n
        INSERT INTO @ VALUES ('k1', 0, 41)
        UPDATE @ SET k = k || 'moved' WHERE n % 3 = 0
        INSERT INTO @ VALUES ('k3moved', 3, 0) ON CONFLICT (k, n) DO UPDATE SET k = 'k9'
        DELETE FROM @ WHERE v BETWEEN 50 AND 150
        SELECT * FROM @ WHERE k = 'k9' ORDER BY n
        SELECT * FROM @ WHERE v < 10 ORDER BY v
        SELECT * FROM @ ORDER BY n
    """)
