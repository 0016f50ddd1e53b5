"""What a home holds after a restore."""

from remit import Assistant


def requests(home):
    with Assistant(home) as assistant:
        assert assistant.verify().problem is None
        return [each["request"] for each in assistant.tasks()]
