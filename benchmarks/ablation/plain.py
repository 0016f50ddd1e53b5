"""The baseline: ask, run whatever is called, append the result, and stop at the first answer.

It has no gate, so it is only ever given a temporary folder. The tools still keep to that folder and to the sandbox.
"""

from dataclasses import dataclass, field

from benchmarks.ablation.transcript import Entry, newest
from remit.kernel.errors import RemitError
from remit.kernel.gate.arguments import parse_arguments, unknown_tool
from remit.kernel.model import Message, Model, Prompt, ToolCall, TooLong
from remit.kernel.tools import Call, Tool

_MOST_FOUND = 20


@dataclass
class PlainLoop:
    model: Model
    opening: Prompt
    """Remit's first prompt for the same task, which gives the system message and the tools' definitions."""
    tools: dict[str, Tool]
    workspace: str
    window: int
    steps: int
    entries: list[Entry] = field(default_factory=list)

    async def turn(self, request: str) -> tuple[str, str]:
        """How it ended, and the answer."""
        asked, window = len(self.entries), self.window
        self.entries.append([Message("user", request)])
        for _ in range(self.steps):
            prompt = newest(self.opening.messages[0], self.entries, asked, self.opening.tools, window)
            try:
                reply = await self.model.reply(prompt)
            except TooLong:
                window = window * 7 // 10
                continue
            results = [Message("tool", await self._result(each), answers=each) for each in reply.calls]
            self.entries.append([Message("assistant", reply.text, reply.calls, opaque=reply.opaque), *results])
            if not reply.calls:
                return "budget" if reply.cut_off else "goal", reply.text
        return "budget", ""

    async def _result(self, called: ToolCall) -> str:
        if called.name not in self.tools:
            return unknown_tool(called.name, self.tools)
        tool = self.tools[called.name]
        arguments = parse_arguments(called.arguments, tool.manifest)
        if isinstance(arguments, str):
            return arguments
        # Remit's own two tools work on its field. Here they work on the transcript.
        if called.name == "note":
            return "Noted."
        if called.name == "reveal":
            return self._search(arguments["query"])
        try:
            result = await tool.run(Call("plain", f"plain.{len(self.entries)}.{called.id}", arguments, self.workspace))
        except (RemitError, OSError) as error:
            return f"Error: {error}"
        return "\n".join(filter(None, [result.partial, "".join(result.text)]))

    def _search(self, query: str) -> str:
        """The lines of the whole transcript that hold the most of the query's words."""
        texts = (text for entry in self.entries for each in entry for text in _texts(each))
        lines, words = (line for text in texts for line in text.splitlines()), query.lower().split()
        scores = {line: sum(word in line.lower() for word in words) for line in lines}
        best = sorted(filter(scores.get, scores), key=lambda line: -scores[line])
        return "\n".join(best[:_MOST_FOUND]) or "Nothing matches."


def _texts(message: Message) -> list[str]:
    return [message.text, *(each.arguments for each in message.calls if each.name == "note")]
