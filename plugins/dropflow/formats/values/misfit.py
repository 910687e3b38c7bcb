"""Why a value is not of its column's type."""

from dropflow.formats.faults import Cure


class Misfit(ValueError):
    """The message follows the value in a sentence. `cure` holds settings under which it would fit."""

    def __init__(self, message: str, cure: Cure) -> None:
        super().__init__(message)
        self.cure = cure
