"""Each Nexmark query, kept as a view, holds what DuckDB computes from the same events."""

import re
from collections import Counter

import duckdb
import pytest
from workflow_kit import Site

from bench import nexmark

EVENTS = 20_000
# DuckDB has no window table functions, so the reference spells them out.
WINDOWS = {
    r"tumble\((\w+|\(.*?\)), (\w+), INTERVAL '10' SECOND\)": r"""
        (SELECT *, time_bucket(INTERVAL 10 SECOND, \2) AS window_start,
                window_start + INTERVAL 10 SECOND AS window_end FROM \1)""",
    r"hop\(.*?\)": """
        (SELECT *, time_bucket(INTERVAL 2 SECOND, ts) - to_seconds(2 * back) AS window_start,
                window_start + INTERVAL 10 SECOND AS window_end FROM bid, range(5) AS r(back))""",
    r"session\(.*?\)": """
        (SELECT *, min(ts) OVER visits AS window_start,
                max(ts) OVER visits + INTERVAL 10 SECOND AS window_end
         FROM (SELECT *, count_if(begins) OVER (PARTITION BY bidder ORDER BY ts) AS visit
               FROM (SELECT *, coalesce(ts - lag(ts) OVER (PARTITION BY bidder ORDER BY ts)
                                        >= INTERVAL 10 SECOND, true) AS begins FROM bid))
         WINDOW visits AS (PARTITION BY bidder, visit))""",
}


def comparable(rows):
    def plain(value):
        return round(float(value), 3) if hasattr(value, "as_integer_ratio") else value

    return Counter(tuple(map(plain, row)) for row in rows)


@pytest.fixture(scope="module")
def auction_site(shared_weir, tmp_path_factory):
    """A third of the events are there before the views."""
    paths = nexmark.write_events(tmp_path_factory.mktemp("events"), EVENTS, 7, per_second=250)
    events = {stream: path.read_bytes().splitlines() for stream, path in paths.items()}
    with Site(shared_weir) as site, duckdb.connect() as reference:
        # One of DuckDB's optimizers gets q18 wrong.
        reference.execute("SET disabled_optimizers = 'top_n_window_elimination'")
        site.run(nexmark.create_streams(partitions=1))
        site.run(nexmark.SIDE_TABLE)
        reference.execute(nexmark.SIDE_TABLE)
        for part in range(12):
            if part == 4:
                for name in nexmark.QUERIES:
                    site.run(nexmark.create_view(name))
            for stream, lines in events.items():
                site.produce(stream, lines[len(lines) * part // 12 : len(lines) * (part + 1) // 12])
        for stream, path in paths.items():
            columns = f"{nexmark.COLUMNS[stream]}, {nexmark.SHARED_COLUMNS}"
            reference.execute(f"CREATE TABLE {stream} ({columns}); COPY {stream} FROM '{path}'")
        reference.execute("CREATE TABLE arrivals (bidder BIGINT, micros BIGINT)")
        arrivals = site.rows("SELECT bidder, epoch_us(_timestamp) FROM bid")
        bidders, micros = zip(*arrivals, strict=True)
        reference.execute("INSERT INTO arrivals SELECT unnest(?), unnest(?)", [bidders, micros])
        yield site, reference


@pytest.mark.parametrize("name", nexmark.QUERIES)
def test_the_view_matches_the_batch_result(auction_site, name):
    site, reference = auction_site
    query = nexmark.QUERIES[name]
    for call, spelled_out in WINDOWS.items():
        query = re.sub(call, spelled_out, query)
    query = query.replace(
        "_timestamp AS arrival FROM bid", "make_timestamp(micros) AS arrival FROM arrivals"
    )
    columns = (
        "bidder, bids, window_start::TIMESTAMP, window_end::TIMESTAMP" if name == "q12" else "*"
    )
    wanted = comparable(reference.execute(query).fetchall())
    assert wanted
    assert comparable(site.rows(f"SELECT {columns} FROM {name}")) == wanted
    ad_hoc = f"SELECT {columns} FROM ({nexmark.QUERIES[name]}) AS q"
    assert comparable(site.rows(ad_hoc)) == wanted
