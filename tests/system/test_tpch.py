"""The TPC-H queries over declared streams of each format, against DuckDB on the same data."""

import psycopg
import pytest

from tools import tpch


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    reference = tpch.generate(folder, scale=0.01)
    answers = {name: reference.execute(text).fetchall() for name, text in tpch.queries().items()}
    assert len(answers) == 22 and all(answers.values())
    return reference, folder, answers


@pytest.mark.parametrize("format_name", ["json", "json_schema", "avro", "protobuf"])
def test_every_query_has_duckdbs_answer(shared_weir, data, format_name):
    reference, folder, answers = data
    with psycopg.connect(shared_weir.dsn, autocommit=True) as session:
        tpch.load(session, reference, folder, format_name)
        for name, text in tpch.queries().items():
            rows = session.execute(text).fetchall()
            assert tpch.agree(rows, answers[name]), (name, rows[:3], answers[name][:3])
