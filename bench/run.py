"""What all benchmarks share: their options, alternating rounds, and the rows that they report."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# Named figures from one round.
Figures = Mapping[str, float]


@dataclass(frozen=True)
class Options:
    rounds: int
    seed: int
    # The length of one measurement.
    seconds: float
    weir_only: bool
    weir_flags: Sequence[str]
    partitions: Sequence[int]
    stored_gib: float
    streams: int
    # Where servers keep their data.
    folder: Path


@dataclass(frozen=True)
class Row:
    """One comparison. `bound` applies to Weir's figure over the peer's."""

    goal: str
    work: str
    unit: str
    weir: float
    peer_name: str
    peer: float | None
    bound: float
    higher_is_better: bool
    note: str = ""

    @property
    def is_met(self) -> bool:
        assert self.peer is not None
        ratio = self.weir / self.peer
        return ratio >= self.bound if self.higher_is_better else ratio <= self.bound


class Medians:
    """Runs the sides in turn, round after round, and keeps the median of each figure."""

    def __init__(self, title: str, rounds: int, sides: Mapping[str, Callable[[], Figures]]):
        self._samples: dict[tuple[str, str], list[float]] = defaultdict(list)
        for round_number in range(1, rounds + 1):
            for side, measure in sides.items():
                figures = measure()
                shown = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
                print(f"{title}, round {round_number}, {side}: {shown}", file=sys.stderr)
                for name, value in figures.items():
                    self._samples[side, name].append(value)

    def weir(self, figure: str) -> float:
        return statistics.median(self._samples["Weir", figure])

    def of(self, side: str, figure: str) -> float | None:
        """Nothing for a side that was left out."""
        samples = self._samples.get((side, figure))
        return statistics.median(samples) if samples else None

    def row(
        self,
        goal: str,
        work: str,
        figure: str,
        peer: str,
        *,
        at_least: float = 0,
        at_most: float = 0,
    ) -> Row:
        """A figure's name is its unit, after a colon if it needs more to be told from others."""
        others = dict.fromkeys(side for side, _ in self._samples if side not in ("Weir", peer))
        note = "; ".join(
            f"{side} {rounded(value)}" for side in others if (value := self.of(side, figure))
        )
        return Row(
            goal=goal,
            work=work,
            unit=figure.rpartition(": ")[2],
            weir=self.weir(figure),
            peer_name=peer,
            peer=self.of(peer, figure),
            bound=at_least or at_most,
            higher_is_better=at_least > 0,
            note=note,
        )


def rounded(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.12g}"
