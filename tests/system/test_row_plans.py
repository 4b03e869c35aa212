"""Generated queries give PostgreSQL's rows inside a function, where the row executor runs them.

WEIR_QUERY_SEEDS=0-9999 tries more.
"""

import os

import psycopg
from postgres_reference import own_database
from query_generator import SCHEMA, VARIABLES, Generator, contents

FIRST, LAST = map(int, os.environ.get("WEIR_QUERY_SEEDS", "0-299").split("-"))
DECLARATIONS = "".join(f"{name} {kind} := {value}; " for name, (kind, value) in VARIABLES.items())


def rows_of(connection, query):
    """The function runs twice, since the second run uses the first one's operators again."""
    connection.execute(f"""
        CREATE OR REPLACE FUNCTION probe(OUT x float8, OUT y float8) RETURNS SETOF record
        LANGUAGE plpgsql AS $$ DECLARE {DECLARATIONS} BEGIN
          FOR turn IN 1..2 LOOP
            FOR x, y IN {query} LOOP RETURN NEXT; END LOOP;
          END LOOP;
        END $$""")
    return connection.execute("SELECT * FROM probe()", prepare=False).fetchall()


def test_generated_queries_in_a_function(weir, postgres):
    with (
        own_database(postgres, "row_plans") as dsn,
        psycopg.connect(weir.dsn, autocommit=True) as ours,
        psycopg.connect(dsn, autocommit=True) as theirs,
    ):
        for statement in [*SCHEMA.strip().splitlines(), *contents()]:
            ours.execute(statement)
            theirs.execute(statement)
        differences, with_rows = [], 0
        for seed in range(FIRST, LAST + 1):
            query = Generator(seed).query()
            expected = rows_of(theirs, query)
            with_rows += bool(expected)
            try:
                found = rows_of(ours, query)
            except psycopg.Error as error:
                found = str(error)
            if found != expected:
                differences.append(f"{seed}: {query}\n{found!s:.300}\n{expected!s:.300}")
    assert not differences, f"{len(differences)}\n" + "\n".join(sorted(differences, key=len)[:8])
    assert with_rows > (LAST - FIRST) / 3
