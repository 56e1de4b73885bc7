#!/usr/bin/env python3
"""Checks that dependencies point one way, in every crate and in the Python package.

The entries of a folder may not depend on each other in a circle. A subfolder counts as one entry,
and so does the folder's own mod.rs or __init__.py. That rules out every circle of files too.

A Rust file depends on the files that define the items it names, through any re-exports. Tests do
not count. Nothing is compiled, so a method call is not traced to its `impl`. A Python module
depends on whatever it imports, anywhere in the file.
"""

from __future__ import annotations

import argparse
import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import resolve_name
from pathlib import Path

import networkx
import tree_sitter_rust
from tree_sitter import Language, Node, Parser

# The top-level modules of `LAYERED`, highest layer first. None may use one in a higher layer.
LAYERS = [
    ["run", "recipe"],
    ["config"],
    ["train"],
    ["export"],
    ["policy"],
    ["algorithm", "bonus", "regularizer", "imitation"],
    ["experience"],
    ["learning", "context"],
    ["network"],
    ["settings", "log"],
    ["machine", "destination", "error"],
]
LAYERED = "crates/rollick/src"

RUST = Parser(Language(tree_sitter_rust.language()))
TEST_ONLY = re.compile(r"#\[(test\]|cfg\((all\()?test\b)")
PATH = re.compile(r"(?<![\w.$])\$?[A-Za-z_]\w*(?:::\w+)*!?")
DEFINED_BY_MACRO = re.compile(r"\b(?:struct|enum|trait) (\w+)")

Names = tuple[str, ...]


@dataclass(frozen=True, order=True)
class Source:
    """A file, and its module's path within the crate or package."""

    module: Names
    file: Path


@dataclass(frozen=True, order=True)
class Arrow:
    """`user` names `item`, which `owner` defines."""

    user: Source
    owner: Source
    item: str


@dataclass(eq=False)
class Module:
    """What a Rust module defines, imports and names."""

    source: Source
    folder: Path
    parent: Module | None = None
    children: dict[str, Module] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    imports: dict[str, list[Names]] = field(default_factory=lambda: defaultdict(list))
    mentions: set[Names] = field(default_factory=set)

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def root(self) -> Module:
        return self.parent.root() if self.parent else self


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def outside_tests(node: Node) -> Iterator[Node]:
    """The children of `node`, without comments and what only tests compile."""
    is_test = False
    for child in node.children:
        if child.type == "attribute_item":
            is_test = is_test or bool(TEST_ONLY.match(text(child)))
        if child.type.endswith("comment"):
            continue
        if not is_test:
            yield child
        is_test = is_test and child.type == "attribute_item"


