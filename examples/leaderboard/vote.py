"""Sends votes through a Kafka producer, and compares the leaderboard with the serial model."""

import argparse
from collections.abc import Iterable

import psycopg
from confluent_kafka import Producer

from examples.leaderboard.model import CONTESTANTS_QUERY, Vote, final_state, make_votes


def as_json(vote: Vote) -> bytes:
    return b'{"phone":%d,"contestant":%d}' % vote


def connect_producer(broker: str) -> Producer:
    """An idempotent producer stores each vote once and in order, even across a crash."""
    return Producer(
        {
            "bootstrap.servers": broker,
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "reconnect.backoff.ms": 10,
            "reconnect.backoff.max.ms": 100,
            "log_level": 0,
        }
    )


def send(producer: Producer, votes: Iterable[Vote]) -> None:
    for vote in votes:
        producer.produce("votes", as_json(vote))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--broker", default="127.0.0.1:9092")
    parser.add_argument("--dsn", default="postgresql://weir@127.0.0.1:5433/weir")
    arguments = parser.parse_args()

    votes = make_votes(arguments.votes, arguments.seed)
    producer = connect_producer(arguments.broker)
    send(producer, votes)
    if producer.flush(60):
        raise SystemExit(f"the broker at {arguments.broker} has not taken all the votes")

    expected = final_state(votes)
    with psycopg.connect(arguments.dsn, autocommit=True) as session:
        state = {query: session.execute(query).fetchall() for query in expected}
    for number, total, trending in state[CONTESTANTS_QUERY]:
        print(f"contestant {number}: {total} votes, and {trending} of the last 100")
    if state != expected:
        raise SystemExit("the tables differ from the model's; were there votes before this run?")
    print("the tables are exactly the serial model's")


if __name__ == "__main__":
    main()
