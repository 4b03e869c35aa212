"""Looks at the Parquet files of streams with pyarrow."""

from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from confluent_kafka import TopicPartition
from conftest import servers
from helpers import admin_client
from schemas import unique_name
from tables import Tables

EAGER = ("--parquet-after-bytes", "16KiB", "--parquet-interval", "20ms")
ONLY_ASKED = ("--parquet-interval", "1h", "--rewrite-interval", "1h")


class Lake(Tables):
    """Its queries read raw batches, so that they can be compared with the files."""

    def __init__(self, server):
        super().__init__(server)
        self.do("SET weir.parquet = off")

    def do(self, statement):
        self.session.execute(statement)

    def paths(self, stream):
        return set(self.column("SELECT path FROM weir_parquet WHERE stream = %s", [stream]))

    def built(self, stream):
        self.do("CHECKPOINT")
        return self.paths(stream)

    def on_disk(self, pattern="*"):
        return {str(path) for path in Path(self.server.data_dir, "tier2/lake").glob(pattern)}

    def stored(self, stream):
        """The files' rows, in which a column has the name that the newest file gives its id."""
        newest = (
            "SELECT path FROM weir_parquet WHERE stream = %s GROUP BY 1 ORDER BY max(end_offset)"
        )
        tables = [pyarrow.parquet.read_table(path) for path in self.column(newest, [stream])]
        names = {id_of(field): field.name for table in tables[-1:] for field in table.schema}
        rows = []
        for table in tables:
            places = list(
                zip(*table.select(["_partition", "_offset"]).to_pydict().values(), strict=True)
            )
            assert places == sorted(places)
            columns = {id_of(field): table[field.name].to_pylist() for field in table.schema}
            for row in range(len(table)):
                rows.append(
                    {
                        name: columns[id][row] if id in columns else None
                        for id, name in names.items()
                    }
                )
        return sorted(rows, key=lambda row: (row["_partition"], row["_offset"]))

    def values(self, stream, column):
        return [row[column] for row in self.stored(stream)]

    def has_reached(self, stream):
        query = """SELECT (SELECT sum(end_offset) FROM weir_partitions WHERE stream = %(name)s) = (
            SELECT sum(reached) FROM (SELECT max(end_offset) reached FROM weir_parquet
                                   WHERE stream = %(name)s GROUP BY partition))"""
        return self.column(query, {"name": stream}) == [True]

    def check(self, stream):
        """The files hold what decoding the records gives."""
        cursor = self.session.execute(
            f"SELECT *, _partition, _offset, _timestamp, _error FROM history({stream}) "
            "ORDER BY _partition, _offset"
        )
        names = [column.name for column in cursor.description]
        expected = [dict(zip(names, row, strict=True)) for row in cursor]
        assert [{name: row[name] for name in names} for row in self.stored(stream)] == expected

    def trim(self, stream, offset):
        admin = admin_client(self.server)
        for done in admin.delete_records([TopicPartition(stream, 0, offset)]).values():
            done.result(30)


def id_of(field):
    return int(field.metadata[b"PARQUET:field_id"])


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with servers(tmp_path_factory) as start, Lake(start(*ONLY_ASKED)) as opened:
        yield opened


@pytest.fixture
def stream(lake):
    """A name, whose stream goes with the test so that later checkpoints need not look at it."""
    name = unique_name("s")
    yield name
    lake.do(f"DROP STREAM IF EXISTS {name} PURGE")


def events(first, count):
    return [{"n": number, "text": f"event {number}" * 5} for number in range(first, first + count)]
