"""Names that must differ from each other."""

from collections import Counter


class UniqueNames:
    """Hands out each name once. A repeat is numbered by `pattern`, as in `x_2`."""

    def __init__(self, pattern: str = "{}_{}") -> None:
        self._pattern = pattern
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._repeats[wanted] += 1
            name = self._pattern.format(wanted, self._repeats[wanted] + 1)
        self._taken.add(name)
        return name
