"""Dry runs: the task works on a copy of the workspace, and its result shows the diff and the effects it asked for."""

import shutil
import tempfile
from pathlib import Path

from anyio.to_thread import run_sync

from remit.adapters.services import Services
from remit.adapters.workspace import shadow
from remit.kernel.task import tree
from remit.kernel.task.events import Started
from remit.kernel.task.history import load
from remit.kernel.task.report import DryRun, TaskResult, shadowed
from remit.kernel.task.state import TaskState
from remit.kernel.task.status import has_ended


async def on_a_copy(services: Services, started: Started) -> Started:
    assert started.body is not None
    original = Path(started.body.workspace)
    copy = Path(tempfile.mkdtemp(prefix="remit-dry-run-")).resolve() / (original.name or "workspace")
    try:
        await run_sync(shadow.copy_workspace, original, copy, services.rules)
    except BaseException:
        shutil.rmtree(copy.parent, ignore_errors=True)
        raise
    setup = started.body.model_copy(update={"workspace": str(copy), "original": str(original)})
    return started.model_copy(update={"body": setup})


async def with_diff(services: Services, state: TaskState, result: TaskResult) -> TaskResult:
    """The copy is deleted once the task has ended."""
    copy = Path(state.setup.workspace)
    # A run in shadow has no copy: its workspace is the owner's own.
    if not (state.setup.original and copy.exists()):
        return result
    diff = await run_sync(shadow.diff, Path(state.setup.original), copy, services.rules)
    if has_ended(state.status, state.reason):
        shutil.rmtree(copy.parent, ignore_errors=True)
    family = [load(services.store, task, alone=True) for task in tree.family(services.store, state.id)]
    return result.model_copy(update={"dry_run": DryRun(diff=services.scrubber().scrub(diff), effects=shadowed(family))})
