"""docs/papers.md names only modules and tests that exist, and both for whatever it calls built."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LINES = (ROOT / "docs/papers.md").read_text(encoding="utf-8").splitlines()
ROWS = [
    [cell.strip(" `") for cell in line[1:-1].split("|")]
    for line in LINES
    if line.startswith("| ") and not line.startswith("| Mechanism |")
]


def test_every_module_and_test_that_the_papers_page_names_exists():
    sources = "".join(each.read_text(encoding="utf-8") for each in (ROOT / "tests").rglob("test_*.py"))
    modules, tests = ({row[column] for row in ROWS} - {""} for column in (2, 3))
    assert modules and tests
    assert [each for each in modules if not (ROOT / "src/remit" / each).is_file()] == []
    assert tests - set(re.findall(r"def (test_\w+)", sources)) == set()


def test_a_mechanism_has_a_module_and_a_test_unless_it_is_said_to_be_missing():
    for mechanism, state, module, test in ROWS:
        assert re.match(r"Built|Part: |Not built|Not run", state), mechanism
        assert bool(module) == bool(test) == (not state.startswith("Not ")), mechanism
