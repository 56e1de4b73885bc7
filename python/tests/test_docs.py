"""The manual's code and commands run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rollick

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs(page, tmp_path):
    subprocess.run([sys.executable, "-c", blocks(page, "python")], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("command-line", "pendulum.onnx"),
        ("comparing", "report.html"),
        ("deploying", "pendulum.o"),
        ("tuning", "runs/tune-search/best.toml"),
    ],
)
def test_a_pages_commands_run(name, result, tmp_path):
    page = ROOT / f"docs/{name}.md"
    (tmp_path / "search.toml").write_text(blocks(page, "toml"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", blocks(page, "sh")],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"PATH": path},
    )
    assert (tmp_path / result).exists()


def test_the_config_page_is_current_and_its_example_reaches_its_target(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import config_page

    assert config_page.page() == config_page.PAGE.read_text(), "run python scripts/config_page.py"
    (tmp_path / "example.toml").write_text(blocks(config_page.PAGE, "toml"))
    assert rollick.from_config(tmp_path / "example.toml").learn().evaluate().mean_return > -150


def test_the_table_of_combinations_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import combinations

    assert combinations.page() == combinations.PAGE.read_text(), "run scripts/combinations.py"


def test_links_between_pages_lead_somewhere():
    for page in [*PAGES, ROOT / "ARCHITECTURE.md"]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
