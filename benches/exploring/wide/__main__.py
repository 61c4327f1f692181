"""See benches/wide."""

import argparse
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from .browser import Browser
from .changes import load, time_changes
from .coverage import untimed
from .dashboard import PAGE_SCRIPT, time_dashboard
from .installation import Installation
from .reads import time_reads
from .report import Line, Measured, compare, print_table, print_worst
from .shapes import SHAPES, Site
from .stopwatch import Stopwatch

FEWEST_ROWS = 3000
OLDEST_KEPT = timedelta(7)

parser = argparse.ArgumentParser("benches/wide")
parser.add_argument("--binary", type=lambda name: Path(name).resolve(), required=True)
parser.add_argument("--work", type=Path, required=True)
parser.add_argument("--keep", type=Path)
parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
parser.add_argument("--rows", nargs="+", type=int)
parser.add_argument("--sections", nargs="+", choices=["reads", "changes"], required=True)
options = parser.parse_args()
if options.rows and min(options.rows) < FEWEST_ROWS:
    parser.error(f"ROWS must be from {FEWEST_ROWS} on")
failures: list[str] = []


def measure(shape: str, rows: int, browser: Browser, work: Path) -> Measured:
    folder = (options.keep or work) / f"wide-{shape}-{rows}"
    marker, yesterday = folder / "last-day", datetime.now(UTC).date() - timedelta(1)
    kept_day = date.fromisoformat(marker.read_text()) if marker.exists() else date.min
    is_loaded = yesterday - kept_day < OLDEST_KEPT
    site = Site(SHAPES[shape], rows, kept_day if is_loaded else yesterday)
    if not is_loaded:
        shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as running:
        watch = Stopwatch(running.enter_context(closing(Installation(options.binary, folder, work))))
        try:
            if not is_loaded:
                load(watch, site)
                if watch.failures:
                    raise SystemExit(f"{shape} could not be loaded")
                marker.write_text(str(site.last_day))
            if "reads" in options.sections:
                time_dashboard(watch, browser, site)
                time_reads(watch, site)
            if "changes" in options.sections:
                if options.keep:
                    running.close()
                    subprocess.run(["cp", "--archive", folder, work / "copy"], check=True)
                    watch.installation = running.enter_context(
                        closing(Installation(options.binary, work / "copy", work))
                    )
                time_changes(watch, site)
            if {"reads", "changes"} <= set(options.sections):
                watch.failures += [f"{name} has no timing" for name in untimed(watch)]
        finally:
            failures.extend(f"{shape}, {rows} rows: {failure}" for failure in watch.failures)
    return site, watch.timings


def main() -> None:
    largest: list[Line] = []
    with closing(Browser(options.work / "chromium", PAGE_SCRIPT)) as browser:
        for shape in options.shapes:
            measured: list[Measured] = []
            for rows in sorted(options.rows or [SHAPES[shape].rows // 10, SHAPES[shape].rows]):
                with tempfile.TemporaryDirectory(dir=options.work) as work:
                    # Under root, Postgres runs as another user.
                    Path(work).chmod(0o711)
                    measured.append(measure(shape, rows, browser, Path(work)))
            for site, timings in measured[1:] or measured:
                lines = compare(shape, measured[0], (site, timings))
                sizes = f"{site.rows:,} rows from {site.first_day} on, against {measured[0][0].rows:,} rows"
                print_table(f"{shape} ({site.shape.summary}): {sizes}", lines)
            largest += lines
    print_worst(largest)


try:
    main()
finally:
    for failure in failures:
        print(f"FAILED {failure}")
raise SystemExit(bool(failures))
