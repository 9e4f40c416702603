"""Results go to standard output; notes go to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, ensure_ascii=False, allow_nan=False))
