"""The leaderboard example, fed by a Kafka producer, against its serial model.

WEIR_CRASH_ROUNDS sets how often the server is killed, and WEIR_CRASH_SEED replays a run's choices.
"""

import os
import random
import sys
import time
from pathlib import Path

import psycopg
from helpers import run, run_weir
from workflow_kit import Site, caught_up

from examples.leaderboard import model, vote

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "examples" / "leaderboard" / "leaderboard.sql"
ROUNDS = int(os.environ.get("WEIR_CRASH_ROUNDS", 5))
SEED = int(os.environ.get("WEIR_CRASH_SEED", random.randrange(1 << 32)))


def test_the_example_runs_as_its_readme_says(weir):
    run_weir(weir, "sql", "-f", SCRIPT)
    flags = ("--votes", 30_000, "--broker", weir.kafka, "--dsn", weir.dsn)
    done = run(sys.executable, "-m", "examples.leaderboard.vote", *flags, cwd=ROOT)
    assert b"exactly the serial model's" in done.stdout
    with Site(weir) as site:
        assert site.rows("SELECT count(*) FROM contestants") == [(1,)]
        assert site.errors() == []


def check_prefix(site, votes):
    """Whatever a read sees is the model's state after a whole number of votes' workflows."""
    with site.session.transaction():
        site.run("SET LOCAL weir.allow_stale = on")
        state = {query: site.rows(query) for query in model.final_state([])}
        emitted = site.rows("SELECT phone, contestant FROM accepted ORDER BY _offset")
    assert state == model.final_state(emitted)
    remaining = iter(votes)
    assert all(one in remaining for one in emitted)
    return emitted


def test_it_ends_in_the_models_state_whenever_the_server_is_killed(start_weir):
    print(f"WEIR_CRASH_SEED={SEED}")
    draw = random.Random(SEED)
    per_round = max(25_000 // ROUNDS, 1000)
    votes = model.make_votes(per_round * ROUNDS, SEED)
    weir = start_weir("--shards", 2, "--journal-file-bytes", "1MiB")
    run_weir(weir, "sql", "-f", SCRIPT)
    producer = vote.connect_producer(weir.kafka)
    seen = []
    for first in range(0, len(votes), per_round):
        middle = first + draw.randrange(per_round)
        vote.send(producer, votes[first:middle])
        assert producer.flush(60) == 0
        with Site(weir) as site:
            emitted = check_prefix(site, votes)
        # No crash takes back what a read has seen.
        assert emitted[: len(seen)] == seen
        seen = emitted
        vote.send(producer, votes[middle : first + per_round])
        time.sleep(draw.uniform(0, 0.03))
        weir.kill()
        if draw.random() < 0.3:
            weir.launch()
            time.sleep(draw.uniform(0, 0.1))
            weir.kill()
        weir.start("--shards", draw.choice([1, 2, 3]), "--journal-file-bytes", "1MiB")
    assert producer.flush(60) == 0

    expected = model.final_state(votes)
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        assert session.execute("SELECT count(*) FROM votes").fetchall() == [(len(votes),)]
        assert {query: caught_up(session, query) for query in expected} == expected
    with Site(weir) as site:
        assert len(check_prefix(site, votes)) == expected[model.TALLY_QUERY][0][0]
        rounds = site.column("SELECT number FROM rounds ORDER BY _offset")
        assert rounds == list(range(1, expected[model.TALLY_QUERY][0][0] // 1000 + 1))
        assert site.errors() == []
