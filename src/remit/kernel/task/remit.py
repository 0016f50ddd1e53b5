"""Derives the R3 part of a task's remit: one model call that sees only the owner's words and the tool list."""

import json
import re

from remit.kernel.field.digest import one_line
from remit.kernel.gate.manifest import Risk
from remit.kernel.gate.policy import Question
from remit.kernel.labels import Sensitivity
from remit.kernel.task import tree
from remit.kernel.task.events import RemitDerived
from remit.kernel.task.running import Running

_WORDS = 6000


async def derive_remit(task: Running) -> None:
    words = "\n\n".join(map(_both_ends, task.field.provenance.owner_words[-20:]))[-_WORDS:]
    candidates = {
        name: tool.manifest
        for name, tool in task.tools.items()
        if tool.manifest.risk is Risk.R3
        and task.ports.policy.rule(Question("derive", name, Risk.R3, tool.manifest.destroys)).outcome == "permit"
    }
    chosen: list[str] = []
    if words and candidates and serves_the_owner(task):
        listed = "\n".join(f"- {name}: {one_line(each.description, 200)}" for name, each in candidates.items())
        question = f"Tools:\n{listed}\n\nThe owner's words:\n{words}"
        chosen = _names_in(await task.consult("remit", task.ports.remit_prompt, question, Sensitivity.PRIVATE))
    task.record(RemitDerived(tools=tuple(name for name in candidates if name in chosen)))


def serves_the_owner(task: Running) -> bool:
    """A task that a feature started by itself, and all below it, have the remit that they were given and no more."""
    root = task.store.row("tasks", tree.root(task.store, task.id))
    return root is not None and root.data["origin"] == "owner"


def _both_ends(message: str) -> str:
    """What is asked stands before or after a long pasted text."""
    end = _WORDS // 3
    return message if len(message) <= 2 * end else f"{message[:end]} … {message[-end:]}"


def _names_in(answer: str) -> list[str]:
    """The one JSON list in the answer. Anything else is unreadable, and then every call asks."""
    lists = re.findall(r"\[[^\[\]]*\]", answer)
    try:
        return [name for name in json.loads(lists[0]) if isinstance(name, str)] if len(lists) == 1 else []
    except ValueError:
        return []
