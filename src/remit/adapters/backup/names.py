"""How a backup is told from other files, so that no task can open one. It holds the key and all that the home knows."""

from pathlib import Path

SUFFIX = ".remit-backup"
OTHER_SUFFIXES = (".backup", ".bak", ".db", ".dump", ".gz", ".remit", ".sqlite", ".tar", ".tgz", ".zip")
"""What else an owner may call one. Only files with these are looked into."""
FIRST_MEMBER = "remit-backup"
_NAME_OFFSET = 30  # In a ZIP, of the first member's name.


def holds_backup(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(_NAME_OFFSET + len(FIRST_MEMBER))[_NAME_OFFSET:] == FIRST_MEMBER.encode()
    except OSError:  # What Remit cannot read, a task cannot either.
        return False
