"""Cedar policies, drawn from rules that between them read all that a policy can."""

PERMIT = "permit (principal, action, resource);"
_WHEN = [
    'resource.name == "send"',
    "resource.risk >= 2",
    "resource.risk == 4",
    "resource.destroys",
    "context.tainted && resource.risk >= 2",
    'context.sensitivity == Sensitivity::"public"',
    'context.host == "example.net"',
    'context.target == "bob@example.com"',
    'context.path like "0*"',
]


def forbid(when, action="call"):
    return f'forbid (principal, action == Action::"{action}", resource) when {{ {when} }};'


def ask(when):
    return f'@ask("Look first.") permit (principal, action == Action::"call", resource) when {{ {when} }};'


def any_policy(draw, derives=False):
    """With `derives`, only a target keeps a tool out of a derived remit."""
    kinds = [forbid, ask, lambda when: forbid(when, "cover"), lambda when: forbid(when, "cover")]
    kinds.append(lambda when: forbid('context.host == "example.net"' if derives else when, "derive"))
    return "\n".join([PERMIT, *(draw.choice(kinds)(draw.choice(_WHEN)) for _ in range(draw.randrange(4)))])
