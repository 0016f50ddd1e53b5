"""Says what an undo put back, and what it could not."""

from remit.app.undo import UndoResult
from remit.doors.cli import output


def report_undo(result: UndoResult, as_json: bool = False) -> None:
    lines = [
        *(f"restored    {path}" for path in result.restored),
        *(f"not kept    {path}" for path in result.left),
        *(f"taken back  {each.summary}" for each in result.taken_back),
        *(f"cannot undo {each.summary} ({each.note})" for each in result.not_undone),
    ]
    if lines or as_json or not result.conflicts:
        output.show(
            as_json, result, "\n".join(output.visible(line, keep="") for line in lines) or "There is nothing to undo."
        )
    if result.conflicts:
        edited = output.visible(", ".join(result.conflicts), keep="")
        output.aside(
            f"remit: Nothing was undone, since later edits would be lost: {edited}. "
            "Put them back as the task left them, or undo the later task first.",
            "red",
        )
