"""The compatibility settings of a subject: who must be able to read whose data."""

from enum import StrEnum


class Level(StrEnum):
    """A compatibility level. Backward: the new schema reads old data. Forward: the reverse. Full: both."""

    NONE = "NONE"
    BACKWARD = "BACKWARD"
    BACKWARD_TRANSITIVE = "BACKWARD_TRANSITIVE"
    FORWARD = "FORWARD"
    FORWARD_TRANSITIVE = "FORWARD_TRANSITIVE"
    FULL = "FULL"
    FULL_TRANSITIVE = "FULL_TRANSITIVE"

    @property
    def backward(self) -> bool:
        return self.startswith(("BACKWARD", "FULL"))

    @property
    def forward(self) -> bool:
        return self.startswith(("FORWARD", "FULL"))

    @property
    def transitive(self) -> bool:
        """Return whether every live version is checked, and not only the latest."""
        return self.endswith("TRANSITIVE")


class JsonPolicy(StrEnum):
    """How JSON Schema objects are compared.

    LENIENT lets an object close, lose properties when closed, and gain optional ones when open.
    """

    STRICT = "STRICT"
    LENIENT = "LENIENT"
