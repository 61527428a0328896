"""What a planted bug is."""

from typing import NamedTuple


class Bug(NamedTuple):
    """The text `right`, which `file` under src/ has exactly once, becomes `wrong`."""

    name: str
    file: str
    right: str
    wrong: str
