"""Transfers by trigger, CALL and client transaction at once never overdraw or change the total."""

import collections
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from confluent_kafka import Producer
from psycopg import errors

EXAMPLE = (Path(__file__).parents[2] / "examples/transfers/transfers.sql").read_text()
ACCOUNTS = 12
TOTAL = 100 * ACCOUNTS
ROUNDS = int(os.environ.get("WEIR_TRANSFER_ROUNDS", 150))


def schema(is_partitioned):
    """The example with few accounts, and no CHECK to hide an overdraft."""

    def replace(text, old, new):
        assert old in text
        return text.replace(old, new)

    text = replace(EXAMPLE, "100000", str(ACCOUNTS))
    spread = " PARTITION BY HASH (id)" if is_partitioned else ""
    text = replace(text, " CHECK (balance >= 0)\n)", f"\n){spread}")
    # A trigger cannot cross partitions.
    return text[: text.index("CREATE TRIGGER")] if is_partitioned else text


def random_transfers(seed, count):
    generator = random.Random(seed)
    for _ in range(count):
        source, target = generator.sample(range(1, ACCOUNTS + 1), 2)
        yield source, target, Decimal(generator.randrange(1, 12_000)) / 100


def by_call(server, seed, tally):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        for transfer in random_transfers(seed, 2 * ROUNDS):
            (done,) = connection.execute("CALL transfer(%s, %s, %s)", transfer).fetchone()
            tally["called" if done else "refused calls"] += 1
            if done:
                yield transfer


def by_transaction(server, seed, tally):
    """The client reads both balances, and writes what it has worked out."""
    with psycopg.connect(server.dsn) as connection:
        for source, target, amount in random_transfers(seed, ROUNDS):
            read = "SELECT balance FROM accounts WHERE id = %s"
            balances = [connection.execute(read, [id]).fetchone()[0] for id in (source, target)]
            if balances[0] < amount:
                connection.rollback()
                continue
            write = "UPDATE accounts SET balance = %s WHERE id = %s"
            connection.execute(write, [balances[0] - amount, source])
            connection.execute(write, [balances[1] + amount, target])
            try:
                connection.commit()
            except errors.SerializationFailure:
                tally["conflicts"] += 1
                continue
            tally["committed"] += 1
            yield source, target, amount


def by_trigger(server, seed, tally):
    producer = Producer({"bootstrap.servers": server.kafka, "enable.idempotence": True})
    for number, transfer in enumerate(random_transfers(seed, 10 * ROUNDS), 1):
        request = dict(zip(("source", "target", "amount"), transfer, strict=True))
        producer.produce("requests", json.dumps(request, default=float))
        tally["requests"] += 1
        yield transfer
        if number % 10 == 0:
            assert producer.flush(30) == 0


def read_in_every_way(server, has_ended, tally):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        while not has_ended.is_set():
            assert connection.execute("SELECT balance FROM total").fetchone() == (TOTAL,)
            assert connection.execute("SELECT total_by_row()").fetchone() == (TOTAL,)
            listed = connection.execute("SELECT balance FROM accounts WHERE id > 0").fetchall()
            with connection.transaction():
                read = "SELECT balance FROM accounts WHERE id = %s"
                singly = [connection.execute(read, [id + 1]).fetchone() for id in range(ACCOUNTS)]
            for balances in (listed, singly):
                assert sum(balance for (balance,) in balances) == TOTAL
                assert min(balances)[0] >= 0
            tally["reads"] += 4


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_transfers_never_overdraw_or_change_the_total(start_weir, is_partitioned):
    server = start_weir("--shards", 3)
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        connection.execute(schema(is_partitioned))
        connection.execute("""
            CREATE FUNCTION total_by_row() RETURNS numeric LANGUAGE plpgsql AS $$
            DECLARE account record; total numeric := 0;
            BEGIN
              FOR account IN SELECT * FROM accounts LOOP total := total + account.balance; END LOOP;
              RETURN total;
            END $$""")
    writers = [by_call, by_call, by_transaction, by_transaction] + [by_trigger] * (
        not is_partitioned
    )
    tallies = [collections.Counter() for _ in range(len(writers) + 1)]
    has_ended = threading.Event()
    with ThreadPoolExecutor(len(tallies)) as pool:
        reading = pool.submit(read_in_every_way, server, has_ended, tallies[-1])
        runs = [
            pool.submit(list, write(server, seed, tallies[seed]))
            for seed, write in enumerate(writers)
        ]
        try:
            made = [transfer for run in runs for transfer in run.result()]
        finally:
            has_ended.set()
        reading.result()
    tally = sum(tallies, collections.Counter())
    print(dict(tally))
    assert all(tally[kind] > 0 for kind in ("called", "refused calls", "committed", "reads"))

    server.kill()
    server.start()
    with psycopg.connect(server.dsn) as connection:
        balances = dict(connection.execute("SELECT id, balance FROM accounts").fetchall())
        refused = connection.execute("SELECT * FROM refused").fetchall()
        assert connection.execute("SELECT count(*) FROM weir_errors").fetchone() == (0,)
    assert is_partitioned or 0 < len(refused) < tally["requests"]
    expected = dict.fromkeys(range(1, ACCOUNTS + 1), 100)
    for source, target, amount in [*made, *((to, source, n) for source, to, n in refused)]:
        expected[source] -= amount
        expected[target] += amount
    assert balances == expected
