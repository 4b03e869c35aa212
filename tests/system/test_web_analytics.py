"""The example's views agree with plain Python, and the wrong one is corrected while it is read."""

import datetime
import itertools
import random
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tools.server import WEIR

EXAMPLE = Path(__file__).parents[2] / "examples/web_analytics"
START = datetime.datetime(2026, 5, 1)


def run_file(server, name):
    subprocess.run([WEIR, "sql", "--server", server.http, "-f", EXAMPLE / name], check=True)


def test_the_views_are_right_and_the_correction_needs_no_downtime(site):
    chance = random.Random(5)
    seen = []

    def browse(count):
        events = [
            (
                f"cookie-{chance.randrange(900)}",
                f"/{chance.randrange(9)}{chance.choice(['', '?from=mail'])}",
                START + datetime.timedelta(seconds=chance.randrange(200_000)),
            )
            for _ in range(count)
        ]
        site.post("pageviews", [{"visitor": v, "url": url, "ts": str(ts)} for v, url, ts in events])
        seen.extend((visitor, url.split("?")[0], ts) for visitor, url, ts in events)

    run_file(site.server, "analytics.sql")
    browse(40_000)
    shapes = "SELECT sum(views), count(DISTINCT url) FROM hourly_views"
    assert site.rows(shapes) == [(len(seen), 18)]
    with ThreadPoolExecutor() as pool:
        correction = pool.submit(run_file, site.server, "correction.sql")
        while not correction.done():
            browse(10)
            assert site.rows(shapes) in ([(len(seen), 18)], [(len(seen), 9)])
        correction.result()
    hours = Counter((url, ts.replace(minute=0, second=0)) for _, url, ts in seen)
    assert {(url, hour): n for url, hour, n in site.rows("TABLE hourly_views")} == hours

    people = {f"cookie-{n}": f"person-{n // 3}" for n in range(600)}
    values = ", ".join(map(str, people.items()))
    site.run(f"INSERT INTO equivalences VALUES {values}")
    visitors = {(url, people.get(visitor, visitor)) for visitor, url, _ in seen}
    assert dict(site.rows("TABLE unique_visitors")) == Counter(url for url, _ in visitors)

    times = defaultdict(list)
    for visitor, _, ts in sorted(seen, key=lambda event: event[2]):
        times[visitor].append(ts)
    pages = []
    for own in times.values():
        pages.append(1)
        for earlier, later in itertools.pairwise(own):
            if later - earlier < datetime.timedelta(minutes=30):
                pages[-1] += 1
            else:
                pages.append(1)
    ((visits, rate),) = site.rows("TABLE bounce_rate")
    assert (visits, float(rate)) == (len(pages), pytest.approx(pages.count(1) / len(pages)))
