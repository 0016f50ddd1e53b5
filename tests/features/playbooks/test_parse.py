import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.adapters.frontmatter import parse_document
from remit.features.playbooks.library import playbook_files
from remit.features.playbooks.parse import parse_playbook
from remit.features.playbooks.plan import Playbook, Stage
from remit.features.playbooks.progress import Attempt, progress
from remit.kernel.errors import UsageError

WANTED = Stage(
    name="Draft", instructions="Write it.", role="coder", produces=("a.md", "b/c.md"), checks=("test -s a.md",)
)


def parse(text):
    return parse_playbook(parse_document(text, "p.md"), ["coder"])


@pytest.mark.parametrize(
    "text",
    [
        "## Draft\n- Role: coder\n- Produces: a.md, b/c.md\n- Check: `test -s a.md`\n\nWrite it.",
        "\ufeff# Title\r\n\r\n## Stage 1: Draft\r\nWrite it.\r\n\r\nROLE: Coder\r\n"
        "Outputs: `a.md` and `b/c.md`\r\nCheck: test -s a.md",
        "## 1. Draft ##\n* **Role:** coder\n* **Produces**:\n  - ./a.md\n  - b\\c.md\n"
        "* Checks:\n  - `test -s a.md`\n\nWrite it.",
        "## Goal\nWin.\n## Stages\n### Draft\n- 角色：coder\n- 產出：a.md、b/c.md\n"
        "- 檢查：test -s a.md\n\nWrite it.\n## Notes\nNone.",
        "---\nchecks: test -s a.md\n---\nDraft\n-----\nWrite it.\n- Role: coder\n- Produces: a.md and b/c.md.",
    ],
)
def test_a_stage_reads_the_same_however_it_is_written(text):
    assert parse(text).stages == (WANTED,)


def test_none_is_no_file_and_a_stage_is_known_by_its_numbered_heading():
    stages = parse("## 1. A\nDo.\n- Needs: None\n- Produces: my notes.md\n## 2. B\nDo.\n- Back to: 1. A").stages
    assert (stages[0].needs, stages[0].produces, stages[1].back_to) == ((), ("my notes.md",), 0)


def test_a_code_block_is_only_text():
    (stage,) = parse("## A\n```\n## B\nRole: nobody\n```").stages
    assert "Role: nobody" in stage.instructions and stage.role == "assistant"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Just do it.", "1: There is no stage"),
        ("---\nname: x\n---\n## A\nDo.\n- Role: wizard", "6: There is no role 'wizard'"),
        ("## A\nDo.\n- Chek: make", "3: Unknown setting 'Chek'"),
        ("## A\nDo.\n## a\nDo.", "3: Give each stage a name"),
        ("## A\n- Role: coder\n## B\nDo.", "1: Stage 'A' has no instructions"),
        ("## A\nDo.\n- Needs: b.md\n## B\nDo.\n- Produces: b.md", "3: b.md is produced only by the later"),
        ("## A\nDo.\n- Produces: x/../../a", "3: 'x/../../a' is not a path inside"),
        ("## A\nDo.\n- Retries: many", "3: Give a whole number"),
        ("## A\nDo.\n- Back to: A", "3: No earlier stage"),
        ("## A\nDo.\n- Check:\n\n```\nmake\n```", "3: This setting has no value"),
        ("## A\nDo.\n##B\nDo.", "3: A heading needs a space"),
        ("## A\nDo.\n- Check: The report has three parts", "3: A check is one command"),
        ("## A\nDo.\n- Check: `make` must pass", "3: A check is one command"),
        ("## A\nDo.\n- Check: `make` and `make test`", "3: A check is one command"),
        ("## A\nDo.\n- Output: a short summary", "3: 'a short summary' does not look like a file"),
        ("## A\nDo.\n- Produces: a.md (the draft)", "3: 'a.md .the draft.' does not look like a file"),
        ("Check: make\n## A\nDo.", "1: This setting is outside any stage"),
        ("".join(f"## S{n}\nDo.\n" for n in range(101)), "201: A playbook has at most 100"),
    ],
)
def test_a_malformed_playbook_is_refused_with_its_line(text, said):
    with pytest.raises(UsageError, match=f"p.md, line {said}"):
        parse(text)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_whatever_fails_no_stage_is_skipped_and_the_run_ends(shapes, chance):
    stages = [
        Stage(name=str(place), instructions="", retries=retries, back_to=0 if back and place else None)
        for place, (retries, back) in enumerate(shapes)
    ]
    playbook, attempts, standing = Playbook(name="p", stages=tuple(stages)), [], set()
    while not (where := progress(playbook, attempts)).given_up and where.due < len(stages):
        assert standing >= set(range(where.due)) and len(attempts) < 100
        attempts.append(Attempt(where.due, chance.random() < 0.6, "t_1", ""))
        standing = set(range(where.due + attempts[-1].passed))
    assert where.given_up or standing == set(range(len(stages)))


def test_a_hidden_file_is_no_playbook(home):
    (home / "playbooks").mkdir(parents=True)
    for name in ("mine.md", "._mine.md"):
        (home / "playbooks" / name).touch()
    assert [name for name in playbook_files(home) if "mine" in name] == ["mine"]
