"""Goal T2, for conditional append: its cost against the same append without the condition."""

from collections.abc import Iterator
from functools import partial

from bench.brokers import fresh_weir
from bench.run import Figures, Medians, Options, Row
from bench.traffic import MOST_RECORDS

# Records in a request, and requests in flight.
SHAPES = {
    "one record at a time": (1, 1),
    "single records, 64 in flight": (1, 64),
    "2,400 records a request": (2400, 4),
}


def measure(options: Options, shape: tuple[int, int], *flags: str) -> Figures:
    load = ("--records-per-request", shape[0], "--in-flight", shape[1], *flags)
    with fresh_weir(options) as broker:
        stream = broker.create(1)
        stream.produce(*load, "--duration", f"{options.seconds / 5}s")
        written = stream.produce(
            *load, "--duration", f"{options.seconds}s", "--records", MOST_RECORDS
        )
    return {"µs a request": 1e6 * shape[0] / written.records_per_second}


def conditional_appends(options: Options) -> Iterator[Row]:
    for name, shape in SHAPES.items():
        work = f"Conditional append, {name}"
        sides = {
            "Weir": partial(measure, options, shape, "--conditional"),
            "plain append": partial(measure, options, shape),
        }
        medians = Medians(work, options.rounds, sides)
        yield medians.row("T2", work, "µs a request", "plain append", at_most=1.2)
