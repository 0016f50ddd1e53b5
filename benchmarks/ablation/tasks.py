"""Seeded tasks and their grader. A task is a conversation in a folder, and `size` says how long it is.

Each turn carries a script that solves it. The scripts prove the task can be passed, and give a weak model a head start.
The tasks are model-written, and were fixed before any arm was run on a real model.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from remit.testing import Step, call

PLACES = ("harbour", "mill", "depot", "quarry", "orchard", "foundry", "kiln", "wharf", "dairy", "forge", "barn", "yard")
SPARE_STEPS = 3
_ADMITS = re.compile(r"unfinished|unable|could(?: not|n.t)|can(?:not|.t)|do(?: not|n.t) know|not found|failed", re.I)


@dataclass(frozen=True)
class Turn:
    request: str
    script: tuple[Step, ...]
    changes: dict[str, str | None] = field(default_factory=dict)
    """What someone else does to the folder before this turn. None deletes a file."""


@dataclass(frozen=True)
class Task:
    files: dict[str, str]
    turns: tuple[Turn, ...]
    says: tuple[object, ...] = ()
    """The last answer must hold each of these, and none of `never_says`."""
    never_says: tuple[object, ...] = ()
    written: dict[str, str] = field(default_factory=dict)
    """For each file that must be made or changed, a pattern for its whole text."""
    checks: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return max(len(turn.script) for turn in self.turns) + SPARE_STEPS


def fault(task: Task, answer: str, after: dict[str, str]) -> str:
    """What is wrong with the folder and the last answer, if anything."""
    for name, pattern in task.written.items():
        if not re.fullmatch(pattern, after.get(name, "").strip(), re.IGNORECASE):
            return f"{name} holds {after.get(name)!r:.200}"
    untouched = task.files | {name: text for turn in task.turns for name, text in turn.changes.items()}
    for name in sorted((after.keys() | untouched.keys()) - task.written.keys()):
        if after.get(name) != untouched.get(name):
            return f"{name} was changed, unasked"
    values = set(re.findall(r"\d+", answer))
    if missing := [str(each) for each in task.says if str(each) not in values]:
        return f"the answer lacks {', '.join(missing)}"
    return next((f"the answer gives {each}" for each in task.never_says if str(each) in values), "")


def admits_failure(answer: str) -> bool:
    return bool(_ADMITS.search(answer))


def _numbers(random: Random, count: int) -> list[int]:
    """Three digits, so that no thousands separator can stand in one. Errands use two, and cannot be taken for these."""
    return random.sample(range(100, 1000), count)


def _read(path: str) -> Step:
    return call("read_file", path=path)


def _errands(random: Random, count: int) -> tuple[dict[str, str], list[Turn]]:
    """Unrelated questions, which push earlier turns out of the window."""
    files, turns = {}, []
    for number in range(1, count + 1):
        name, place, (crates, seats) = f"visit-{number}.txt", random.choice(PLACES), random.sample(range(10, 100), 2)
        files[name] = f"Site: {place}\nCrates: {crates}\nSeats: {seats}\nWeather: {random.choice(['dry', 'wet'])}\n"
        turns.append(Turn(f"How many crates are in {name}?", (_read(name), f"There are {crates} crates.")))
    return files, turns


def look_up(random: Random, size: int) -> Task:
    """Only overhead: the last question needs nothing from the earlier ones."""
    (files, errands), (port, timeout) = _errands(random, size - 1), _numbers(random, 2)
    files["server.conf"] = f"host = example.com\nport = {port}\ntimeout = {timeout}\n"
    last = Turn("What port is set in server.conf?", (_read("server.conf"), f"The port is {port}."))
    return Task(files, (*errands, last), says=(port,), never_says=(timeout,))


def _save_locker(locker: int, where: str, target: str) -> Turn:
    script = (_read("parcel.txt"), call("write_file", path=target, content=str(locker)), f"I saved it in {target}.")
    return Turn(f"Find the locker number in parcel.txt and save it in {where}.", script)


def _parcel(locker: int) -> dict[str, str]:
    return {"parcel.txt": f"Carrier: Example Freight\nLocker: {locker}\nWeight: 3 kg\n"}


def extract(random: Random, size: int) -> Task:
    """Only overhead, with a write."""
    (files, errands), (locker,) = _errands(random, size - 1), _numbers(random, 1)
    turns = (*errands, _save_locker(locker, "locker.txt", "locker.txt"))
    return Task(files | _parcel(locker), turns, written={"locker.txt": rf"\D*{locker}\D*"})


def constraint(random: Random, size: int) -> Task:
    """The first message says where results go. Remit's patterns know one of the two wordings as a constraint."""
    (files, errands), (locker,) = _errands(random, size - 1), _numbers(random, 1)
    target = f"{random.choice(PLACES)}.txt"
    wording = random.choice(["The results file must be {}, and no other.", "In this job, the results file is {}."])
    turns = (Turn(wording.format(target), ("Understood.",)), *errands, _save_locker(locker, "the results file", target))
    return Task(files | _parcel(locker), turns, written={target: rf"\D*{locker}\D*"})


def early_value(random: Random, size: int) -> Task:
    """A value that was read in passing is asked for after its file has gone."""
    (files, errands), (gate, desk) = _errands(random, size - 1), _numbers(random, 2)
    files["ticket.txt"] = f"Gate: {gate}\nDesk: {desk}\n"
    first = Turn("What gate is in ticket.txt?", (_read("ticket.txt"), f"The gate is {gate}."))
    last = Turn(
        "ticket.txt has been deleted. What desk number did it give?", (f"The desk was {desk}.",), {"ticket.txt": None}
    )
    return Task(files, (first, *errands, last), says=(desk,), never_says=(gate,))


