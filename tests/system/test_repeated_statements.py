"""A statement that is sent again reuses its plan, and still does what it does in PostgreSQL."""

import itertools

import psycopg
import pytest
from helpers import run

TABLE = """CREATE TABLE @ (id BIGINT PRIMARY KEY, small SMALLINT, amount NUMERIC(8, 2),
           ratio FLOAT8, name VARCHAR(6), token UUID, day DATE)"""
NUMBERS = ["1", "2", "-3", "0", "40000", "-2147483648", "5000000000", "1.5", "-0.125", "2.", "1e2"]
STRINGS = ["'a'", "'it''s'", "''", "'é\\'", "'too long for it'", "'7'", "' 8'", "E'a\\tb'", "NULL"]
STATEMENTS = {
    "UPDATE @ SET small = {} WHERE id = 1 RETURNING small": NUMBERS,
    "UPDATE @ SET amount = amount - {}, ratio = {} WHERE id = 2 RETURNING amount, ratio": NUMBERS,
    "UPDATE @ SET name = {} WHERE id >= 2 AND id<=2 RETURNING name": STRINGS + NUMBERS[:3],
    "UPDATE @ SET small = {} WHERE id = 2 RETURNING small": STRINGS,
    "UPDATE @ SET day = {} WHERE id = 2 RETURNING day": ["'2026-01-02'", "'epoch'", "'never'"],
    "UPDATE @ SET token = {} WHERE id = 1 RETURNING token": [f"'{'a' * 32}'", "'b'"],
    "INSERT INTO @ (id, amount) VALUES ({}, {}) RETURNING id, amount, 1 + 1": NUMBERS,
    "SELECT id, amount FROM @ WHERE id = {};": NUMBERS + STRINGS,
    "SELECT id FROM @ WHERE id > {} AND id < id + 1 ORDER BY 1 DESC LIMIT 2": NUMBERS,
    "SELECT id FROM @ WHERE id = 1 AND name <> {}": STRINGS,
    "DELETE FROM @ WHERE id = {} OR id = - 3 RETURNING id": NUMBERS,
}


@pytest.fixture
def accounts(pair):
    pair.run(TABLE)
    pair.run("INSERT INTO @ (id, amount, name) VALUES (1, 10, 'a'), (2, 20, 'b')")
    return pair


@pytest.mark.parametrize("statement", STATEMENTS)
def test_other_values_in_the_same_statement(accounts, statement):
    for _, value in itertools.product(range(3), STATEMENTS[statement]):
        accounts.run(statement.replace("{}", value), prepare=False)
    accounts.run("SELECT * FROM @ ORDER BY id")


@pytest.mark.parametrize("parameters", [None, ["1"]], ids=["text", "unnamed"])
def test_a_change_of_definitions_or_of_the_path_is_followed(accounts, parameters):
    query = f"SELECT * FROM @ WHERE id = {'%s' if parameters else 1}"
    for change in [
        "ALTER TABLE @ ADD more INTEGER DEFAULT 4",
        "BEGIN",
        "ALTER TABLE @ DROP ratio",
        "ROLLBACK",
        "CREATE SCHEMA s@",
        "CREATE TABLE s@.@ (id INTEGER PRIMARY KEY)",
        "INSERT INTO s@.@ VALUES (1)",
        "SET search_path = s@, public",
        "DROP TABLE @",
        "DROP TABLE @",
    ]:
        accounts.run(change)
        for _ in range(3):
            accounts.run(query, parameters, prepare=False)


def test_an_error_points_into_the_text_that_was_sent(weir):
    with psycopg.connect(weir.dsn, autocommit=True, prepare_threshold=None) as session:
        session.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)")
        for number in 1, 22, 333:
            text = f"UPDATE t SET id = {number} WHERE missing = 1"
            with pytest.raises(psycopg.errors.UndefinedColumn) as caught:
                session.execute(text)
            assert int(caught.value.diag.statement_position) == text.index("missing") + 1


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_pgbench_keeps_its_books(weir, protocol):
    run("pgbench", "--initialize", "--quiet", weir.dsn)
    run("pgbench", f"--protocol={protocol}", "-c4", "-t50", "--max-tries=1000", weir.dsn)
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        assert session.execute("ANALYZE pgbench_history").statusmessage == "ANALYZE"
        with pytest.raises(psycopg.errors.UndefinedTable):
            session.execute("ANALYZE missing")
        count, total = session.execute(
            "SELECT count(*), sum(delta) FROM pgbench_history"
        ).fetchone()
        assert count == 200
        for table in "accounts", "tellers", "branches":
            query = f"SELECT sum({table[0]}balance) FROM pgbench_{table}"
            assert session.execute(query).fetchone() == (total,)
