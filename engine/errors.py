"""The one error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the place and the cause."""

    def __init__(self, message: str, neurons: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.neurons = tuple(neurons)
