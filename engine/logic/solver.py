"""Linear and mixed-integer programs, solved by HiGHS. Its answers are floats: callers check them."""

import math
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroloom.engine.arrays import Floats, Ints


class OutOfTime(Exception):
    """The deadline came before the answer."""


class Deadline:
    """A point in time, `seconds` from now."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(self._end - monotonic(), 0.0)

    def check(self) -> None:
        """Raises `OutOfTime` once the deadline has passed."""
        if not self.remaining:
            raise OutOfTime


class Solution(NamedTuple):
    values: Floats | None
    """The best point found, or None."""
    is_infeasible: bool
    """It is proven that there is no solution, as opposed to none being found within the limits."""


class LinearProgram:
    """A program that minimises the total cost of its variables. Constraints may be added between solves."""

    def __init__(self, **options: float | str) -> None:
        import highspy

        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._infeasible = highspy.HighsModelStatus.kInfeasible
        self._feasible = int(highspy.SolutionStatus.kSolutionStatusFeasible)
        for name, value in {"output_flag": False, "threads": 1, **options}.items():
            self._highs.setOptionValue(name, value)

    def add_variables(
        self,
        count: int,
        lower: ArrayLike = 0,
        upper: ArrayLike = math.inf,
        cost: ArrayLike = 0,
        *,
        integer: bool = False,
    ) -> Ints:
        """Adds variables, and returns their columns."""
        columns = np.arange(count, dtype=np.int32) + self._highs.getNumCol()
        self._highs.addVars(count, _broadcast(lower, count), _broadcast(upper, count))
        self._highs.changeColsCost(count, columns, _broadcast(cost, count))
        if integer:
            self._highs.changeColsIntegrality(count, columns, np.ones(count, np.uint8))
        return columns

    def add_constraints(
        self, *terms: tuple[ArrayLike, ArrayLike], lower: ArrayLike = -math.inf, upper: ArrayLike = math.inf
    ) -> None:
        """Adds rows `lower ≤ Σ factor·variable ≤ upper`.

        Each term is columns and factors. Both broadcast to [rows, variables].
        """
        pairs = [np.broadcast_arrays(*np.atleast_2d(columns, factors)) for columns, factors in terms]
        rows = np.broadcast_shapes(*(pair[0].shape[:1] for pair in pairs))[0]
        columns, factors = (
            np.hstack([np.broadcast_to(pair[side], (rows, pair[side].shape[1])) for pair in pairs])
            for side in (0, 1)
        )
        used = factors != 0
        sizes = used.sum(axis=1)
        self._highs.addRows(
            rows,
            _broadcast(lower, rows),
            _broadcast(upper, rows),
            int(sizes.sum()),
            (np.cumsum(sizes) - sizes).astype(np.int32),
            columns[used].astype(np.int32),
            factors[used].astype(np.float64),
        )

    def solve(self, deadline: Deadline) -> Solution:
        """Returns the best solution found by the deadline. Raises `OutOfTime` if that has already passed."""
        deadline.check()
        # HiGHS counts its limit over all solves of one program.
        self._highs.setOptionValue("time_limit", self._highs.getRunTime() + deadline.remaining)
        self._highs.run()
        if self._highs.getModelStatus() == self._infeasible:
            return Solution(None, is_infeasible=True)
        found = self._highs.getInfo().primal_solution_status == self._feasible
        return Solution(np.array(self._highs.getSolution().col_value) if found else None, is_infeasible=False)


def _broadcast(values: ArrayLike, count: int) -> NDArray[np.float64]:
    return np.array(np.broadcast_to(values, count), np.float64)
