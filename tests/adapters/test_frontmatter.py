import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.adapters.frontmatter import Lines, Words, parse_document, read_document
from remit.adapters.settings import Section
from remit.kernel.errors import UsageError

CLEAN = "---\npurpose: 檢查帳單，然後寫下結果\nallowed-tools: a, b\nchecks: make test\n---\nThe body.\n"


class Shape(Section):
    purpose: str
    allowed_tools: Words = ()
    checks: Lines = ()
    steps: int = 1


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        ("\n\n" + CLEAN.replace("---", "--- ")).encode(),
        CLEAN.replace("purpose: ", "Purpose：").replace("allowed-tools", "Allowed Tools").encode(),
        CLEAN.replace(" a, b", "\n\t- a\n\t- b\nsteps:").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "a.md").write_bytes(saved)
    document = read_document(tmp_path / "a.md")
    wanted = Shape(purpose="檢查帳單，然後寫下結果", allowed_tools=("a", "b"), checks=("make test",))
    assert (document.checked(Shape), document.body) == (wanted, "The body.\n")


def test_a_colon_in_a_sentence_is_text():
    assert parse_document("---\npurpose: Use when: it's late\n---\n", "a").fields == {"purpose": "Use when: it's late"}


@pytest.mark.parametrize(
    ("front", "said"),
    [
        ("purpose: x\nstep: 3", "line 3: Unknown key 'step'. Did you mean 'steps'"),
        ("purpose: x\nsteps: many", "line 3: steps is wrong"),
        ("steps: 2", "line 1: Add `purpose:`"),
        ("purpose: x\nPurpose: y", "line 3: purpose is given twice"),
        ("purpose: x\nchecks: [a, b\nsteps: 1", "line 3: This is not valid YAML"),
        ("purpose: &a x\nchecks: *a", "line 3: YAML aliases"),
        ("purpose: 2024-13-45", "line 2: The value cannot be read"),
        ("purpose: " + "[" * 5000, "line 2: This is nested"),
        ("just words", "line 2: The front matter must be"),
    ],
)
def test_a_mistake_is_refused_with_its_line(front, said):
    with pytest.raises(UsageError, match=f"a.md, {said}"):
        parse_document(f"---\n{front}\n---\n", "a.md").checked(Shape)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab:-[]{}\"'#&*!|>?%\t\n \x07\\0<=", max_size=30))
def test_any_front_matter_is_read_or_refused_with_a_message(front):
    try:
        assert parse_document(f"---\n{front}\n---\nend", "a.md").body.endswith("end")
    except UsageError as error:
        assert str(error).startswith("a.md, line ")


def test_a_time_or_a_padded_number_is_not_read_in_another_base():
    fields = parse_document("---\nat: 7:00\nbudget: {time: 1:30, steps: 010, tokens: 10}\n---\n", "a.md").fields
    assert fields == {"at": "7:00", "budget": {"time": "1:30", "steps": "010", "tokens": 10}}
