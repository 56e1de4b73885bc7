"""The manual's code and commands run."""

import importlib
import os
import re
import shutil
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
    "page", [page for page in PAGES[1:] if blocks(page, "sh")], ids=lambda page: page.name
)
def test_a_pages_commands_run(page, tmp_path):
    # The README's are those of scripts/check-installs and scripts/test.
    commands = blocks(page, "sh")
    if config := re.search(r"rollick \w+ (\w+\.toml)", commands):
        (tmp_path / config[1]).write_text(blocks(page, "toml"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", commands], cwd=tmp_path, check=True, env=os.environ | {"PATH": path}
    )
    for output in re.findall(r"(?:--out|--gif|--onnx|--c) (\S+)", commands):
        assert (tmp_path / output).exists()


def test_each_piece_of_rust_is_quoted_from_code_that_is_compiled():
    def squeezed(text):
        return re.sub(r"^\s*(/// ?)?", "", text, flags=re.MULTILINE)

    source = squeezed("".join(file.read_text() for file in ROOT.glob("crates/*/src/**/*.rs")))
    for page in PAGES:
        for quote in re.findall(r"^```rust\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            assert squeezed(quote) in source, f"{page.name}: {quote}"


def test_the_config_page_is_current_and_its_example_reaches_its_target(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import config_page

    assert config_page.page() == config_page.PAGE.read_text(), "run python scripts/config_page.py"
    (tmp_path / "example.toml").write_text(blocks(config_page.PAGE, "toml"))
    assert rollick.from_config(tmp_path / "example.toml").learn().evaluate().mean_return > -150


@pytest.mark.parametrize("name", ["combinations", "operations"])
def test_a_generated_table_is_current(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = importlib.import_module(name)
    assert script.page() == script.PAGE.read_text(), f"run python scripts/{name}.py"


def test_the_manual_builds_as_a_site_with_search(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    subprocess.run(
        [sys.executable, "-m", "zensical", "build", "--strict"], cwd=tmp_path, check=True
    )
    assert "Drop-Bottleneck" in (tmp_path / "target/manual/search.json").read_text()
    assert all(page.name in (ROOT / "mkdocs.yml").read_text() for page in PAGES[1:])


def test_links_lead_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [*PAGES, ROOT / "ARCHITECTURE.md", ROOT / "CHANGELOG.md"]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors(linked), f"{page.name}: {target}#{anchor}"
