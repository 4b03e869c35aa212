"""TPC-H's data as Parquet and as declared streams, and its queries as DuckDB's source has them."""

import math
import os
import subprocess
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import psycopg

Rows = list[tuple[Any, ...]]


def queries() -> dict[str, str]:
    folder = Path(os.environ["WEIR_PREFIX"]) / "duckdb/extension/tpch/dbgen/queries"
    return {path.stem: path.read_text() for path in sorted(folder.glob("q*.sql"))}


def generate(folder: Path, scale: float) -> duckdb.DuckDBPyConnection:
    """Writes a Parquet file for each table, and returns a DuckDB that has a view of each."""
    command = ["tpchgen-cli", "parquet", "--scale-factor", str(scale), "--output-dir", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    reference = duckdb.connect(config={"autoinstall_known_extensions": False})
    for path in folder.glob("*.parquet"):
        reference.read_parquet(str(path)).create_view(path.stem)
        reference.table(path.stem).write_csv(str(path.with_suffix(".csv")), header=False)
    return reference


def load(
    session: psycopg.Connection[Any],
    reference: duckdb.DuckDBPyConnection,
    folder: Path,
    format_name: str,
) -> None:
    """Declares and fills the streams in a schema named for their format, and makes it current."""
    session.execute(f"CREATE SCHEMA {format_name}".encode())
    session.execute(f"SET search_path = {format_name}".encode())
    for path in folder.glob("*.csv"):
        described = reference.execute(f"DESCRIBE {path.stem}").fetchall()
        columns = ", ".join(f"{name} {kind} NOT NULL" for name, kind, *_ in described)
        stream = f"{format_name}.{path.stem}"
        options = f"format = '{format_name}', partitions = 2"
        session.execute(f"CREATE STREAM {stream} ({columns}) WITH ({options})".encode())
        statement = f"COPY {stream} FROM STDIN (FORMAT csv)".encode()
        with session.cursor().copy(statement) as copy, path.open("rb") as file:
            while block := file.read(1 << 20):
                copy.write(block)


def agree(rows: Rows, expected: Rows) -> bool:
    """Exactly, except where DuckDB divides decimals as doubles and Weir does not."""

    def same(value: Any, wanted: Any) -> bool:
        if isinstance(wanted, float) and isinstance(value, float | Decimal):
            return math.isclose(value, wanted, rel_tol=1e-12)
        return bool(value == wanted)

    return len(rows) == len(expected) and all(
        len(row) == len(wanted) and all(map(same, row, wanted))
        for row, wanted in zip(rows, expected, strict=True)
    )
