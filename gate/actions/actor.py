"""The person who runs a command and their reason, for the change log."""

import getpass
from dataclasses import dataclass, field

from registry.errors import InputError


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


@dataclass(frozen=True)
class Actor:
    """On a page, the person has `seen` some number of decisions on a hold, and `previewed` an approval."""

    reason: str | None = None
    by: str = field(default_factory=_login)
    seen: int | None = None
    previewed: str | None = None

    def __post_init__(self) -> None:
        if self.reason is not None and not self.reason.strip():
            raise InputError("The reason is empty. Say why, for whoever reads the change log later.")
        if not self.by.strip():
            raise InputError("The name is empty. Give yours, for whoever reads the change log later.")
        if any("\ud800" <= letter <= "\udfff" for letter in f"{self.by}{self.reason}"):
            raise InputError("The reason or the name is not valid text. Check the terminal's encoding.")

    @property
    def details(self) -> dict[str, str | None]:
        return {"by": self.by, "reason": self.reason}
