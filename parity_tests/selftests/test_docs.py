"""The manual is true: generated pages are current, links lead somewhere, and the README's examples run."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.version import Version

from parity_tests.harness.subjects import frozen_r
from parity_tests.harness.subjects.base import FEATURES
from parity_tests.reports.pages import PAGES

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


@pytest.mark.parametrize("file", PAGES)
def test_a_generated_page_is_current(file):
    assert (ROOT / "docs" / file).read_text() == PAGES[file](), "run make docs"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                f"{page.name}: {anchor}"
            )


def test_every_feature_is_documented():
    page = (ROOT / "docs/subjects.md").read_text()

    assert [feature for feature in FEATURES if f"`{feature}`" not in page] == ["HC1", "HC2"]  # "HC0 to HC3"


def run_the_readme(bin, directory):
    def run(program, *args):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        return subprocess.run(
            [bin / program, *args], cwd=directory, env=environment, capture_output=True, text=True
        )

    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", README, re.DOTALL):
        (directory / name).write_text(f"# {name}\n{code}")
        done = run("pytest", name) if name.startswith("test_") else run("python", name)
        assert done.returncode == 0, done.stdout + done.stderr
    commands = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", README, re.MULTILINE)
    assert len(commands) == 9
    for command, shown in commands:
        done = run(*shlex.split(command))
        assert done.returncode == bool(re.search("does not hold|Do not use|wrong", shown)), done.stderr
        assert set(shown.splitlines()) <= set((done.stdout + done.stderr).splitlines())


@pytest.mark.wheel
def test_installed_from_a_wheel_outside_the_checkout(tmp_path):
    def call(*args):
        return subprocess.run(args, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)  # the wheel is built from the sdist
    call(sys.executable, "-m", "venv", "env")
    bin, wheel = tmp_path / "env/bin", next(tmp_path.glob("*.whl"))
    install = (bin / "pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt")
    call(*install, wheel)

    assert "Parity holds" in call(bin / "lmparity", "run")
    assert "lm.average_se" in call(bin / "lmparity", "explain", "lm.average_se")
    assert {path.name for path in tmp_path.glob("env/**/subjects/r/*.R")} == {"quantities.R", "serve.R"}
    for args, extra in [(["book", "book.html"], "[book]"), (["run", "--subject", "sklearn"], "[sklearn]")]:
        rejected = subprocess.run([bin / "lmparity", *args], cwd=tmp_path, capture_output=True, text=True)
        assert rejected.returncode == 2
        assert extra in rejected.stderr

    call(bin / "pytest", "-q", "--pyargs", "parity_tests", "-p", "parity_tests.plugin", "--examples", "20")

    call(*install, f"{wheel}[book]")
    run_the_readme(bin, tmp_path)


def test_the_oldest_environment_has_each_declared_minimum():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["files"]]
    lines = (ROOT / "constraints-oldest.txt").read_text().splitlines()

    def versions(requirements, sign):
        return {name: Version(number) for name, number in (r.split(sign) for r in requirements if sign in r)}

    assert versions(declared, ">=") == versions(lines, "==")


def test_the_example_in_the_page_on_the_book_gives_rs_standard_errors():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/book.md").read_text(), re.DOTALL)
    printed = []
    exec(code, {"print": printed.extend})

    assert printed == pytest.approx(frozen_r.load_recording()["values"]["worked-example-HC3"]["lm.se"])


def test_the_examples_of_the_reference_library_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)
    printed = []
    for example in examples:
        exec(example, {"print": lambda *values: printed.append(values)})

    assert len(printed) == 2 and printed[1][-1] == "dense"
