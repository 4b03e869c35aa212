"""Two chained Flink jobs, each in a process of its own, with exactly-once Kafka sinks."""

from helpers import create_stream

from tests.compat.payments import PARTITIONS, run_pipeline
from tests.compat.programs import Program, compiled
from tools.peers import flink_classpath


def test_chained_jobs_give_exact_totals_through_kills(broker, tmp_path, kills, seed):
    classpath = compiled("FlinkTotals", flink_classpath())
    create_stream(broker, "routed", PARTITIONS)
    jobs = [
        Program(
            tmp_path / job, classpath, "FlinkTotals", broker.kafka, tmp_path / job / "state", job
        )
        for job in ("route", "add")
    ]
    assert run_pipeline(broker, jobs, kills, seed) > 0, "no kill interrupted a transaction"
