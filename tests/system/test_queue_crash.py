"""What a share group has been told is settled stays settled through `kill -9`.

WEIR_CRASH_ROUNDS sets how many times the server is killed, and WEIR_CRASH_SEED picks the moments.
"""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import kafka_protocol as kafka
from helpers import wait_until
from kafka_protocol import Client
from share_protocol import (
    ACCEPT,
    ATTEMPTS,
    DEAD_LETTERS,
    REJECT,
    RELEASE,
    START,
    Queue,
    acquired,
    progress,
    records_of,
    seek,
    verdict,
)

ROUNDS = int(os.environ.get("WEIR_CRASH_ROUNDS", "10"))
SEED = int(os.environ.get("WEIR_CRASH_SEED", "1"))
PARTITIONS = (0, 1, 2)
BATCH_RECORDS = 300


class Crew:
    """Members that settle records at random, and what they have been told."""

    def __init__(self, queue):
        self.queue = queue
        self.settled = {}
        self.perhaps_accepted = set()
        self.repeated = []

    def work(self, seed):
        """Returns when the server dies."""
        chance = random.Random(seed)
        chosen = {}
        try:
            with self.queue.member(str(seed), PARTITIONS) as member:
                while True:
                    chosen = self._exchange(member, chosen, chance)
        except ConnectionError:
            pass

    def _exchange(self, member, chosen, chance):
        verdicts = {}
        for (partition, offset), choice in sorted(chosen.items()):
            verdicts.setdefault(partition, []).append(verdict(offset, offset, choice))
        self.perhaps_accepted.update(key for key, choice in chosen.items() if choice == ACCEPT)
        if verdicts and chance.random() < 0.5:
            response, field = member.share_acknowledge(verdicts), "error_code"
        else:
            limits = {"max_records": chance.randint(1, 20), "max_wait_ms": 10}
            response = member.share_fetch(verdicts, share_acquire_mode=1, **limits)
            field = "acknowledge_error_code"
        assert response["error_code"] == 0
        assert all(kafka.partitions_of(response)[index][field] == 0 for index in verdicts)
        self.settled |= {key: choice for key, choice in chosen.items() if choice != RELEASE}
        delivered = acquired(response) if field != "error_code" else {}
        self.repeated += [key for key in delivered if key in self.settled]
        return {key: chance.choice([ACCEPT] * 6 + [RELEASE] * 3 + [REJECT]) for key in delivered}


def test_an_acknowledged_queue_message_is_not_delivered_again_after_a_restart(start_weir):
    chance = random.Random(SEED)
    server = start_weir("--journal-file-bytes", "128KiB", "--disk-reserve-bytes", "1MiB")
    with Queue(server, "jobs", len(PARTITIONS)) as queue:
        queue.configure({DEAD_LETTERS: "dead", ATTEMPTS: 3})
    crew = Crew(queue)
    with ThreadPoolExecutor() as pool:
        for round_number in range(ROUNDS + 1):
            with queue.reconnected() as admin:
                for partition in PARTITIONS:
                    admin.fill(BATCH_RECORDS, partition)
                goal = len(crew.settled) + chance.randint(1, 500)
                workers = [pool.submit(crew.work, chance.getrandbits(32)) for _ in range(3)]
                try:
                    wait_until(lambda goal=goal: len(crew.settled) >= goal)
                    if round_number == ROUNDS:
                        wait_until(
                            lambda: not any(lag for _, lag in progress(admin, "jobs").values())
                        )
                finally:
                    time.sleep(chance.uniform(0, 0.005))
                    server.kill()
            for worker in workers:
                worker.result()
            server.start(*server.flags[:4], "--shards", chance.randint(1, 3))

    assert crew.repeated == []
    dead = set()
    for letter in records_of(server, "dead"):
        headers = dict(letter.headers())
        dead.add((int(headers["__dlq.errors.partition"]), int(headers["__dlq.errors.offset"])))
    written = {(n, offset) for n in PARTITIONS for offset in range((ROUNDS + 1) * BATCH_RECORDS)}
    assert dead | crew.perhaps_accepted == written
    assert all((key in dead) == (choice == REJECT) for key, choice in crew.settled.items())


def test_starts_and_delivery_counts_survive_a_crash_and_locks_do_not(weir):
    with Queue(weir, "jobs") as queue:
        queue.configure({START: "latest"})
        queue.fill(2)
        with queue.member() as member:
            assert member.poll() == {}
            queue.fill(4)
            member.take()
            assert member.settle(verdict(3, 4, RELEASE, ACCEPT)) == 0
            assert member.take() == {3: 2}
            assert seek(queue, "gone", "jobs", {0: 1})["error_code"] == 0
            queue.call("DeleteGroups", 2, groups_names=["gone"])
            weir.kill()
    weir.start()
    with Client(weir) as client, queue.member() as member:
        assert progress(client, "jobs") == {("jobs", 0): (2, 3)}
        assert progress(client, "gone") == {}
        assert member.take() == {2: 1, 3: 2, 5: 1}


def test_stopping_the_server_costs_no_record_an_attempt(weir):
    with Queue(weir, "jobs") as queue, queue.member() as member:
        queue.configure({ATTEMPTS: 1})
        queue.fill(2)
        assert member.take() == {0: 1, 1: 1}
        weir.restart()
    with queue.member() as member:
        assert member.take() == {0: 1, 1: 1}
