"""The manual's examples. One that cannot run here has `<!-- not run: why -->` on the line above it."""

import gzip
import math
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

import tallywalk
from sandbox import ROOT, run_in_sandbox
from tallywalk.cli import app

TUTORIALS = [ROOT / "docs/tutorial.md", ROOT / "docs/plugins.md", ROOT / "docs/studies.md"]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page not in TUTORIALS]
FENCE = re.compile(r"^(?:<!-- (.*) -->\n+)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)
DECIMAL = re.compile(r"(\d+\.\d+(?:e[+-]\d+)?)")
SLACK = 0.15  # between two estimates' figures: three times epsilon, or over four standard errors of their difference
DATA_FILES = {
    "roads.col.gz": gzip.compress(b"p edge 3 3\ne 1 2\ne 2 3\ne 3 3\n"),
    "items.csv": b"name,weight\ntent,60\nstove,50\n",
    "instances.csv": b"".join(b"k%d\nn 2\nc 5\nz 7\ntime 0\n1,7,4,1\n2,3,2,0\n-----\n" % k for k in range(3)),
}


class Block(NamedTuple):
    remark: str
    language: str
    text: str


def blocks_of(page):
    found = map(Block._make, FENCE.findall(page.read_text(encoding="utf-8")))
    return [block for block in found if not block.remark.startswith("not run")]


def texts_in(page, language):
    return [block.text for block in blocks_of(page) if block.language == language]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def furnish(page):
    """The files that a page's examples may name: the starter spec, small data files, and specs of the gallery."""
    run_here("tallywalk new grid.yaml")
    for name, content in DATA_FILES.items():
        Path(name).write_bytes(content)
    shutil.copytree(ROOT / "specs/data", "specs/data")
    for name in {"specs/colorings.yaml", *re.findall(r"specs/\w+\.yaml", page.read_text(encoding="utf-8"))}:
        shutil.copy(ROOT / name, name)


@pytest.mark.parametrize(
    ("page", "text"),
    [
        pytest.param(page, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(texts_in(page, "yaml"), 1)
        if re.search(r"^(problem|state):", text, re.MULTILINE)
    ],
)
def test_a_complete_spec_loads_and_meets_its_expect(page, text):
    furnish(page)
    Path("spec.yaml").write_text(text, encoding="utf-8")
    problem = tallywalk.load("spec.yaml")
    problem.check()
    if isinstance(problem.spec.expect, float) and problem.model.variable_count <= 30:
        assert problem.exact().log_z == pytest.approx(problem.spec.expect)


@pytest.mark.parametrize("page", [page for page in PAGES if texts_in(page, "python")], ids=lambda page: page.stem)
def test_the_python_of_a_page_runs(page):
    furnish(page)
    names = {}
    for text in texts_in(page, "python"):
        exec(text, names)


def same_line(shown, printed):
    """Words and whole numbers are equal, and decimals are close."""
    one, other = (DECIMAL.split(" ".join(line.split())) for line in (shown, printed))
    decimals = zip(one[1::2], other[1::2])
    return one[::2] == other[::2] and all(math.isclose(float(a), float(b), rel_tol=SLACK) for a, b in decimals)


def follow(page, run):
    """Do as a reader would: save each file, run each command and each piece of Python, and compare what is printed."""
    for block in blocks_of(page):
        if named := re.match(r"(?:# |file: )([\w./]+\.\w+)(, continued)?\n", f"{block.remark}\n{block.text}".lstrip()):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            with open(named[1], "a" if named[2] else "w", encoding="utf-8") as file:
                file.write(block.text)
        elif block.language == "python":
            exec(block.text, {})
        else:
            assert block.language == "console", f"nothing tests this block:\n{block.text}"
            for session in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, *shown = session.splitlines()
                output = run(command)
                printed = iter(output.splitlines())
                for line in shown:
                    found = line.strip() in ("", "...") or any(same_line(line, other) for other in printed)
                    assert found, f"$ {command}\n{output}\nlacks: {line}"


def run_here(command):
    """A plain command spares the cost of a new process."""
    program, *arguments = shlex.split(command)
    if program != "tallywalk" or "||" in arguments:
        return run_in_sandbox(command, Path.cwd())
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"$ {command}\n{result.output}"
    return result.output


def test_the_tutorial_works_to_the_letter():
    follow(TUTORIALS[0], run_here)
    assert Path("results/report.html").is_file()


def test_the_studies_work_to_the_letter():
    follow(TUTORIALS[2], run_here)
    pictures = re.findall(r"\]\((\w+\.png)\)", TUTORIALS[2].read_text(encoding="utf-8"))
    assert sorted(pictures) == sorted(path.name for path in Path().glob("*.png"))


def test_the_plugin_tutorial_works_to_the_letter(tmp_path):
    follow(TUTORIALS[1], lambda command: run_in_sandbox(command, tmp_path))
    assert (tmp_path / ".site/tallywalk_puzzles/knights.yaml").is_file()


def test_wrong_output_is_caught():
    Path("page.md").write_text("```console\n$ count\nZ = 120, about 1.2e+02\n```\n")
    follow(Path("page.md"), lambda command: "Z = 120, about 1.21e+02")
    for wrong in ("Z = 121, about 1.2e+02", "Z = 120, about 1.2e+03", ""):
        with pytest.raises(AssertionError, match="lacks"):
            follow(Path("page.md"), lambda command, wrong=wrong: wrong)
