"""At each cut, a generated view holds what DuckDB gets by running its query from scratch.

Each seed is 40 views. WEIR_VIEW_SEEDS=0-99 tries more.
"""

import os
import re
from collections import Counter

import duckdb
import pytest
from view_generator import SCHEMA, Queries, Writes
from workflow_kit import Site

FIRST, LAST = map(int, os.environ.get("WEIR_VIEW_SEEDS", "0-3").split("-"))
VIEWS = 40


def new_reference():
    reference = duckdb.connect(config={"threads": 1})
    reference.execute("SET integer_division = true")
    # It can swap columns.
    reference.execute("SET disabled_optimizers = 'top_n_window_elimination'")
    reference.execute(re.sub(r" WITH .*", "", SCHEMA).replace("STREAM", "TABLE"))
    return reference


def force_spill(site):
    """Writes twice what keyed state may keep in memory, which pushes out all that is older."""
    site.run("CREATE TABLE ballast (filling TEXT)")
    for _ in range(16):
        site.run("INSERT INTO ballast SELECT repeat('x', 1000) FROM generate_series(1, 4000)")
    site.run("DROP TABLE ballast")


def for_reference(query):
    """DuckDB's ASOF join pairs NULL times."""
    return query.replace("x.g = y.g AND x.ts >=", "if(x.ts IS NULL, NULL, x.g) = y.g AND x.ts >=")


def differences(site, reference, queries):
    for name, query in queries.items():
        held = Counter(site.rows(f"SELECT * FROM {name}"))
        wanted = Counter(reference.execute(for_reference(query)).fetchall())
        if held != wanted:
            yield f"{query}\n  extra {held - wanted}\n  missing {wanted - held}"


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_generated_views_equal_their_queries(start_weir, seed):
    server = start_weir("--shards", 1 + seed % 3, "--memory", "128MiB")
    reference, writes, generator = new_reference(), Writes(seed), Queries(seed)
    queries = {}

    def write(site, statements):
        for statement in statements:
            site.run(statement)
            reference.execute(statement)

    def create(site, count):
        for _ in range(count):
            name, query = f"v{len(queries)}", generator.query()
            site.run(f"CREATE MATERIALIZED VIEW {name} AS {query}")
            queries[name] = query

    def change_and_compare(site):
        for statements in (0, 1, 4, 12):
            write(site, [writes.any() for _ in range(statements)])
            if report := "\n".join(differences(site, reference, queries)):
                pytest.fail(report)

    with Site(server) as site:
        site.run(SCHEMA)
        create(site, VIEWS // 2)
        write(site, [writes.insert(into, 20) for into in "abs"])
        create(site, VIEWS // 2)
        change_and_compare(site)
        force_spill(site)
        change_and_compare(site)
        write(site, [writes.any() for _ in range(5)])
    server.kill()
    server.restart()
    with Site(server) as site:
        change_and_compare(site)
        assert site.errors() == []
        ad_hoc = {f"({query}) AS q": query for query in queries.values()}
        assert not "\n".join(differences(site, reference, ad_hoc))
