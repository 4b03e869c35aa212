"""franz-go's own integration tests."""

import collections
import os
import re
import subprocess

from tools.peers import go_tests

VERSION = "v1.22.3"

# The package's other files test the client alone, and never reach the broker.
FILES = ("client", "consumer", "group", "produce_request", "share", "txn")

EXPECTED_SKIPS = {
    # These need a listener with SASL.
    "TestSCRAMAuth",
    "TestSCRAMAuthBadCredentials",
    "TestOAuthAuth",
    # This skips where Produce 0 is advertised, which Kafka also does, for old librdkafka's sake.
    "TestIssueProduceBrokerTooOldFailsRecords",
}


def test_the_integration_suite_passes(broker, tmp_path):
    folder = go_tests("github.com/twmb/franz-go", VERSION, "pkg/kgo")
    sources = "".join((folder / "source" / f"{name}_test.go").read_text() for name in FILES)
    names = re.findall(r"^func (Test\w+)\(", sources, re.MULTILINE)
    settings = {"KGO_SEEDS": broker.kafka, "KGO_TEST_RF": "1", "KGO_TEST_RECORDS": "10000"}
    command = [folder / "tests", "-test.v", "-test.timeout=15m", "-test.parallel=4"]
    with (tmp_path / "output").open("w") as output, (tmp_path / "log").open("w") as log:
        status = subprocess.call(
            [*command, f"-test.run=^({'|'.join(names)})$"],
            env=os.environ | settings,
            stdout=output,
            stderr=log,
        )
    output = (tmp_path / "output").read_text(errors="replace")
    outcomes = collections.defaultdict(set)
    for outcome, name in re.findall(r"^ *--- (PASS|FAIL|SKIP): (\S+)", output, re.MULTILINE):
        outcomes[outcome].add(name)
    counts = (f"{len(outcomes[outcome])} {outcome}" for outcome in ("PASS", "FAIL", "SKIP"))
    print(f"franz-go {VERSION}: {', '.join(counts)}; the output is in {tmp_path}")

    assert not outcomes["FAIL"]
    assert status == 0
    assert outcomes["SKIP"] == EXPECTED_SKIPS
    assert outcomes["PASS"] >= set(names) - EXPECTED_SKIPS
    # A pipeline passes unchecked if the broker refuses a commit for its member epoch alone.
    assert "skipping validation" not in output
