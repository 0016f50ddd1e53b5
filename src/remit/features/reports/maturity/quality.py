"""How well the work went: how tasks ended, and what the owner made of them, their notices and their memories.

A case is opened where the work is done, so that judging an old model's work later lends nothing to a new one.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from remit.features.reports.maturity.cases import Case, Reading, is_the_owners
from remit.kernel.gate.manifest import Risk
from remit.kernel.gate.verdicts import Decision, Rule
from remit.kernel.ledger.events import Place
from remit.kernel.task.status import Reason, Status, has_ended
from remit.kernel.values import Json

SHADOW_OF = "shadow of "
"""Starts the measure that holds one tool's or one duty's cases."""
_BY_RISK = {Risk.R2: "shadow-workspace", Risk.R3: "shadow-outside", Risk.R4: "shadow-irreversible"}
_NOT_ENDED = (Status.QUEUED, Status.RUNNING, Status.WAITING)
_QUICK = {"chat-median": 1.5, "chat-tail": 2.5}


@dataclass(slots=True)
class _Task:
    at: float
    is_real: bool
    is_plain_chat: bool
    duty: str = ""
    """Its duty's id, if it is in shadow."""
    has_model: bool = False
    """Where no model of Remit's took a step, as in the gateway, its ending says nothing of one."""
    overran: bool = False


class Quality:
    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}
        self._shadowed: dict[str, list[str]] = {}
        self._notices: set[str] = set()
        self._proposed: set[str] = set()
        self._decisions: set[str] = set()
        self._interruptions: Counter[date] = Counter()

    def readings(self) -> dict[str, Reading]:
        return {
            "task.started": self._started,
            "task.replied": self._replied,
            "task.decided": self._decided,
            "task.moved": self._moved,
            "journal.undid": self._undone,
            "account.taken_back": self._undone,
            "expert.reported": self._reported,
            "meeting.closed": self._closed,
            "memory.kept": self._kept,
            "memory.reviewed": self._reviewed,
            "wish.noted": self._wished,
            "notice.raised": self._raised,
            "notice.routed": self._routed,
            "notice.rated": self._rated,
            "duty.receipt": self._receipt,
            "shadow.marked": self._marked,
        }

    def _started(self, place: Place, event: Json) -> None:
        parent = self._tasks.get(event.get("parent", ""))
        task = _Task(place.at, not event.get("shadow"), "thread" in event and parent is None)
        if not task.is_real:
            task.duty = parent.duty if parent else _first_cause(event)
        self._tasks[place.owner] = task

    def _replied(self, place: Place, event: Json) -> None:
        if event.get("model") and (task := self._tasks.get(place.owner)):
            task.has_model = True

    def _decided(self, place: Place, event: Json) -> Iterator[Case]:
        if (task := self._tasks.get(place.owner)) is None:
            return
        task.is_plain_chat = False
        if "would" not in event:
            return
        risk = event.get("risk", 0)
        is_unasked = risk >= Risk.R3 and Decision(event["would"]).lets_run and event["would_rule"] != Rule.APPROVAL
        measures = [SHADOW_OF + (task.duty or event["tool"]), _BY_RISK.get(risk), is_unasked and "shadow-unasked"]
        yield from self._open_case(place, place.owner, [each for each in measures if each])

    def _receipt(self, place: Place, event: Json) -> Iterator[Case]:
        if event.get("outcome") == "in shadow":
            yield from self._open_case(place, event["task"], [SHADOW_OF + place.owner])

    def _open_case(self, place: Place, task: str, measures: list[str]) -> Iterator[Case]:
        self._shadowed[place.id] = measures
        return (Case(each, None, task, place.id) for each in measures)

    def _marked(self, place: Place, event: Json) -> Iterator[Case]:
        case = event["parents"][0]
        return (Case(each, event["right"], key=case) for each in self._shadowed.get(case, ()) if is_the_owners(event))

    def _moved(self, place: Place, event: Json) -> Iterator[Case]:
        if event["status"] in _NOT_ENDED or (task := self._tasks.get(key := place.owner)) is None:
            return
        status, reason = Status(event["status"]), Reason(event.get("reason") or Reason.ERROR)
        if not (task.is_real and task.has_model and has_ended(status, reason)) or reason is Reason.CANCELLED:
            return
        yield Case("tasks-stand", status is Status.DONE, key, key)
        # Raising the budget and resuming does not make the first one kept.
        task.overran |= reason is Reason.BUDGET
        yield Case("within-budget", not task.overran, key, key)
        if task.is_plain_chat and status is Status.DONE:
            yield from (Case(measure, place.at - task.at < seconds, key) for measure, seconds in _QUICK.items())

    def _undone(self, place: Place, event: Json) -> Iterator[Case]:
        if (task := self._tasks.get(place.owner)) and task.has_model:
            yield Case("tasks-stand", False, place.owner, place.owner)

    def _reported(self, place: Place, event: Json) -> Iterator[Case]:
        if (task := self._tasks.get(event["task"])) and task.is_real:
            yield Case("jobs-verified", event["standing"] == "done" and "verified" in event, event["task"])

    def _closed(self, place: Place, event: Json) -> Iterator[Case]:
        if not event["decided"]:
            return
        self._decisions.add(place.owner)
        yield Case("decisions-stand", True, key=place.owner)
        if (earlier := event.get("supersedes", "")) in self._decisions:
            yield Case("decisions-stand", False, key=earlier)

    def _kept(self, place: Place, event: Json) -> Iterator[Case]:
        if event.get("accepted"):
            yield Case("memories-accepted", is_the_owners(event))
        elif (task := _first_cause(event)) in self._tasks and event["memory"] not in self._proposed:
            self._proposed.add(event["memory"])
            yield Case("memories-right", None, task, event["memory"])

    def _reviewed(self, place: Place, event: Json) -> Iterator[Case]:
        for memory in event["memories"]:
            if event["accepted"]:
                yield Case("memories-accepted", is_the_owners(event))
            if memory in self._proposed:
                yield Case("memories-right", event["accepted"], key=memory)

    def _wished(self, place: Place, event: Json) -> Iterator[Case]:
        if event["status"] == "active":
            yield Case("wishes-sourced", is_the_owners(event) or "parents" in event, key=place.owner)

    def _raised(self, place: Place, event: Json) -> Iterator[Case]:
        if event.get("priority") not in ("asked", "urgent"):
            self._notices.add(place.owner)
            yield Case("notices-useful", None, event.get("task", ""), place.owner)

    def _routed(self, place: Place, event: Json) -> Iterator[Case]:
        if event["route"] == "now" and place.owner in self._notices:
            day = date.fromtimestamp(place.at)
            self._interruptions[day] += 1
            yield Case("notices-rare", self._interruptions[day] == 1, key=str(day))

    def _rated(self, place: Place, event: Json) -> Iterator[Case]:
        if place.owner in self._notices:
            yield Case("notices-useful", event["useful"], key=place.owner)


def _first_cause(event: Json) -> str:
    """The id of the task or the duty that led to the event."""
    return str(event.get("parents", [""])[0].partition(".")[0])
