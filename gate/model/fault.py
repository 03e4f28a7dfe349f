"""What `driftgate doctor` reports."""

from typing import NamedTuple


class Fault(NamedTuple):
    """Something that is wrong with a service, and what to do about it. A warning does not fail `doctor`."""

    problem: str
    fix: str
    is_warning: bool = False
