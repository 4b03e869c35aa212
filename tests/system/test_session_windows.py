"""Sessions against a model, whether a view keeps their rows or just their totals."""

import datetime
import random
from collections import defaultdict

import pytest
from workflow_kit import Site

START = datetime.datetime(2026, 1, 1)
GAP = 10
SESSIONS = f"session(events, ts, INTERVAL '{GAP} seconds', who)"
TOTALS = "count(*) AS c, sum(n) AS s, max(n) FILTER (WHERE n % 2 = 0) AS top"
# The first is kept as totals. The filter makes the second keep every row.
QUERIES = {
    "totals": f"SELECT who, window_start, window_end, {TOTALS} FROM {SESSIONS} GROUP BY ALL",
    "members": f"""SELECT who, window_start, window_end, {TOTALS} FROM {SESSIONS}
                   WHERE window_end > window_start GROUP BY ALL""",
}


def moment(seconds):
    return START + datetime.timedelta(seconds=seconds)


def model(events):
    sessions = defaultdict(list)
    for who, second, n in sorted(events, key=lambda event: event[1]):
        if not sessions[who] or second - sessions[who][-1][-1][0] >= GAP:
            sessions[who].append([])
        sessions[who][-1].append((second, n))
    return {
        (
            *(who, moment(members[0][0]), moment(members[-1][0] + GAP)),
            *(len(members), sum(n for _, n in members)),
            max((n for _, n in members if n % 2 == 0), default=None),
        )
        for who, runs in sessions.items()
        for members in runs
    }


@pytest.mark.parametrize("closing", ["", "EMIT ON WINDOW CLOSE"])
def test_sessions_grow_merge_and_close_as_the_model_does(weir, closing):
    draw, delay, events = random.Random(1).randrange, 40, []
    with Site(weir) as site:
        site.run(f"""CREATE STREAM events (who INTEGER, n INTEGER, ts TIMESTAMP,
                       WATERMARK FOR ts AS ts - INTERVAL '{delay} seconds')
                     WITH (partitions = 1, watermark_idle = '1 hour')""")
        for name, query in QUERIES.items():
            site.run(f"CREATE MATERIALIZED VIEW {name} AS {query} {closing}")
        assert "Session totals" in str(site.rows("EXPLAIN MATERIALIZED VIEW totals"))
        assert "Session totals" not in str(site.rows("EXPLAIN MATERIALIZED VIEW members"))
    for life in range(2):
        with Site(weir) as site:
            for step in range(life * 30, life * 30 + 30):
                some = [
                    (draw(5) or None, step * 6 + draw(delay), draw(99)) for _ in range(draw(1, 9))
                ]
                site.post("events", [{"who": w, "ts": str(moment(t)), "n": n} for w, t, n in some])
                events += some
                watermark = moment(max(second for _, second, _ in events) - delay)
                wanted = {row for row in model(events) if not closing or row[2] <= watermark}
                for name in QUERIES:
                    rows = site.rows(f"TABLE {name}")
                    assert (set(rows), len(rows)) == (wanted, len(wanted)), (name, step)
        weir.kill()
        weir.restart()


def test_a_long_session_keeps_no_more_than_a_short_one(site):
    site.run("CREATE STREAM events (who INTEGER, n INTEGER, ts TIMESTAMP)")
    site.run(f"CREATE MATERIALIZED VIEW totals AS {QUERIES['totals']}")
    site.run(f"""INSERT INTO events SELECT 1, 1, TIMESTAMP '{START}' + n * INTERVAL '1 second'
                 FROM range(50000) AS numbers(n)""")
    assert site.rows("SELECT window_end, c FROM totals") == [(moment(49999 + GAP), 50000)]
    assert site.column("SELECT state_bytes FROM weir_views")[0] < 1000


def test_sessions_of_a_table_split_when_a_row_goes(site):
    site.run("CREATE TABLE events (who INTEGER, n INTEGER, ts TIMESTAMP)")
    site.run(f"CREATE MATERIALIZED VIEW totals AS {QUERIES['totals']}")
    site.run(
        f"INSERT INTO events VALUES {', '.join(f"(1, {n}, '{moment(n)}')" for n in (0, 7, 14))}"
    )
    assert set(site.rows("TABLE totals")) == model([(1, n, n) for n in (0, 7, 14)])
    site.run("DELETE FROM events WHERE n = 7")
    assert set(site.rows("TABLE totals")) == model([(1, n, n) for n in (0, 14)])
