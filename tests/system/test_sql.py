"""Runs the sqllogictest files of tests/sql through the server.

Those in tests/sql/postgres also run on PostgreSQL, which is where their expected results come from.
A record is `statement ok`, `statement error SQLSTATE`, or `query` with a letter per column and its
rows after `----`, as the server spells them, with tabs between values. `colnames` after the letters
puts the columns' names and types in a first row.
"""

import json
import random
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path

import psycopg
import pytest
from helpers import kcat
from postgres_reference import running_postgres
from psycopg.pq import DiagnosticField

SCRIPTS = Path(__file__).parent.parent / "sql"

ORDERS = [
    {"id": 1, "item": "tea", "price": 19.99, "quantity": 3, "tags": ["hot"]},
    {"id": 2, "item": "jam", "price": 4.5, "quantity": 4, "tags": []},
    {"id": 3, "item": "tea", "price": 0.1, "quantity": 0, "ship": {"to": "NL"}},
]


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as dsn:
        yield dsn


@pytest.fixture(scope="module")
def loaded_weir(shared_weir):
    for topic in ("orders", "shop.sales"):
        kcat(shared_weir, "-P", "-t", topic, input="\n".join(map(json.dumps, ORDERS)).encode())
    return shared_weir.dsn


def records(script):
    for block in script.read_text().split("\n\n"):
        lines = [line for line in block.splitlines() if not line.startswith("#")]
        if lines:
            sql, _, expected = "\n".join(lines[1:]).partition("\n----")
            yield lines[0].split(), sql, expected.splitlines()[1:]


def spell(value):
    return "NULL" if value is None else value.decode() or "(empty)"


def type_name(oid):
    known = psycopg.postgres.types[oid]
    return known.name if oid == known.oid else f"{known.name}[]"


def outcome(connection, sql, with_names=False):
    """The SQLSTATE, or "ok", and the rows."""
    result = connection.pgconn.exec_(sql.encode())
    if state := result.error_field(DiagnosticField.SQLSTATE):
        return state.decode(), [result.get_error_message()]
    columns = range(result.nfields)
    rows = [[spell(result.get_value(row, c)) for c in columns] for row in range(result.ntuples)]
    if with_names:
        rows.insert(0, [f"{spell(result.fname(c))}:{type_name(result.ftype(c))}" for c in columns])
    return "ok", ["\t".join(row) for row in rows]


def check_script(dsn, script):
    mismatches = []
    with psycopg.connect(dsn) as connection:
        for header, sql, expected in records(script):
            state, rows = outcome(connection, sql, "colnames" in header)
            is_query = header[0] == "query"
            wanted = ("ok", expected) if is_query else header[-1]
            if ((state, rows) if is_query else state) != wanted:
                mismatches.append(f"{sql}\n  wanted {wanted}\n  got    {(state, rows)}")
    assert not mismatches, "\n".join(mismatches)


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*/*.test")), ids=lambda path: path.stem)
def test_script(loaded_weir, script):
    check_script(loaded_weir, script)


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("postgres/*.test")), ids=lambda p: p.stem)
def test_script_holds_on_postgres(postgres, script):
    check_script(postgres, script)


def random_decimal(generator, digits):
    units = generator.randrange(1, 10 ** generator.randint(1, digits)) * generator.choice([1, -1])
    return Decimal(f"{units}e-{generator.randint(0, digits // 2)}")


def test_random_quotients_are_rounded_correctly(loaded_weir):
    generator = random.Random(1)
    with psycopg.connect(loaded_weir, autocommit=True) as connection, localcontext(prec=200):
        for _ in range(500):
            left, right = random_decimal(generator, 38), random_decimal(generator, 38)
            places = min(-16, left.as_tuple().exponent, right.as_tuple().exponent)
            exact = (left / right).quantize(Decimal(10) ** places, ROUND_HALF_UP)
            if len(exact.as_tuple().digits) > 38:
                with pytest.raises(psycopg.errors.NumericValueOutOfRange):
                    connection.execute("SELECT %b / %t", [left, right])
            else:
                cursor = connection.execute("SELECT %b / %t", [left, right], binary=True)
                assert cursor.fetchone() == (exact,), (left, right)


def random_literals(generator):
    def between(limit):
        return generator.randint(-limit, limit) // 10 ** generator.randint(0, 6)

    real = generator.uniform(-1, 1) * 10 ** generator.randint(-20, 6)
    moment = f"{generator.randint(1, 4700):04}-{generator.randint(1, 12):02}-28 01:02:03"
    moment += f".{abs(between(999_999)):06}{generator.choice(['', '', ' BC'])}"
    span = f"{between(9999)} months {between(9999)} days {between(10**12)} microseconds"
    return [
        f"'{real!r}'::float8",
        f"'{between(10**15)}e-{generator.randint(0, 7)}'::float8",
        f"'{real!r}'::float4",
        f"'{random_decimal(generator, 38)}'::numeric",
        f"'{moment}'::timestamp",
        f"'{moment}'::date",
        f"'{span}'::interval",
        f"'{generator.randbytes(16).hex()}'::uuid",
        f"'\\x{generator.randbytes(5).hex()}'::bytea",
        f"to_timestamp({generator.randint(0, 2**31)})",
    ]


@pytest.mark.parametrize("result_format", [0, 1], ids=["text", "binary"])
def test_random_values_reach_clients_byte_for_byte_as_from_postgres(
    loaded_weir, postgres, result_format
):
    def fetch(connection, sql):
        result = connection.pgconn.exec_params(sql.encode(), [], result_format=result_format)
        assert result.ntuples == 1, result.get_error_message()
        return [(result.ftype(c), result.get_value(0, c)) for c in range(result.nfields)]

    generator = random.Random(2)
    zone = "-c TimeZone=Australia/Adelaide"
    with (
        psycopg.connect(loaded_weir, options=zone) as ours,
        psycopg.connect(postgres, options=zone) as theirs,
    ):
        for _ in range(400):
            sql = "SELECT " + ", ".join(random_literals(generator))
            assert fetch(ours, sql) == fetch(theirs, sql), sql


def test_random_like_patterns_match_as_on_postgres(loaded_weir, postgres):
    generator = random.Random(3)

    def random_text(pieces, most):
        return "".join(generator.choices(pieces, k=generator.randint(0, most)))

    pattern_pieces = [*"%%%%%_aBé", r"\%", r"\_"]
    pairs = ", ".join(
        f"({n}, '{random_text('aabBé%_', 6)}', '{random_text(pattern_pieces, 8)}')"
        for n in range(1500)
    )
    matches = "t LIKE p, t NOT LIKE p, t ILIKE p, t NOT ILIKE p, t LIKE p ESCAPE ''"
    sql = f"SELECT t, p, {matches} FROM (VALUES {pairs}) v(n, t, p) ORDER BY n"
    with psycopg.connect(loaded_weir) as ours, psycopg.connect(postgres) as theirs:
        assert ours.execute(sql).fetchall() == theirs.execute(sql).fetchall()
