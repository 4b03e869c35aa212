"""The leaderboard's rules in plain Python, one vote at a time, and the votes themselves."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Any

CONTESTANTS = 12
VOTES_PER_ROUND = 1000
TRENDING_VOTES = 100
STATES = {
    **{212: "NY", 213: "CA", 305: "FL", 312: "IL", 404: "GA", 415: "CA"},
    **{503: "OR", 512: "TX", 602: "AZ", 617: "MA", 702: "NV", 808: "HI"},
}

# A phone and a contestant.
Vote = tuple[int, int]
# The rows of some queries.
State = dict[str, list[tuple[Any, ...]]]

CONTESTANTS_QUERY = "SELECT number, total, trending FROM contestants ORDER BY number"
BALLOTS_QUERY = "SELECT phone, contestant, state FROM ballots ORDER BY phone"
TALLY_QUERY = "SELECT accepted FROM tally"
ELIMINATED_QUERY = "SELECT round, contestant, total FROM eliminated ORDER BY round"


def make_votes(count: int, seed: int) -> list[Vote]:
    """Some phones call again, and some votes are for a contestant who does not exist."""
    draw = random.Random(seed)
    numbers = draw.sample(range(1, CONTESTANTS + 2), CONTESTANTS + 1)
    weights = [1 / rank for rank in range(1, len(numbers) + 1)]
    # The favourite is a real one.
    numbers.sort(key=lambda number: number > CONTESTANTS)
    codes = [*STATES, 999]
    lines = min(max(count // 4, 1), 10_000_000)
    return [
        (draw.choice(codes) * 10_000_000 + draw.randrange(lines), contestant)
        for contestant in draw.choices(numbers, weights, k=count)
    ]


def final_state(votes: Iterable[Vote]) -> State:
    """What each of the queries above gives after these votes."""
    totals = dict.fromkeys(range(1, CONTESTANTS + 1), 0)
    ballots: dict[int, int] = {}
    recent: deque[int] = deque(maxlen=TRENDING_VOTES)
    eliminated: list[tuple[Any, ...]] = []
    accepted = 0
    for phone, contestant in votes:
        if contestant not in totals or phone in ballots:
            continue
        ballots[phone] = contestant
        totals[contestant] += 1
        recent.append(contestant)
        accepted += 1
        if accepted % VOTES_PER_ROUND == 0 and len(totals) > 1:
            loser = min(totals, key=lambda number: (totals[number], -number))
            eliminated.append((accepted // VOTES_PER_ROUND, loser, totals.pop(loser)))
            ballots = {phone: chosen for phone, chosen in ballots.items() if chosen != loser}
    return {
        CONTESTANTS_QUERY: [(one, total, recent.count(one)) for one, total in totals.items()],
        BALLOTS_QUERY: [
            (phone, contestant, STATES.get(phone // 10_000_000, "XX"))
            for phone, contestant in sorted(ballots.items())
        ],
        TALLY_QUERY: [(accepted,)],
        ELIMINATED_QUERY: eliminated,
    }
