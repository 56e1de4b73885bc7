"""Dependencies point one way, and `scripts/layers.py` notices when they do not."""

import importlib.util
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SPEC = importlib.util.spec_from_file_location("layers", ROOT / "scripts/layers.py")
layers = sys.modules["layers"] = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(layers)

# `a` uses `b`. Each test writes the rest of `b`.
CRATE = {
    "lib.rs": "mod a; mod b; pub use a::{A, A as Other};",
    "a.rs": "pub struct A(crate::b::B); pub fn a() {}",
}


def problems(root, files, order=()):
    for name, code in files.items():
        path = root / (layers.LAYERED if name.endswith(".rs") else "python/rollick") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
    return "\n".join(layers.problems(root, list(order)))


def test_the_repository_has_no_circle_and_no_arrow_upward():
    found = list(layers.problems(ROOT, layers.LAYERS))
    assert not found, "\n\n".join(found)


@pytest.mark.parametrize(
    "code",
    [
        "use crate::a::A;",
        "use crate::A;",
        "use super::{Other as Third};",
        "use crate::a::{self}; fn f() { a::a() }",
        "use crate::*; fn f(_: A) {}",
        "pub use crate::A; fn f(_: A) {}",
        "fn f() { use crate::A; }",
        "fn f() { vec![super::a::A::new()]; }",
        "macro_rules! m { () => { $crate::A } }",
        '#[serde(default = "crate::a::a")] struct C;',
        "mod inner { use super::super::A; }",
    ],
)
def test_naming_an_item_closes_a_circle(tmp_path, code):
    found = problems(tmp_path, CRATE | {"b.rs": f"pub struct B; {code}"})
    assert "a circle through a, b\n    a.rs -> b.rs: B\n    b.rs -> a.rs: " in found


@pytest.mark.parametrize(
    "code",
    [
        "pub use crate::A;",
        "/// See [`crate::A`].\nfn f() { /* crate::A */ }",
        "#[cfg(test)] #[allow(unused)] mod tests { use crate::A; }",
        "#[cfg(test)] mod tests;",
        "pub use crate::a::a; fn f(b: B) { b.a(); assert!(b.a()); }",
        "use crate::*; use other::A; fn f(_: A) {}",
    ],
)
def test_reexports_comments_tests_and_namesakes_close_no_circle(tmp_path, code):
    assert not problems(tmp_path, CRATE | {"b.rs": f"pub struct B; {code}"})


def test_a_folder_counts_as_one(tmp_path):
    folder = {
        "b/mod.rs": "mod high; mod low; pub use low::B;",
        "b/high.rs": "use crate::A;",
        "b/low.rs": "pub struct B;",
    }
    assert "a.rs -> b/low.rs: B\n    b/high.rs -> a.rs: A" in problems(tmp_path, CRATE | folder)


@pytest.mark.parametrize("code", ["use super::B;", "fn g() { twice!(); }"])
def test_a_module_may_not_both_serve_and_use_its_children(tmp_path, code):
    folder = {
        "b/mod.rs": "macro_rules! twice { () => {} } mod c; pub struct B; fn f() { c::run() }",
        "b/c.rs": f"pub fn run() {{}} {code}",
    }
    assert "a circle through b, b/c" in problems(tmp_path, CRATE | folder)


def test_layers_list_every_module_from_the_top_down(tmp_path):
    crate = CRATE | {"b.rs": "pub struct B;"}

    assert not problems(tmp_path, crate, [["a"], ["b"]])
    assert not problems(tmp_path, crate, [["a", "b"]])
    assert "higher layer\n    a.rs -> b.rs: B" in problems(tmp_path, crate, [["b"], ["a"]])
    assert "b is in no layer" in problems(tmp_path, crate, [["a"]])
    assert "c is in LAYERS" in problems(tmp_path, crate, [["a", "b", "c"]])


@pytest.mark.parametrize(
    "code",
    [
        "import rollick.a",
        "from rollick import A",
        "def f():\n    from .. import a",
        "if TYPE_CHECKING:\n    from rollick.a import A",
    ],
)
def test_any_python_import_closes_a_circle(tmp_path, code):
    package = {"__init__.py": "from rollick.a import A", "a.py": "from rollick.b import low"}
    package |= {"b/__init__.py": "", "b/low.py": ""}

    assert not problems(tmp_path, package)
    assert "a circle through a, b" in problems(tmp_path, package | {"b/high.py": code})
