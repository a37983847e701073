"""Measures the built-in verifier for docs/accuracy.md: `python -m tests.benchmarks.accuracy [FILE...]`.

Without a file it grades the support answers that its thresholds are tuned on. A public set is split by its sources,
so that the half that is reported shares no passage with the half that may be tuned on.
"""

import argparse
import zlib
from pathlib import Path

from agents.deadline import Deadline
from chatapp.cli.eval import SECONDS_PER_ROW, show
from tests.training.answers import as_json_lines
from verification.core import grounding
from verification.core.evaluation import grade_row, read_rows, summarise
from verification.core.grades import Grade


def half_of(row):
    return "report" if zlib.crc32("".join(source.text for source in row.case.sources).encode()) % 2 else "tune"


def ground(case):
    return grounding.ground(case, Deadline(SECONDS_PER_ROW))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--half", choices=["tune", "report"], help="grade only this half of each file")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="grade only every Nth row")
    options = parser.parse_args()
    sets = {file.name: file.read_bytes() for file in options.files} or {"tuning.jsonl": as_json_lines().encode()}
    grounding.warm_up()
    for name, data in sets.items():
        rows = [row for row in read_rows(name, data) if options.half in (None, half_of(row))][:: options.every]
        print(name)
        show(summarise([grade_row(ground, row) for row in rows], Grade.F))


if __name__ == "__main__":
    main()
