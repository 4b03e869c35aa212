"""Generated writes leave the same contents on Weir and on PostgreSQL.

WEIR_DML_SEEDS=0-99 tries more schemas.
"""

import collections
import contextlib
import os

import psycopg
import pytest
from dml_generator import Generator, Write
from psycopg.pq import TransactionStatus

FIRST, LAST = map(int, os.environ.get("WEIR_DML_SEEDS", "0-7").split("-"))
# What one row of several can have wrong with it.
ROW_FAULTS = {"22001", "22003", "23001", "23502", "23503", "23505", "23514"}


def outcome(connection, text):
    try:
        cursor = connection.execute(text, prepare=False)
    except psycopg.Error as error:
        return error.sqlstate, error.diag.constraint_name
    names = [column.name for column in cursor.description or []]
    return cursor.statusmessage, names, collections.Counter(cursor.fetchall() if names else [])


class Trial:
    def __init__(self, seed, postgres):
        self.generator = Generator(seed)
        self.postgres = postgres
        self.weir = None
        self.history = []
        self.seen = collections.Counter()

    @contextlib.contextmanager
    def connected(self, server):
        with contextlib.closing(psycopg.connect(server.dsn, autocommit=True)) as self.weir:
            yield

    def run(self, write):
        write = Write(write) if isinstance(write, str) else write
        self.history.append(write.text)
        ours, theirs = outcome(self.weir, write.text), outcome(self.postgres, write.text)
        if write.has_one_fault or not {ours[0], theirs[0]} <= ROW_FAULTS:
            context = [*self.generator.definitions, "...", *self.history[-4:]]
            assert ours == theirs, ";\n".join(context)
        assert self.weir.info.transaction_status == self.postgres.info.transaction_status
        self.seen[theirs[0].split()[0]] += 1
        return theirs[0]

    def block(self):
        generator = self.generator
        self.run("BEGIN")
        self.run("SAVEPOINT mark")
        for _ in range(generator.random.randint(1, 8)):
            self.run(generator.write())
            has_failed = self.postgres.info.transaction_status == TransactionStatus.INERROR
            if generator.chance(0.9 if has_failed else 0.1):
                self.run("ROLLBACK TO mark")
            elif generator.chance(0.5):
                self.run("SAVEPOINT mark")
        if generator.chance(0.3):
            self.compare()
        self.run(generator.pick(["COMMIT", "COMMIT", "ROLLBACK"]))

    def write(self, rounds):
        for _ in range(rounds):
            for _ in range(15):
                self.run(self.generator.write())
            self.block()
            self.compare()

    def compare(self):
        for query in self.generator.reads():
            self.run(query)


@pytest.fixture
def reference(postgres):
    with contextlib.closing(psycopg.connect(postgres, autocommit=True)) as connection:
        yield connection


def test_generated_writes_leave_the_same_contents(weir, reference):
    trials = [Trial(seed, reference) for seed in range(FIRST, LAST + 1)]
    for trial in trials:
        with trial.connected(weir):
            for definition in trial.generator.definitions:
                assert trial.run(definition).startswith("CREATE")
            trial.write(rounds=7)
    # A commit also stores the values of sequences that failed statements took.
    with psycopg.connect(weir.dsn, autocommit=True) as connection:
        connection.execute("CREATE TABLE last (id int)")
    weir.kill()
    weir.start()
    for trial in trials:
        with trial.connected(weir):
            trial.compare()
            trial.write(rounds=2)
    seen = sum((trial.seen for trial in trials), collections.Counter())
    print(seen)
    assert seen.keys() >= {"INSERT", "UPDATE", "DELETE", "23502", "23503", "23505", "23514"}
    assert not [kind for kind in seen if kind.startswith("42")], "the generator wrote bad SQL"
