"""Prints the times, how they grew, and the worst gaps."""

from dataclasses import dataclass

from .shapes import Site
from .stopwatch import Timing, Work

# A smaller excess is within the noise of one measurement.
NOTICEABLE_SECONDS = 0.05
NOTICEABLE_FACTOR = 1.5
SHOWN = 15

Measured = tuple[Site, dict[str, Timing]]


@dataclass(frozen=True)
class Line:
    shape: str
    name: str
    small: Timing
    large: Timing
    work_growth: float

    @property
    def excess(self) -> float:
        """The seconds by which the large site's time is over the small one's, scaled by the work."""
        pairs = [(self.small.first, self.large.first), (self.small.repeated, self.large.repeated)]
        # A gap in only one of the first and the repeated answer is more likely a busy moment.
        return min(large - NOTICEABLE_FACTOR * self.work_growth * small for small, large in pairs if small and large)

    def __str__(self) -> str:
        small, large = self.small, self.large
        times = (small.first, small.repeated, small.cpu, large.first, large.repeated, large.cpu)
        columns = "".join(" " * 9 if seconds is None else f"{1000 * seconds:9.1f}" for seconds in times)
        growth = (large.repeated or large.first) / (small.repeated or small.first)
        return f"{columns}{large.peak_mib:6.0f}{growth:7.1f}{self.work_growth:6.0f}  {self.name}"


HEADING = (
    f"{'smallest site, ms':>27}{'this site, ms':>27}{'peak':>6}{'growth of':>13}\n"
    + f"{'first':>9}{'repeated':>9}{'CPU':>9}" * 2
    + f"{'MiB':>6}{'time':>7}{'work':>6}"
)


def compare(shape: str, smallest: Measured, measured: Measured) -> list[Line]:
    (small_site, small), (site, timings) = smallest, measured
    growth = {Work.FIXED: 1, Work.DAYS: site.days / small_site.days, Work.ROWS: site.rows / small_site.rows}
    return [
        Line(shape, name, small[name], timing, growth[timing.work])
        if name in small
        else Line(shape, name, timing, timing, 1)
        for name, timing in timings.items()
    ]


def print_table(title: str, lines: list[Line], names_shapes: bool = False) -> None:
    print(f"\n{title}\n{HEADING}" if lines else f"\n{title}: none")
    for line in lines:
        print(f"{line} [{line.shape}]" if names_shapes else line, flush=True)


def print_worst(lines: list[Line]) -> None:
    by_time = sorted(lines, key=lambda line: -line.large.first)
    gaps = sorted((line for line in lines if line.excess > NOTICEABLE_SECONDS), key=lambda line: -line.excess)
    tables = {
        "The slowest changes": [line for line in by_time if not line.large.is_read],
        "The slowest reads": [line for line in by_time if line.large.is_read],
        f"The worst gaps, where time grew over {NOTICEABLE_FACTOR} times as fast as work": gaps,
    }
    for title, worst in tables.items():
        print_table(title, worst[:SHOWN], names_shapes=True)
