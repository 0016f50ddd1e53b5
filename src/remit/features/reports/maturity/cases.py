"""What the readers of the ledger hand to the count, and how they read an envelope."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from remit.kernel.labels import Trust
from remit.kernel.ledger.events import Place
from remit.kernel.values import Json


@dataclass(slots=True)
class Case:
    measure: str
    good: bool | None
    """None while the owner has yet to judge it."""
    task: str = ""
    """Whose work it is, which says what model it counts for."""
    key: str = ""
    """A later case with the same key takes its place, and counts for the model that the first one did."""


Reading = Callable[[Place, Json], Iterable[Case] | None]
"""Takes an event's envelope, in which a field that has its default is left out."""


def is_the_owners(envelope: Json) -> bool:
    return bool(envelope.get("label", {}).get("trust") == Trust.OWNER)
