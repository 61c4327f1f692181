"""The commands that `benches/explore` calls."""

import sys
from pathlib import Path

from . import access_log, geoip, parquet_trial, race, yardsticks
from .client import Hitmeter
from .questions import QUESTIONS, YEAR

match sys.argv[1:]:
    case ["geoip"]:
        sys.stdout.buffer.write(geoip.database())
    case ["log", rows]:
        access_log.write(int(rows), sys.stdout.buffer)
    case ["load-yardsticks", rows, folder]:
        yardsticks.load(int(rows), Path(folder))
    case ["year"]:
        print(YEAR)
    case ["questions"]:
        for question in QUESTIONS:
            print(question.name, question.route, sep="\t")
    case ["time-alone", url]:
        print(*race.alone(Hitmeter(url)), sep="\n")
    case ["time-beside-yardsticks", url, rows, folder]:
        print(*race.beside_yardsticks(Hitmeter(url), int(rows), Path(folder)), sep="\n")
    case ["parquet", rows]:
        print(*parquet_trial.measure(int(rows)), sep="\n")
    case unknown:
        raise SystemExit(f"no such command: {unknown}")
