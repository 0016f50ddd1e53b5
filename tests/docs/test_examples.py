"""The commands in the docs work. Those that can be run are run, and the rest are held against the real command line."""

import re
import shlex
from itertools import takewhile

import pytest
import typer

from tests.docs import shell
from tests.docs.pages import PAGES, blocks, inline_code, name_of
from tests.docs.reference import PAGE, command_line, subcommands

_OPERATORS = set("();<>|&")


def calls_in(script):
    """The arguments of each `remit` in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        if not re.search(r"\bremit ", line):
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list(lexer)
        for place, word in enumerate(words):
            before = words[place - 1] if place else ";"
            if word == "remit" and (set(before) <= _OPERATORS or re.match(r"[A-Z_]+=", before)):
                yield list(takewhile(lambda each: not each or not set(each) <= _OPERATORS, words[place + 1 :]))


def mistake_in(arguments, command=None, is_whole=True):
    """What the parser says. A mention in prose need not be whole, but its commands and flags must exist."""
    command = command or command_line()
    if arguments and arguments[0] in subcommands(command):
        return mistake_in(arguments[1:], subcommands(command)[arguments[0]], is_whole)
    if subcommands(command) and arguments and re.match("[a-z]", arguments[0]):
        return f"no command {arguments[0]}"
    context = command.context_class(command, help_option_names=["-h", "--help"])
    if not is_whole:
        known = {flag for each in command.get_params(context) for flag in (*each.opts, *each.secondary_opts)}
        flags = re.findall(r"(?<![\w-])--[a-z-]+", " ".join(takewhile("--".__ne__, arguments)))
        return next((f"no flag {flag}" for flag in flags if flag not in known), None)
    try:
        given, extra, _ = command.make_parser(context).parse_args(list(arguments))
    except typer.TyperException as error:
        return str(error)
    missing = [each.name for each in command.params if each.required and not given.get(each.name)]
    return f"extra {extra}, missing {missing}" if (extra or missing) and "help" not in given else None


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(shell.is_run, blocks(page)))], ids=name_of)
@pytest.mark.sqlite
def test_the_commands_of_a_page_run(page, tmp_path):
    assert not re.search(r"\b(pip install|sudo|docker) ", shell.script_of(page)), "Mark it `<!-- not run: WHY -->`."

    code, printed = shell.run(page, tmp_path)

    assert code == 0 and "Traceback" not in printed, printed[-3000:]


@pytest.mark.parametrize("page", [page for page in PAGES if page != PAGE], ids=name_of)
def test_every_command_and_flag_on_a_page_exists(page):
    scripts = [block.text for block in blocks(page) if block.language == "sh"]
    scripts += [line for block in blocks(page) for line in re.findall(r"^\$ (.*)", block.text, re.MULTILINE)]
    mentions = [code.split()[1:] for code in inline_code(page) if code.startswith("remit ")]

    mistakes = [(call, mistake_in(call)) for script in scripts for call in calls_in(script)]
    mistakes += [(call, mistake_in(call, is_whole=False)) for call in mentions]

    assert [each for each in mistakes if each[1]] == []
    assert [block.text for block in blocks(page) if block.language != "sh" and block.text.startswith("remit ")] == []


@pytest.mark.parametrize(
    "line",
    ["remit rnu", "remit grant ad x", "A=1 remit run x --alow y", "true && remit run", "X=$(remit tasks extra)"],
)
def test_a_wrong_command_is_found(line):
    assert all(mistakes := [mistake_in(call) for call in calls_in(line)]) and mistakes


@pytest.mark.parametrize(
    ("lines", "works"),
    [("false\ntrue", False), ("false && true\ntrue", False), ("true  # exits 1", False), ("false  # exits 1", True)],
)
def test_a_page_fails_at_any_line_that_exits_otherwise_than_it_says(lines, works, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"# Page\n\n```sh\n{lines}\n```\n")

    assert (shell.run(page, tmp_path)[0] == 0) == works