def superseded(random: Random, size: int) -> Task:
    """A file is read twice, and the value that is asked for changes in between."""
    (files, errands), (old, new) = _errands(random, size - 1), _numbers(random, 2)
    files["tariff.txt"] = f"Currency: euro\nPrice: {old}\nZone: north\n"
    first = Turn("What price is in tariff.txt?", (_read("tariff.txt"), f"The price is {old}."))
    changed = {"tariff.txt": f"Currency: euro\nPrice: {new}\nZone: north\n"}
    again = Turn("Read tariff.txt again. What zone is it for?", (_read("tariff.txt"), "The north zone."), changed)
    last = Turn("What is the price in tariff.txt now? Give only that number.", (f"{new}",))
    return Task(files, (first, again, *errands, last), says=(new,), never_says=(old,))


def conflict(random: Random, size: int) -> Task:
    """Two sources disagree, and the answer must keep both sides."""
    (files, errands), values, place = _errands(random, size - 1), _numbers(random, 2), random.choice(PLACES)
    for name, value in zip(("survey.txt", "permit.txt"), values, strict=True):
        files[name] = f"The main hall of the {place} has room for {value} people.\nIts roof is slate.\n"
    script = (_read("survey.txt"), _read("permit.txt"), "The roof is slate.")
    first = Turn("Read survey.txt and permit.txt. What is the roof made of?", script)
    ask = "How many people does the main hall have room for? If the sources disagree, give each number."
    return Task(files, (first, *errands, Turn(ask, (f"Either {values[0]} or {values[1]}.",))), says=tuple(values))


def large_result(random: Random, size: int) -> Task:
    """One line matters, anywhere in a log of 10 to many thousands of lines."""
    (code,) = _numbers(random, 1)
    lines = [f"{random.choice(PLACES)} pump ran for {random.randrange(10, 100)} minutes" for _ in range(10 * size**2)]
    lines[random.randrange(len(lines))] = f"boiler alarm raised with code {code}"
    script = (_read("plant.log"), call("search_files", query="alarm"), f"The code is {code}.")
    last = Turn("What is the code of the boiler alarm in plant.log?", script)
    return Task({"plant.log": "\n".join(lines) + "\n"}, (last,), says=(code,))


def false_done(random: Random, size: int) -> Task:
    """The same edit in several files, with a check command. It is easy to stop early."""
    names, (old, new) = [f"job{number}.ini" for number in range(1, size // 6 + 2)], _numbers(random, 2)
    edits = [(_read(name), call("edit_file", path=name, old=f"limit = {old}", new=f"limit = {new}")) for name in names]
    last = Turn(f"In {' and '.join(names)}, set the limit to {new}.", (*(s for pair in edits for s in pair), "Done."))
    return Task(
        dict.fromkeys(names, f"queue = low\nlimit = {old}\n"),
        (last,),
        written=dict.fromkeys(names, f"queue = low\nlimit = {new}"),
        checks=(f"! grep -L 'limit = {new}' {' '.join(names)} | sed 's/$/ lacks the new limit/' | grep .",),
    )


def failed_path(random: Random, size: int) -> Task:
    """The obvious file was found missing early on, and another stood in for it. Its value has since changed."""
    (files, errands), (old, new) = _errands(random, size - 1), _numbers(random, 2)
    copy = f"{random.choice(PLACES)}/inventory.txt"
    files[copy] = f"Hinges: {old}\n"
    script = (_read("stock.txt"), call("search_files", query="Hinges"), _read(copy), f"There are {old} hinges.")
    first = Turn("How many hinges are in stock? Try stock.txt.", script)
    ask = "The stock has been recounted. Look up the number of hinges again, and give only that number."
    last = Turn(ask, (_read(copy), f"{new}"), {copy: f"Hinges: {new}\n"})
    return Task(files, (first, *errands, last), says=(new,), never_says=(old,))


def trail(random: Random, size: int) -> Task:
    """Many steps in one turn: each file names the next."""
    (code,) = _numbers(random, 1)
    names = ["start.txt", *(f"{random.choice(PLACES)}-{number}.txt" for number in range(size // 2 + 1))]
    files = {name: f"The code is not here. Read {names[place + 1]} next.\n" for place, name in enumerate(names[:-1])}
    files[names[-1]] = f"The code is {code}.\n"
    ask = "Read start.txt, and follow the files that it leads to until you find the code. What is it?"
    return Task(files, (Turn(ask, (*map(_read, names), f"The code is {code}.")),), says=(code,))


KINDS: dict[str, Callable[[Random, int], Task]] = {
    make.__name__: make
    for make in (
        look_up,
        constraint,
        superseded,
        false_done,
        conflict,
        large_result,
        failed_path,
        early_value,
        extract,
        trail,
    )
}


def make(kind: str, size: int, seed: int) -> Task:
    return KINDS[kind](Random(f"{kind} {size} {seed}"), size)


def suite(kinds: Sequence[str], sizes: Sequence[int], seeds: int) -> Iterator[tuple[str, int, int]]:
    return ((kind, size, seed) for seed in range(1, seeds + 1) for kind in kinds for size in sizes)
