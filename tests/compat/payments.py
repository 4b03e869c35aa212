"""The work that the stream processors do, and its plain model.

A record of `payments` is "ID,ACCOUNT,AMOUNT". For each, a pipeline must write exactly one record to
`totals`: "ID,ACCOUNT,COUNT,SUM", with the account's count and sum so far.
"""

import collections
import contextlib
import itertools
import random
import threading

from confluent_kafka import Producer
from helpers import create_stream

from tests.compat.kills import PATIENCE_SECONDS, Reader, kill_at_random, read_topic

PARTITIONS = 3
ACCOUNTS = 20
PAYMENTS_PER_SECOND = 100

Payment = collections.namedtuple("Payment", "partition account amount")


class Payer:
    """Sends payments. A payment's id is its index in `payments`."""

    def __init__(self, broker, topic, seed):
        self.payments = []
        self._topic = topic
        self._chance = random.Random(seed)
        self._producer = Producer(
            {
                "bootstrap.servers": broker.kafka,
                "enable.idempotence": True,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )

    def _pay(self, partition, account):
        amount = self._chance.randrange(1, 10**6)
        value = f"{len(self.payments)},{account},{amount}"
        self._producer.produce(self._topic, value, partition=partition)
        self.payments.append(Payment(partition, account, amount))

    @contextlib.contextmanager
    def paying(self):
        """Pays steadily, then once by each route, behind any repeat that is still on its way."""
        done = threading.Event()

        def pay_steadily():
            while not done.wait(1 / PAYMENTS_PER_SECOND):
                self._pay(self._chance.randrange(PARTITIONS), self._chance.randrange(ACCOUNTS))

        thread = threading.Thread(target=pay_steadily)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        for partition, account in itertools.product(range(PARTITIONS), range(ACCOUNTS)):
            self._pay(partition, account)
        assert self._producer.flush(PATIENCE_SECONDS) == 0


def check_totals(payments, totals):
    """An account's payments from different partitions may interleave in any way."""
    rows = [tuple(map(int, record.split(","))) for record in totals]
    times_seen = collections.Counter(row[0] for row in rows)
    assert not [number for number, times in times_seen.items() if times > 1], "repeated"
    assert times_seen.keys() == set(range(len(payments))), "lost"
    counts, sums, latest = collections.Counter(), collections.Counter(), {}
    for number, *total in rows:
        partition, account, amount = payments[number]
        assert number > latest.get((partition, account), -1), f"payment {number} was overtaken"
        latest[partition, account] = number
        counts[account] += 1
        sums[account] += amount
        assert total == [account, counts[account], sums[account]], f"wrong total at {number}"


def run_pipeline(broker, programs, kills, seed):
    """Checks the programs' totals through `kills` rounds. Returns how many records were aborted."""
    create_stream(broker, "payments", PARTITIONS)
    create_stream(broker, "totals", PARTITIONS)
    payer = Payer(broker, "payments", seed)
    with contextlib.ExitStack() as running, Reader(broker, "totals", PARTITIONS) as reader:
        for program in programs:
            running.enter_context(program)
        with payer.paying():
            kill_at_random(broker, programs, reader, kills, seed)

        def all_paid():
            return len({record.split(",")[0] for record in reader.records}) >= len(payer.payments)

        reader.follow("total for every payment", all_paid, [broker, *programs])
    check_totals(payer.payments, reader.records)
    check_totals(payer.payments, read_topic(broker, "totals", PARTITIONS))
    aborted = len(read_topic(broker, "totals", PARTITIONS, "read_uncommitted")) - len(
        payer.payments
    )
    print(f"seed {seed}, {kills} kills: {len(payer.payments)} exact totals, {aborted} aborted")
    return aborted
