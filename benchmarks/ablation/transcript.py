"""A prompt without a compiler: append everything, and drop the oldest steps once the window is full."""

from collections.abc import Sequence
from dataclasses import replace

from remit.kernel.field import tokens
from remit.kernel.model import Message, Prompt, ToolSpec

Entry = Sequence[Message]
"""A message, or a reply with its results. It is kept or dropped whole."""
_SHORTEST = 60


def newest(system: Message, entries: Sequence[Entry], request: int, tools: tuple[ToolSpec, ...], limit: int) -> Prompt:
    """The system message, the entry at `request` and the latest entry always stay."""
    room = limit - tokens.count_prompt(Prompt((system, *entries[request]), tools))
    kept = {request: entries[request]}
    for place in reversed(range(len(entries))):
        if place == request:
            continue
        entry = _cut(entries[place], room * 2 // 3) if tokens.count_messages(entries[place]) > room else entries[place]
        room -= tokens.count_messages(entry)
        if room < 0 and place < len(entries) - 1:
            break
        kept[place] = entry
    places = sorted(kept)
    # Some providers refuse a conversation that opens with the assistant.
    first = next(place for place in places if kept[place][0].role == "user")
    return Prompt((system, *(message for place in places if place >= first for message in kept[place])), tools)


def _cut(entry: Entry, room: int) -> Entry:
    """Long results lose their middle."""
    size, cut = max(room * 4, _SHORTEST), entry
    while tokens.count_messages(cut) > room and size >= _SHORTEST:
        cut = [replace(each, text=_ends(each.text, size)) if each.role == "tool" else each for each in entry]
        size = size * 9 // 10
    return cut


def _ends(text: str, size: int) -> str:
    if len(text) <= 2 * size:
        return text
    return f"{text[:size]}\n[{len(text) - 2 * size:,} characters left out]\n{text[-size:]}"
