"""`neuroloom mark`: marks models against an exercise, as CSV."""

import argparse
import sys
from pathlib import Path

from neuroloom.cli.output import print_notes
from neuroloom.engine.exercises.marking import describe_marks, mark, marks_csv


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("exercise", type=Path, metavar="EXERCISE", help="your own copy of the exercise")
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a model, or a folder of them")


def run(arguments: argparse.Namespace) -> None:
    marks = list(mark(arguments.exercise, arguments.paths))
    sys.stdout.write(marks_csv(marks))
    print_notes([describe_marks(marks)])
