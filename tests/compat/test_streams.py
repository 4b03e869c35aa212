"""Kafka Streams with exactly_once_v2, a repartition topic and a RocksDB store with a changelog."""

import pytest

from tests.compat.kills import read_topic
from tests.compat.payments import PARTITIONS, Payment, check_totals, run_pipeline
from tests.compat.programs import Program, compiled
from tools.peers import streams_classpath


def streams_instance(broker, folder):
    classpath = compiled("StreamsTotals", streams_classpath())
    return Program(folder, classpath, "StreamsTotals", broker.kafka, folder / "state")


def test_two_instances_give_exact_totals_through_kills(broker, tmp_path, kills, seed):
    instances = [streams_instance(broker, tmp_path / name) for name in ("first", "second")]
    assert run_pipeline(broker, instances, kills, seed) > 0, "no kill interrupted a transaction"
    changelog = read_topic(broker, "streams-totals-totals-changelog", PARTITIONS)
    print(f"compaction left {len(changelog)} records in the changelog")


@pytest.mark.parametrize(
    ("fault", "totals"),
    [
        ("lost", ["0,7,1,10"]),
        ("repeated", ["0,7,1,10", "1,7,2,15", "1,7,2,15"]),
        ("overtaken", ["1,7,1,5", "0,7,2,15"]),
        ("wrong total", ["0,7,1,10", "1,7,3,20"]),
    ],
)
def test_the_model_notices(fault, totals):
    with pytest.raises(AssertionError, match=fault):
        check_totals([Payment(0, 7, 10), Payment(0, 7, 5)], totals)
