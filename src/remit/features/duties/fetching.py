"""Takes each request for a watched URL, and each redirect, through the gate as a call to `fetch_url`.

Pinning the duty is what allows the tool and names the URL. The call has the label of whoever wrote the duty.
"""

from remit.adapters.services import Services
from remit.adapters.tools.fetch import fetch_url
from remit.adapters.watching import pages
from remit.adapters.watching.snapshot import Seen
from remit.adapters.web.address import host_of, web_url
from remit.features.duties.events import FETCHES, FetchDecided
from remit.features.duties.records import Entry
from remit.kernel.errors import RemitError
from remit.kernel.gate import rules
from remit.kernel.gate.case import Case
from remit.kernel.gate.grants import is_paused
from remit.kernel.gate.provenance import Provenance


async def look(services: Services, entry: Entry, url: str, before: Seen | None) -> Seen:
    manifest, provenance = fetch_url().manifest, Provenance()
    provenance.add_owner_words(entry.pin, str(web_url(url)))

    def authorize(hop: str) -> None:
        provenance.add_links(entry.pin, [hop])
        with services.store.transaction() as ledger:
            given = {"url": hop}
            case = Case(
                manifest, given, entry.author, provenance=provenance, allowed=[manifest.name], paused=is_paused(ledger)
            )
            verdict = rules.decide(case, services.policy)
            decided = FetchDecided(parents=(entry.pin,), duty=entry.id, decision=verdict.decision, rule=verdict.rule)
            ledger.append(FETCHES, None, [decided])
        if not verdict.runs:
            raise RemitError(f"{host_of(web_url(hop))} may not be fetched unattended. {verdict.reason}")

    return await pages.look(url, before, authorize)
