"""What a verdict rested on besides the policy, and the verdict that other answers of a policy would have led to.

A case cannot be gathered again later, so these few facts are recorded with the verdict. They hold no text.
`rule_again` mirrors how `rules.decide` weighs the policy, and a test keeps the two in step.
"""

from dataclasses import dataclass, replace

from remit.kernel.gate import flow, rules
from remit.kernel.gate.case import Case
from remit.kernel.gate.manifest import Risk
from remit.kernel.gate.policy import Policy, Question, Ruling
from remit.kernel.gate.verdicts import Decision, Rule, Verdict
from remit.kernel.values import Value

_POLICY_HAS_A_SAY = (Rule.HARD_LINE, Rule.POLICY, Rule.REMIT, Rule.DRY_RUN)


class Leeway(Value):
    unbound: tuple[Decision, Rule] | None = None
    """The verdict under a policy that permits everything, where that is another."""
    covered: bool = False
    """`--allow` or a grant named the tool."""
    derived: bool | None = False
    """The owner's request brought the tool in. None where a model could have been asked that, and was not."""
    approved: bool = False
    dry_run: bool = False
    destroys: bool = False
    names: bool = False
    """The policy was shown targets or paths, which only the verdict's body keeps."""


@dataclass(frozen=True, slots=True)
class Again:
    decision: Decision | None
    """None where it hangs on what a model would have answered."""
    rule: Rule
    reason: str = ""
    """The policy's own word, where that decided."""


class _PermitsAll:
    def rule(self, question: Question) -> Ruling:
        return Ruling("permit")


def leeway_of(case: Case, verdict: Verdict, policy: Policy, may_derive: bool, has_derived: bool) -> Leeway | None:
    """None where the gate failed. A call in shadow is taken by the verdict that it would have had otherwise."""
    verdict = verdict.would or verdict
    if verdict.rule is Rule.ERROR:
        return None
    is_bound = verdict.rule in _POLICY_HAS_A_SAY and not verdict.runs
    free = rules.decide(replace(case, shadowed=False, in_shadow_run=False), _PermitsAll()) if is_bound else verdict
    unbound, name = (free.decision, free.rule), case.manifest.name
    return Leeway(
        unbound=None if unbound == (verdict.decision, verdict.rule) else unbound,
        covered=case.risk >= Risk.R3 and bool(flow.is_allowed(name, case.allowed) or flow.covering_grants(case)),
        derived=_derived(case, policy, may_derive, has_derived),
        approved=case.approved,
        dry_run=case.dry_run,
        destroys=case.manifest.destroys,
        names=bool(case.question.targets or case.question.paths),
    )


def _derived(case: Case, policy: Policy, may_derive: bool, has_derived: bool) -> bool | None:
    if not (may_derive and case.risk is case.manifest.risk is Risk.R3):
        return False
    if case.manifest.name in case.derived:
        return True
    return False if has_derived and _is_candidate(policy, case.question) else None


def _is_candidate(policy: Policy, question: Question) -> bool:
    return policy.rule(Question("derive", question.tool, Risk.R3, question.destroys)).outcome == "permit"


def rule_again(decision: Decision, rule: Rule, leeway: Leeway, question: Question, policy: Policy) -> Again:
    """What the gate would have said of the same case under another policy."""
    ruling, free = policy.rule(question), Again(*(leeway.unbound or (decision, rule)))
    if ruling.outcome in ("broken", "forbid"):
        return Again(Decision.REJECTED, Rule.HARD_LINE if ruling.outcome == "forbid" else Rule.POLICY, ruling.reason)
    if free.decision in (Decision.REJECTED, Decision.NEEDS_EVIDENCE) or free.rule is Rule.PAUSE:
        return free
    in_remit, why_not = _remit(leeway, question, policy)
    if why_not and why_not.outcome == "broken":
        return Again(Decision.REJECTED, Rule.ERROR, why_not.reason)
    if free.rule is Rule.DRY_RUN:
        return free
    if ruling.outcome == "ask" and leeway.dry_run:
        return Again(Decision.REWRITTEN, Rule.DRY_RUN, ruling.reason)
    if leeway.approved:
        return free
    if ruling.outcome == "ask":
        return Again(Decision.NEEDS_APPROVAL, Rule.POLICY, ruling.reason)
    is_held = free.decision is Decision.NEEDS_APPROVAL
    if in_remit is None and (free.rule is Rule.REMIT or not is_held):
        return Again(None, Rule.REMIT)
    if in_remit or is_held:
        return free
    return Again(Decision.NEEDS_APPROVAL, Rule.REMIT, why_not.reason if why_not else "")


def _remit(leeway: Leeway, question: Question, policy: Policy) -> tuple[bool | None, Ruling | None]:
    """Whether the tool is in the remit, and the ruling that stands against that."""
    if question.risk < Risk.R3:
        return True, None
    cover = policy.rule(replace(question, action="cover"))
    may_be_derived = leeway.derived is not False and _is_candidate(policy, question)
    derive = policy.rule(replace(question, action="derive")) if may_be_derived else None
    if cover.outcome == "broken":
        return False, cover
    if leeway.covered and cover.outcome == "permit":
        return True, None
    if derive and derive.outcome == "permit":
        return leeway.derived, None
    return False, cover if leeway.covered else derive
