"""Runs the same statements on Weir and on PostgreSQL, which is the reference."""

import itertools

import psycopg

NUMBERS = itertools.count()


class Pair:
    """A connection to each. In a statement, `@` is a name that no other test uses."""

    def __init__(self, weir, postgres):
        self.weir, self.postgres = weir, postgres
        self.name = f"t{next(NUMBERS)}"

    def create(self, columns, options="", name="@"):
        name = name.replace("@", self.name)
        self.weir.execute(f"CREATE STREAM {name} ({columns}) {options and f'WITH ({options})'}")
        self.postgres.execute(f"CREATE TABLE {name} ({columns})")

    def both(self, act, *arguments):
        """What `act(connection, ...)` gives, or the SQLSTATE of its failure. Both must agree."""

        def outcome(connection):
            try:
                return act(connection, *arguments)
            except psycopg.Error as error:
                return error.sqlstate

        ours, theirs = outcome(self.weir), outcome(self.postgres)
        assert ours == theirs, f"{arguments}: {ours!r:.1000} != {theirs!r:.1000}"
        return ours

    def run(self, statement, parameters=None, **options):
        def act(connection):
            cursor = connection.execute(statement.replace("@", self.name), parameters, **options)
            return statement, cursor.statusmessage, cursor.description and cursor.fetchall()

        try:
            return self.both(act)
        except AssertionError as error:
            error.add_note(f"{statement} with {parameters}")
            raise

    def script(self, text):
        """Runs a statement from each line."""
        for line in text.strip().splitlines():
            self.run(line.strip())
            self.both(lambda connection: connection.info.transaction_status)
