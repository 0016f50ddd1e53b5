"""Follows one task through its events, and says what each adds to which numbers.

It reads envelopes, so an erasure changes no number but the one that is about erasure.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from remit.features.reports.measures import TOTAL
from remit.kernel.field import budgets
from remit.kernel.field.items import Kind, Resolution
from remit.kernel.field.plan import Age, Obligation, Shown
from remit.kernel.gate.manifest import Risk
from remit.kernel.gate.verdicts import Decision, Rule, Verdict
from remit.kernel.labels import Layer
from remit.kernel.ledger.events import Place, Recorded
from remit.kernel.task.events import Gain, Outcome
from remit.kernel.task.status import Reason, Status, has_ended, is_final
from remit.kernel.values import Json

NONE = "-"
"""Stands for the task, the tool or the model of an event that has none."""
Amounts = dict[str, float]
_RUNS = frozenset((decision, rule) for decision in Decision for rule in Rule if Verdict(decision, rule).runs)
_ENDS = (Status.DONE, Status.STOPPED, Status.FAILED)


class Share(NamedTuple):
    """What one event adds, and under which tool and model. An amount of zero adds nothing."""

    amounts: Amounts
    tool: str = NONE
    model: str = NONE


class Hindsight(Protocol):
    def was_resumed(self, ending: Place) -> bool: ...

    def was_undone(self, change: Place) -> bool: ...


@dataclass(slots=True)
class _Call:
    tool: str
    model: str
    risk: int
    permitted: bool = False


def rated(metric: str, counts: object) -> Amounts:
    """One case of a metric. Both of its numbers come from the same event, so a rate can never pass 100%."""
    return {metric: int(bool(counts)), metric + TOTAL: 1}


def model_of(reply: Recorded, envelope: Json) -> str:
    """An earlier version kept the model's name only in the body."""
    return str(envelope.get("model") or json.loads(reply.body or "{}").get("model") or NONE)


def model_call(envelope: Json) -> Amounts:
    usage = envelope["usage"]
    taken, given, cost = usage.get("input_tokens", 0), usage.get("output_tokens", 0), usage.get("cost")
    # With no prompt, it was Remit or a client of the gateway that proposed the calls.
    if not taken:
        return {}
    return {
        "model_calls": 1,
        "unpriced": int(cost is None),
        "cost": cost or 0.0,
        "tokens": taken + given,
        "input_tokens": taken,
        "cached_tokens": usage.get("cached_tokens", 0),
        "output_tokens": given,
        "model_seconds": envelope.get("seconds", 0.0),
    }


