"""Takes raised notices through the gate, and gathers the digest. The limit is counted in the same transaction."""

from datetime import datetime

from remit.adapters.durations import parse_duration
from remit.adapters.notices import RAISED, VIEW, Message, Priority, Raised, notice_id, raise_notice, stream
from remit.adapters.watching.snapshot import is_restricted
from remit.features.attention import gate
from remit.features.attention.events import ALL_TOPICS, RATINGS, SPOKEN, Carried, Ground, Route, Routed, Stage
from remit.features.attention.settings import Settings
from remit.kernel.field.digest import one_line
from remit.kernel.labels import UNTRUSTED
from remit.kernel.ledger.events import Row
from remit.kernel.ledger.store import Reader, Store, Transaction

DIGEST = "digest"
_MOST_IN_A_DIGEST = 20
_PUT_OFF = (Ground.QUIET.name, Ground.LIMIT.name, Ground.COOLING.name)


def route(store: Store, settings: Settings) -> None:
    if not (store.rows(VIEW, status=RAISED, limit=1) or _digest_owed(store, store, settings)):
        return
    with store.transaction() as ledger:
        for row in sorted(ledger.rows(VIEW, status=RAISED), key=lambda each: -each.data["worth"]):
            way, ground = gate.decide(_moment(ledger, settings, row, store.now()))
            ledger.append(stream(row.key), None, [Routed(route=way, ground=ground.name)])
        if owed := _digest_owed(store, ledger, settings):
            _gather(store, ledger, *owed)


def threshold_for(reader: Reader, topic: str) -> float:
    own, shared = (row.data["net"] if (row := reader.row(RATINGS, key)) else 0 for key in (topic, ALL_TOPICS))
    return gate.threshold(own, shared)


def _moment(reader: Reader, settings: Settings, row: Row, now: float) -> gate.Moment:
    return gate.Moment(
        priority=Priority(row.data["priority"]),
        worth=row.data["worth"],
        threshold=threshold_for(reader, row.group),
        is_repeat=_spoken_since(reader, f"gist {row.group} {row.data['gist']}", now - gate.REPEAT_SECONDS),
        is_cooling=_spoken_since(reader, f"topic {row.group}", now - parse_duration(settings.cool_down)),
        is_quiet=settings.is_quiet(datetime.fromtimestamp(now).time()),
        interruptions_left=_left(reader, settings, now),
        is_alike=_is_alike(reader, row, now),
    )


def _is_alike(reader: Reader, row: Row, now: float) -> bool:
    """Only the subject's last wording counts, so a problem that comes back after an all-clear is news again."""
    last, wording = reader.row(SPOKEN, f"wording {row.group}"), row.data.get("wording")
    return bool(last and wording and last.data["wording"] == wording and last.data["at"] > now - gate.REPEAT_SECONDS)


def _spoken_since(reader: Reader, key: str, since: float) -> bool:
    row = reader.row(SPOKEN, key)
    return row is not None and row.data["at"] > since


def _left(reader: Reader, settings: Settings, now: float) -> int:
    latest = reader.rows(SPOKEN, group="interruption", newest_first=True, limit=settings.interruptions)
    return settings.interruptions - sum(row.data["at"] > now - gate.DAY for row in latest)


def _digest_owed(store: Store, reader: Reader, settings: Settings) -> tuple[str, Ground] | None:
    """At the owner's time; or, with none set, as an interruption, once one is free for something that was put off."""
    now = store.now()
    today = datetime.fromtimestamp(now)
    if not (oldest := reader.rows(VIEW, status=Route.DIGEST, limit=1)):
        return None
    if settings.digest:
        slot = datetime.combine(today.date(), settings.digest[0])
        is_due = oldest[0].data["at"] <= slot.timestamp() <= now
        is_owed = is_due and reader.row(VIEW, notice_id(store, DIGEST, str(slot))) is None
        return (str(slot), Ground.ASKED) if is_owed else None
    cooled = now - parse_duration(settings.cool_down)
    if settings.is_quiet(today.time()) or _left(reader, settings, now) <= 0:
        return None
    put_off = (row for row in reader.rows(VIEW, status=Route.DIGEST) if row.data["ground"] in _PUT_OFF)
    is_owed = any(not _spoken_since(reader, f"topic {row.group}", cooled) for row in put_off)
    return (oldest[0].key, Ground.WORTH) if is_owed else None


def _gather(store: Store, ledger: Transaction, problem: str, ground: Ground) -> None:
    rows = sorted(ledger.rows(VIEW, status=Route.DIGEST), key=lambda row: (-row.data["worth"], -row.position))
    shown = ledger.at([row.position for row in rows[:_MOST_IN_A_DIGEST]])
    lines = [
        f"- {'It may hold secret data.' if is_restricted(raised.label) else one_line(raised.body.text, 300)}"
        f" ({one_line(raised.body.why, 100)} {each.place.owner})"
        for each in shown
        if isinstance(raised := each.event, Raised) and raised.body
    ]
    more = [f"And {len(rows) - len(lines):,} more: remit notices"] if len(rows) > len(lines) else []
    message = Message(text="\n".join([*lines, *more]), why=f"The digest of {len(rows):,} notice(s) that could wait.")
    label = UNTRUSTED.model_copy(update={"sources": tuple(each.place.id for each in shown)})
    digest = raise_notice(store, ledger, DIGEST, problem, message, label=label)
    ledger.append(stream(digest), None, [Routed(route=Route.NOW, ground=ground.name)])
    for row in rows:
        ledger.append(stream(row.key), None, [Carried(parents=(f"{digest}.1",), stage=Stage.DIGESTED)])
