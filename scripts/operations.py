"""Rewrites the table of supported operations in docs/pytorch.md, from the translator's entries."""

from __future__ import annotations

from pathlib import Path

from marked_table import with_table

from rollick._torch.operations import ENTRIES, KINDS

PAGE = Path(__file__).resolve().parent.parent / "docs/pytorch.md"


def table() -> str:
    lines = ["| Kind | ATen operations |", "|---|---|"]
    for kind in KINDS:
        names = (name for name, entry in ENTRIES.items() if entry.kind == kind.__name__)
        listed = " ".join(f"`{name}`" for name in sorted(names, key=lambda own: own.lstrip("_")))
        lines.append(f"| {kind.__doc__} | {listed} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    return with_table(PAGE, __file__, table())


if __name__ == "__main__":
    PAGE.write_text(page())
