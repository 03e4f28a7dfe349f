"""Who must be able to read whose data."""

from enum import StrEnum


class Level(StrEnum):
    """Backward: the new schema reads old data. Forward: old schemas read new data. Full: both."""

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
        """Whether every live version counts, or only the latest."""
        return self.endswith("TRANSITIVE")


class JsonPolicy(StrEnum):
    """LENIENT lets an object close, lose properties when closed, and gain optional ones when open."""

    STRICT = "STRICT"
    LENIENT = "LENIENT"