def use_tree(node: Node, prefix: Names = ()) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` brings in, with its path. A glob's name is `*`."""
    parts = [child for child in node.named_children if not child.type.endswith("comment")]
    if node.type == "use_list":
        for part in parts:
            yield from use_tree(part, prefix)
    elif node.type == "scoped_use_list":
        yield from use_tree(parts[1], (*prefix, *text(parts[0]).split("::")))
    elif node.type == "use_as_clause":
        yield from ((text(parts[1]), path) for _, path in use_tree(parts[0], prefix))
    else:
        path = (*prefix, *text(node).split("::"))
        path = path[:-1] if path[-1] == "self" else path
        yield path[-1], path[:-1] if path[-1] == "*" else path


def words(node: Node, module: Module) -> str:
    """The code of `node` that may hold paths. Its `use` declarations go to `module`."""
    if node.type == "use_declaration":
        is_reexport = node.children[0].type == "visibility_modifier"
        for name, path in use_tree(node.named_children[-1]):
            module.imports[name].append(path)
            if not is_reexport:
                module.mentions.add(path)
        return ""
    if node.type == "string_content":
        # Serde's attributes give paths as strings.
        return text(node) if re.fullmatch(r"\w+(::\w+)+", text(node)) else ""
    if node.type in ("field_identifier", "visibility_modifier"):
        return "?"
    if not node.children:
        return text(node)
    return " ".join(words(child, module) for child in outside_tests(node))


def read_module(module: Module, body: Node | None = None) -> Module:
    """Fills in `module` and those below it, from its file unless it has an inline `body`."""
    for node in outside_tests(body or RUST.parse(module.source.file.read_bytes()).root_node):
        name = text(node.child_by_field_name("name"))
        if node.type == "mod_item":
            read_child(module, name, node.child_by_field_name("body"))
            continue

        code = re.sub(r" ?:: ?", "::", words(node, module)).replace(". ", ".").replace(" !", "!")
        module.mentions.update(tuple(path.lstrip("$").split("::")) for path in PATH.findall(code))
        module.items.update([name, *DEFINED_BY_MACRO.findall(code)])

        # A list such as that of the algorithms declares the files that it names.
        listed = re.findall(r"(\w+)::\w+ is ", code) if node.type == "macro_invocation" else []
        for name in listed:
            read_child(module, name)
    return module


def read_child(parent: Module, name: str, inline: Node | None = None) -> None:
    folder = parent.folder / name
    file = folder / "mod.rs" if (folder / "mod.rs").exists() else folder.with_suffix(".rs")
    source = parent.source if inline else Source((*parent.source.module, name), file)
    parent.children[name] = read_module(Module(source, folder, parent), inline)


def resolve(
    module: Module, path: Names, seen: frozenset[tuple[Module, str]] = frozenset()
) -> Iterator[tuple[Module, str | None]]:
    """What `path` means in `module`: items with the modules that define them, or bare modules."""
    if not path:
        yield module, None
        return
    name, rest = path[0], path[1:]
    if (module, name) in seen:
        return
    deeper = seen | {(module, name)}

    scopes = {"crate": module.root(), "self": module, "super": module.parent, **module.children}
    found: list[tuple[Module, str | None]] = []
    if scope := scopes.get(name):
        found.append((scope, None))
    if name in module.items:
        found.append((module, name))
    for imported in module.imports.get(name, []):
        found += resolve(module, imported, deeper)
    if not found and name not in module.imports and (module, "*") not in seen:
        for glob in module.imports.get("*", []):
            for scope, item in resolve(module, glob, deeper | {(module, "*")}):
                found += resolve(scope, (name,), deeper) if item is None else []

    # A function may share its module's name, and then only the module has anything inside.
    inner = [scope for scope, item in found if item is None]
    if rest and inner:
        yield from resolve(inner[0], rest, seen)
    else:
        yield from found


def owners(module: Module, path: Names) -> Iterator[tuple[Module, str | None]]:
    name = path[-1].removesuffix("!")
    found = list(resolve(module, (*path[:-1], name)))
    yield from found
    # A macro is also in scope in the modules that are declared after it.
    if not found and path == (f"{name}!",) and module.parent:
        yield from owners(module.parent, path)


def rust_graph(root_file: Path) -> tuple[set[Source], set[Arrow]]:
    modules = list(read_module(Module(Source((), root_file), root_file.parent)).walk())
    arrows = {
        Arrow(module.source, owner.source, item)
        for module in modules
        for path in module.mentions
        for owner, item in owners(module, path)
        if item and owner.source != module.source
    }
    return {module.source for module in modules}, arrows


def python_imports(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def python_arrows(package: Path) -> Iterator[Arrow]:
    sources = {}
    for file in [*package.rglob("*.py"), *package.rglob("*.pyi")]:
        path = file.relative_to(package.parent).with_suffix("").parts
        path = path[:-1] if path[-1] == "__init__" else path
        sources[".".join(path)] = Source(path[1:], file)

    for user in sources.values():
        within = ".".join(user.file.parent.relative_to(package.parent).parts)
        for name in python_imports(user.file, within):
            module, _, item = name.rpartition(".")
            owner = sources.get(name) or sources.get(module)
            if owner and owner != user:
                yield Arrow(user, owner, item)


def describe(arrows: Sequence[Arrow], folder: Path) -> str:
    items = defaultdict(list)
    for arrow in sorted(arrows):
        user, owner = (source.file.relative_to(folder) for source in (arrow.user, arrow.owner))
        items[f"{user.as_posix()} -> {owner.as_posix()}"].append(arrow.item)
    return "".join(f"\n    {files}: {', '.join(names)}" for files, names in items.items())


def circles(arrows: set[Arrow], folder: Path) -> Iterator[str]:
    # Each arrow joins two entries of the innermost folder that holds both of its ends.
    entries: dict[tuple[Names, Names, Names], list[Arrow]] = defaultdict(list)
    for arrow in arrows:
        user, owner, depth = arrow.user.module, arrow.owner.module, 0
        while user[: depth + 1] == owner[: depth + 1]:
            depth += 1
        entries[user[:depth], user[: depth + 1], owner[: depth + 1]].append(arrow)

    graph = networkx.DiGraph(((at, user), (at, owner)) for at, user, owner in sorted(entries))
    for circle in networkx.strongly_connected_components(graph):
        if len(circle) > 1:
            names = ", ".join(sorted("/".join(entry) or "the root" for _, entry in circle))
            edges = graph.subgraph(circle).edges
            inside = [each for (at, user), (_, owner) in edges for each in entries[at, user, owner]]
            yield f"a circle through {names}{describe(inside, folder)}"


def out_of_order(
    sources: set[Source], arrows: set[Arrow], folder: Path, layers: list[list[str]]
) -> Iterator[str]:
    depths: dict[Names, int] = {
        (name,): depth for depth, layer in enumerate(layers) for name in layer
    }
    modules = {source.module[:1] for source in sources} - {()}
    for (name,) in sorted(modules - depths.keys()):
        yield f"{name} is in no layer; add it to LAYERS in scripts/layers.py"
    for (name,) in sorted(depths.keys() - modules):
        yield f"{name} is in LAYERS, but is not a module"

    depths[()] = -1
    upward = [
        arrow
        for arrow in arrows
        if depths.get(arrow.user.module[:1], -1) > depths.get(arrow.owner.module[:1], len(layers))
    ]
    if upward:
        yield f"arrows to a higher layer{describe(upward, folder)}"


def problems(root: Path, layers: list[list[str]]) -> Iterator[str]:
    for root_file in sorted(
        [*root.glob("crates/*/src/lib.rs"), *root.glob("crates/*/src/main.rs")]
    ):
        folder, (sources, arrows) = root_file.parent, rust_graph(root_file)
        found = list(circles(arrows, folder))
        if layers and folder == root / LAYERED:
            found += out_of_order(sources, arrows, folder, layers)
        yield from (f"{folder.relative_to(root).as_posix()}: {each}" for each in found)

    package = root / "python/rollick"
    yield from (f"python/rollick: {each}" for each in circles(set(python_arrows(package)), package))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[1])
    root = parser.parse_args().root
    if not (root / "crates").is_dir():
        parser.error(f"{root} has no crates folder")

    found = list(problems(root, LAYERS))
    print("\n\n".join(found) or "Every dependency points one way.")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
