"""Functions, procedures and triggers as people write them do the same on Weir as on PostgreSQL.

In the files of routine_corpus/, `-- case: NAME` begins a case, which has a schema to itself. A
statement must fail if `-- fails` follows its semicolon, and must succeed otherwise.
"""

import re
from pathlib import Path

import psycopg
import pytest
from psycopg.types.string import TextLoader

# In a statement, a semicolon counts only outside quotes, comments and BEGIN ATOMIC.
STATEMENT = re.compile(
    r"((?:BEGIN ATOMIC.*?END|(\$[A-Za-z_]*\$).*?\2|'[^']*'|--[^\n]*|[^;])+);( -- fails)?", re.DOTALL
)
# Where the body chooses the words, they are compared too.
OWN_WORDS = ("message_primary", "message_detail", "message_hint", "column_name", "constraint_name")


def read_cases():
    for file in sorted((Path(__file__).parent / "routine_corpus").glob("*.sql")):
        parts = re.split(r"^-- case: (\w+)\n", file.read_text(), flags=re.MULTILINE)[1:]
        for name, script in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(name, script, id=name)


class Side:
    def __init__(self, connection, schema):
        self.connection, self.notices = connection, []
        connection.add_notice_handler(self.note)
        # Python's dates have no infinity.
        connection.adapters.register_loader("date", TextLoader)
        connection.execute(f"CREATE SCHEMA {schema}")
        connection.execute(f"SET search_path = {schema}")

    def note(self, notice):
        self.notices.append((notice.severity, notice.sqlstate, notice.message_primary))

    def run(self, statement):
        self.notices = []
        try:
            cursor = self.connection.execute(statement)
        except psycopg.Error as error:
            return {"error": error.sqlstate, "notices": self.notices}, error.diag
        rows = cursor.fetchall() if cursor.description else None
        return {"tag": cursor.statusmessage, "rows": rows, "notices": self.notices}, None

    def contents(self, table):
        return sorted(self.connection.execute(f"SELECT * FROM {table}"), key=sort_key)


def sort_key(row):
    return [
        (value is None, repr(value) if isinstance(value, dict | list) else value) for value in row
    ]


@pytest.mark.parametrize(("name", "script"), list(read_cases()))
def test_does_as_postgres_does(pair, name, script):
    ours, theirs = (Side(one, f"corpus_{name}") for one in (pair.weir, pair.postgres))
    for statement, _, must_fail in STATEMENT.findall(script):
        expected, reference = theirs.run(statement)
        assert bool(reference) == bool(must_fail), (
            statement,
            reference and reference.message_primary,
        )
        actual, report = ours.run(statement)
        assert actual == expected, (statement, report and (report.message_primary, report.context))
        if reference and reference.source_function in ("exec_stmt_raise", "exec_stmt_assert"):
            for field in OWN_WORDS:
                assert getattr(report, field) == getattr(reference, field), statement
            assert report.context.splitlines()[0] == reference.context.splitlines()[0]
    for table in re.findall(r'^create table ([\w"]+)', script, flags=re.IGNORECASE | re.MULTILINE):
        assert ours.contents(table) == theirs.contents(table), table
