"""The documentation: its examples run, its links resolve, and its API reference is complete."""

import ast
import inspect
import re
import shlex
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import salib_kernel as sk
from salib_kernel.cli import main
from salib_kernel.cli.arguments import build_parser
from salib_kernel.estimators.registry import ESTIMANDS
from tests.helpers import REPOSITORY_ROOT

README = REPOSITORY_ROOT / "README.md"
CHANGELOG = REPOSITORY_ROOT / "CHANGELOG.md"
PAGES = [README, *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
COMMAND_PAGES = [README, REPOSITORY_ROOT / "docs/command-line.md"]
# The pattern matches the suffixes .md and .ipynb.
TUTORIAL_PAGES = sorted(REPOSITORY_ROOT.glob("tutorials/*.[mi][dp]*"))

CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# It captures the arguments, without any redirection or comment.
COMMAND_PATTERN = re.compile(r"salib-kernel (.*?)(?: > .*|#.*)?$", re.MULTILINE)
RELATIVE_LINK_PATTERN = re.compile(r"\]\(([\w/-]*[.#][\w./#-]+)\)")


def read_code_blocks(page, language):
    blocks = CODE_BLOCK_PATTERN.findall(page.read_text("utf-8"))
    return [code for block_language, code in blocks if block_language == language]


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text("utf-8"))


def read_documented_names(page_name):
    """Return every word and flag in the inline code of the page `page_name` of docs/."""
    code_spans = re.findall(r"`([^`]+)`", read_prose(REPOSITORY_ROOT / "docs" / page_name))
    return set(re.findall(r"[\w-]+", " ".join(code_spans)))


def read_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def format_relative_path(path):
    return str(path.relative_to(REPOSITORY_ROOT))


def find_caution_codes_in_source():
    """Return the literal first argument of every call of `Caution` in the package."""
    codes = set()
    for path in Path(sk.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_caution = isinstance(node, ast.Call) and ast.unparse(node.func) == "Caution"
            if is_caution and node.args and isinstance(node.args[0], ast.Constant):
                codes.add(node.args[0].value)
    return codes


@pytest.fixture(autouse=True)
def isolate_files_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != README and read_code_blocks(page, "python")],
    ids=format_relative_path,
)
def test_python_examples_run(page):
    namespace = {"__name__": "__main__"}

    for number, code in enumerate(read_code_blocks(page, "python"), start=1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.slow
def test_readme_example_gives_values_in_its_comments():
    (code,) = read_code_blocks(README, "python")
    commented_values = re.findall(r"^(.*)  # ([\d., ]+):", code, re.MULTILINE)
    namespace = {}

    exec(code, namespace)

    assert commented_values
    for expression, expected in commented_values:
        actual = eval(expression, namespace)
        np.testing.assert_allclose(actual, ast.literal_eval(expected), atol=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("page", COMMAND_PAGES, ids=format_relative_path)
def test_command_examples_succeed(page):
    commands = COMMAND_PATTERN.findall("".join(read_code_blocks(page, "sh")))

    assert commands
    for command in commands:
        assert main(shlex.split(command)) == 0, command


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG, *TUTORIAL_PAGES], ids=format_relative_path)
def test_relative_links_resolve_to_file_and_heading(page):
    broken_links = []

    for link in RELATIVE_LINK_PATTERN.findall(read_prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in read_anchors(target)):
            broken_links.append(link)

    assert not broken_links


@pytest.mark.slow
def test_api_reference_lists_every_public_name_variable_and_caution():
    caution_codes = find_caution_codes_in_source()
    variable_names = {spec.name for estimand in ESTIMANDS.values() for spec in estimand.variables}
    emulator_members = {name for name in vars(sk.Emulator) if not name.startswith("_")}
    expected_names = {*sk.__all__, *emulator_members, *variable_names, *caution_codes}

    assert len(caution_codes) > 20
    assert not expected_names - read_documented_names("api.md")


@pytest.mark.parametrize(
    "name", ["sobol", "distribution", "find_regions", "value_of_information", "next_runs"]
)
def test_api_reference_lists_every_parameter(name):
    parameter_names = set(inspect.signature(getattr(sk, name)).parameters)

    assert not parameter_names - read_documented_names("api.md")


@pytest.mark.slow
def test_reports_page_lists_every_plot_and_report_parameter():
    parameter_names = set(inspect.signature(sk.write_report).parameters) - {"path"}

    assert not {*sk.plots.__all__, *parameter_names} - read_documented_names("reports.md")


@pytest.mark.parametrize("command", ["analyze", "decide", "next", "verify", "demo"])
def test_command_line_page_lists_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    flags = set(re.findall(r"--\w[\w-]*\w", capsys.readouterr().out))

    assert flags - read_documented_names("command-line.md") == {"--help"}


def test_changelog_has_entry_for_current_version():
    metadata = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))

    assert f"## {metadata['project']['version']}" in read_prose(CHANGELOG).splitlines()