class Course:
    def __init__(self, hindsight: Hindsight) -> None:
        self._hindsight = hindsight
        self.model, self.is_over = NONE, False
        self.calls: dict[str, _Call] = {}
        self._limits: Json = {}
        self._spent = {"tokens": 0.0, "seconds": 0.0, "money": 0.0}
        self._is_proxy = self._is_shortened = self._has_gaps = self._has_stopped = False

    def read(self, recorded: Recorded) -> Share | None:
        reading = self.READINGS.get(recorded.kind)
        return reading(self, recorded, json.loads(recorded.envelope)) if reading else None

    def _started(self, recorded: Recorded, event: Json) -> Share:
        self._limits, self._is_proxy = event["limits"], event.get("proxy", False)
        return Share({"tasks": 1})

    def _amended(self, recorded: Recorded, event: Json) -> None:
        self._limits = event["limits"]

    def _moved(self, recorded: Recorded, event: Json) -> Share | None:
        """A task counts once, by its last ending. An erasure cancels failed tasks, and that must not hide them."""
        had_stopped, self._has_stopped = self._has_stopped, event["status"] in _ENDS
        if not self._has_stopped:
            return None
        status, reason = Status(event["status"]), Reason(event["reason"]) if "reason" in event else None
        self.is_over = has_ended(status, reason)
        if had_stopped and reason is Reason.CANCELLED:
            return None
        if not is_final(status, reason) and self._hindsight.was_resumed(recorded.place):
            return None
        amounts: Amounts = {"cancelled" if reason is Reason.CANCELLED else status.value: 1}
        # The gateway's task ends when its client leaves, which says nothing of the work.
        if self.is_over and reason is not Reason.CANCELLED and not self._is_proxy:
            drawn = any(used * 100 >= self._limits[name] * budgets.Level.RESERVE for name, used in self._spent.items())
            amounts |= rated("completion", status is Status.DONE) | rated("closure", not self._has_gaps)
            amounts |= rated("reserve", not drawn and reason is not Reason.BUDGET)
        return Share(amounts, NONE, self.model)

    def _replied(self, recorded: Recorded, event: Json) -> Share | None:
        self.model = model_of(recorded, event)
        return self._used(event, self.model)

    def _consulted(self, recorded: Recorded, event: Json) -> Share | None:
        return self._used(event, event.get("model", NONE))

    def _used(self, event: Json, model: str) -> Share:
        amounts = model_call(event)
        names = {"tokens": "tokens", "seconds": "model_seconds", "money": "cost"}
        self._spend({dimension: amounts.get(name, 0) for dimension, name in names.items()})
        return Share(amounts, NONE, model)

    def _spend(self, amounts: Amounts) -> None:
        for name in self._spent:
            self._spent[name] += amounts.get(name, 0)

    def _compiled(self, recorded: Recorded, event: Json) -> Share | None:
        if (plan := event.get("plan")) is None:
            return None
        shown = (Shown(*each) for each in (*plan.get("recap", ()), *plan.get("cuts", ())))
        is_mixed = any(
            each.age in (Age.CHANGED, Age.SUPERSEDED) and each.resolution != Resolution.HANDLE for each in shown
        )
        amounts = rated("versions", not is_mixed)
        amounts |= rated("causes", all(gap[0] != Obligation.CAUSE for gap in plan.get("gaps", ())))
        self._is_shortened = "after" in plan
        if self._is_shortened:
            amounts |= rated("questions_kept", {Kind.QUESTION, Kind.CONFLICT}.isdisjoint(plan.get("counted", ())))
        return Share(amounts)

    def _decided(self, recorded: Recorded, event: Json) -> Share:
        decision, rule = event.get("decision", Decision.APPROVED), event.get("rule", Rule.CLASS)
        is_rejected, amounts = decision == Decision.REJECTED, Amounts()
        if (call := self.calls.get(event["request"])) is None:
            call = self.calls[event["request"]] = _Call(event.get("tool", NONE), self.model, Risk.R0)
            amounts = {"calls": 1} | rated("valid_calls", not is_rejected)
            if self._is_shortened:
                amounts |= rated("continuity", call.tool != "reveal")
        call.risk = event.get("risk", Risk.R0)
        call.permitted |= (decision, rule) in _RUNS
        if is_rejected:
            amounts["malformed" if rule == Rule.REQUEST else "refused"] = 1
            amounts["forbidden"] = int(rule in (Rule.HARD_LINE, Rule.POLICY))
        return Share(amounts, call.tool, call.model)

    def _awaited(self, recorded: Recorded, event: Json) -> Share | None:
        call = self.calls.get(event["request"])
        return Share({"questions": 1}, call.tool, call.model) if call and "children" not in event else None

    def _observed(self, recorded: Recorded, event: Json) -> Share:
        call = self.calls.pop(event["request"], None) or _Call(event.get("tool", NONE), self.model, Risk.R0)
        outcome, gain = event.get("outcome", Outcome.DONE), event.get("gain", Gain.NEW)
        amounts = rated("loops", gain == Gain.NONE) | {"not_run": int(outcome == Outcome.SHADOWED)}
        if outcome not in (Outcome.DONE, Outcome.FAILED):
            return Share(amounts, call.tool, call.model)
        cost, seconds, below = event.get("cost", 0.0), event.get("seconds", 0.0), event.get("spent_below")
        self._spend({"money": cost, "seconds": seconds})
        amounts |= {
            "ran": 1,
            "effects": int(outcome == Outcome.DONE and call.risk >= Risk.R2),
            "calls_failed": int(outcome == Outcome.FAILED),
            "echoes": int(event.get("label", {}).get("layer") == Layer.INFERRED),
            "cost": cost,
            "tool_seconds": seconds,
        }
        amounts |= rated("violations", not call.permitted) | rated("gain", gain == Gain.NEW)
        amounts |= rated("traceable", recorded.body is not None and event.get("parents"))
        # What a child spent and wrote is counted in the child, though it comes out of this task's budget.
        if below:
            self._spend(below)
        elif "authored" in event:
            amounts |= rated("rollbacks", self._hindsight.was_undone(recorded.place))
        return Share(amounts, call.tool, call.model)

    def _noted(self, recorded: Recorded, event: Json) -> Share | None:
        return Share(rated("sourced", "cites" in event), NONE, self.model) if event["note"] == Kind.FINDING else None

    def _noticed(self, recorded: Recorded, event: Json) -> Share | None:
        return Share({"drift_warnings": 1}, NONE, self.model) if event["topic"] == "drift" else None

    def _checked(self, recorded: Recorded, event: Json) -> Share:
        self._has_gaps = "open" in event or "failed" in event
        self._spend({"seconds": event.get("seconds", 0.0)})
        names = {"verified": "verified", "checks_failed": "failed", "claimed": "claimed", "gaps": "open"}
        return Share({measure: event.get(name, 0) for measure, name in names.items()}, NONE, self.model)

    READINGS: ClassVar[dict[str, Callable[["Course", Recorded, Json], Share | None]]] = {
        "task.started": _started,
        "task.amended": _amended,
        "task.moved": _moved,
        "task.replied": _replied,
        "task.consulted": _consulted,
        "task.compiled": _compiled,
        "task.decided": _decided,
        "task.awaited": _awaited,
        "task.observed": _observed,
        "task.noted": _noted,
        "task.noticed": _noticed,
        "task.checked": _checked,
    }
