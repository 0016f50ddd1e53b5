"""What to forget, and the account that the owner gets of it: what goes, and what cannot be reached."""

from collections.abc import Collection, Mapping

from remit.adapters.erasure import erasing
from remit.adapters.erasure.tracing import Entry, Trace, Why, trace
from remit.adapters.search.terms import terms
from remit.adapters.services import Services
from remit.features.memory.events import CONSENTED, CONSENTS, Kept
from remit.features.memory.memories import find
from remit.kernel.errors import RemitError, UsageError
from remit.kernel.ledger.events import Recorded
from remit.kernel.task import tree
from remit.kernel.task.events import Replied, Said, Started
from remit.kernel.task.history import event_named
from remit.kernel.values import Json

_GLIMPSE = 100
_MOST_NAMED = 10


class AlreadyForgotten(RemitError):
    """Nothing is left of it to erase."""


def of_memory(services: Services, given: str) -> Trace:
    """A memory, or by its event's id a turn of a conversation."""
    store = services.store
    if (turn := event_named(store, given.strip())) and store.row("tasks", turn.place.owner):
        return _of_events(services, [turn])
    return _of_events(services, store.at([find(services, given).position]))


def of_text(services: Services, text: str) -> Trace:
    if not terms(text):
        raise UsageError("That text has only words that stand everywhere. Give a name, a number or a whole sentence.")
    return trace(services.store, [text])


def of_consent(services: Services, given: str) -> Trace:
    store = services.store
    row = tree.find(store, CONSENTS, given, "consent", "remit memory consent list")
    covered = [each.position for each in store.rows(CONSENTED, group=row.key)]
    return _of_events(services, store.at([row.position, *covered]))


def preview(services: Services, traced: Trace) -> Json:
    doomed = traced.doomed()
    events = services.store.at([each.position for each in doomed])
    glimpses = [" ".join(_text(each).split())[:_GLIMPSE] for each in events]
    account = _account(services, traced, doomed, erased=False)
    return account | {"events": [each | {"text": text} for each, text in zip(account["events"], glimpses, strict=True)]}


def forget(services: Services, traced: Trace) -> Json:
    """The account that it returns holds none of the text."""
    before = _account(services, traced, traced.doomed(), erased=True)
    return before | {"events": _listed(erasing.erase(services, traced))}


def _of_events(services: Services, events: Collection[Recorded]) -> Trace:
    if erasing.finish(services) and not any(each.body for each in events):
        raise AlreadyForgotten(
            "That was already forgotten. Clearing the files had been cut short, and is now complete."
        )
    if not any(each.body for each in events):
        raise AlreadyForgotten("That has already been forgotten.")
    roots = [each.place.id for each in events]
    sources = [source for each in events if isinstance(each.event, Kept) for source in each.event.label.sources]
    return trace(services.store, list(filter(None, map(_text, events))), roots, sources)


def _text(recorded: Recorded) -> str:
    event = recorded.event
    return event.body.text if isinstance(event, Kept | Said | Replied) and event.body else ""


def _name(recorded: Recorded) -> str:
    """An id that `why` takes."""
    return recorded.event.memory if isinstance(recorded.event, Kept) else recorded.place.id


def _listed(doomed: Mapping[Entry, Why]) -> list[Json]:
    return [{"id": each.id, "kind": each.kind, "why": why.value} for each, why in doomed.items()]


def _account(services: Services, traced: Trace, doomed: Mapping[Entry, Why], *, erased: bool) -> Json:
    store = services.store
    firsts = store.at([row.position for task in traced.shown_to() if (row := store.row("tasks", task))])
    setups = [event.body for each in firsts if isinstance(event := each.event, Started) and event.body]
    models = sorted({each.model for each in setups if each.model.partition(":")[0] != "local"})
    kept = (event for each in store.at([each.position for each in doomed]) if isinstance(event := each.event, Kept))
    batches = sorted({each.body.batch for each in kept if each.body and each.body.batch})
    beyond = [
        "Backups, exports and disk snapshots of the home.",
        *erasing.copies_elsewhere(services),
        *(f"What the model {each} was sent." for each in models),
        *(f"The original that was imported: {each}" for each in batches),
        *(f"{path} holds the text. Edit or delete it." for path in erasing.files_holding(services, traced)),
    ]
    if setups:
        beyond.append(f"What tasks that saw it ({len(setups)}) wrote to files, sent, or put in wholly other words.")
    if doubtful := traced.doubtful(doomed):
        named = ", ".join(map(_name, store.at([each.position for each in doubtful[:_MOST_NAMED]])))
        more = f" and {len(doubtful) - _MOST_NAMED:,} more" * (len(doubtful) > _MOST_NAMED)
        beyond.append(f"What only shares a rare word with it: {named}{more}. `remit forget --text WORD` erases those.")
    cancelled = erasing.unfinished(store, doomed)
    interrupted = [each for each in erasing.running(store, traced, doomed) if each not in cancelled]
    tasks = {"cancelled": cancelled, "interrupted": interrupted}
    return {"erased": erased, "events": _listed(doomed), **tasks, "out_of_reach": beyond}
