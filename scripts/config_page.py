"""Rewrites the tables of docs/config.md from the schema. Run it with Rollick installed."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs/config.md"
MARKER = "<!-- The rest is written by scripts/config_page.py. -->"
FAMILIES = {"on-policy": "gae_lambda", "off-policy": "buffer_size"}
"""A key that tells each family's members."""


def forms(schema: Any, field: Any) -> Iterator[Any]:
    """The field, the named types that it refers to, and all their alternatives."""
    yield field
    if "$ref" in field:
        yield from forms(schema, schema["definitions"][field["$ref"].rpartition("/")[2]])
    for combination in ("allOf", "anyOf", "oneOf"):
        for part in field.get(combination, []):
            yield from forms(schema, part)


def table_type(schema: Any, field: Any) -> Any:
    """The named table that a field may hold, if any. A schedule's table has no name."""
    named = schema["definitions"].values()
    tables = (
        form for form in forms(schema, field) if form.get("type") == "object" and form in named
    )
    return next(tables, None)


def default(field: Any) -> str:
    return f"`{json.dumps(field['default'])}`" if field.get("default", "") != "" else ""


def defaults(fields: dict[str, Any]) -> str:
    """The default of one key in each algorithm, with names only where they differ."""
    names: dict[str, list[str]] = {}
    for name, field in fields.items():
        names.setdefault(default(field), []).append(name)
    if len(names) == 1:
        return next(iter(names))
    return "<br>".join(f"{', '.join(group)}: {value or 'none'}" for value, group in names.items())


def row(schema: Any, key: str, field: Any, shown_default: str) -> str:
    choices = [
        f'`"{form["const"]}"`: {form["description"]}'
        for form in forms(schema, field)
        # That word stands for a Python function in a saved config, and is never written by hand.
        if form.get("const", "function") != "function"
    ]
    return f"| `{key}` | {shown_default} | {'<br>'.join([field['description'], *choices])} |"


def heading(title: str, summary: str) -> str:
    return f"\n## {title}\n\n{summary}\n\n| Key | Default | Meaning |\n|---|---|---|"


def table(schema: Any, title: str, summary: str, fields: Any) -> Iterator[str]:
    yield heading(title, summary) if fields else f"\n## {title}\n\n{summary} It has no keys."
    for key, field in fields.items():
        yield row(schema, key, field, default(field))


def nested_tables(schema: Any, path: str, summary: str, named: Any) -> Iterator[str]:
    """A table, and then each table inside it."""
    fields = named.get("properties", {})
    yield from table(schema, f"`[{path}]`", summary, fields)
    for key, field in (fields | {"NAME": named.get("additionalProperties") or {}}).items():
        if inner := table_type(schema, field):
            yield from nested_tables(schema, f"{path}.{key}", inner["description"], inner)


def family_tables(schema: Any, family: str, members: dict[str, Any]) -> Iterator[str]:
    """A key that means the same in every member is listed once."""
    names = ", ".join(f'`"{name}"`' for name in members)
    yield heading(f"`[algo]` for every {family} algorithm", f"`name` is one of {names}.")

    shared = {"name"}
    for key, field in next(iter(members.values()))["properties"].items():
        fields = {name: member["properties"].get(key, {}) for name, member in members.items()}
        meanings = {each.get("description") for each in fields.values()}
        if key != "name" and meanings == {field["description"]}:
            shared.add(key)
            yield row(schema, key, field, defaults(fields))

    for name, member in members.items():
        yield from algorithm_table(schema, name, member, shared)


def algorithm_table(schema: Any, name: str, variant: Any, listed: set[str]) -> Iterator[str]:
    own = {key: field for key, field in variant["properties"].items() if key not in listed}
    yield from table(schema, f'`[algo]` with `name = "{name}"`', variant["description"] + ".", own)


def algorithm_tables(schema: Any) -> Iterator[str]:
    variants = schema["definitions"]["Algo"]["oneOf"]
    rest = {variant["properties"]["name"]["const"]: variant for variant in variants}
    for family, key in FAMILIES.items():
        members = {name: rest.pop(name) for name in list(rest) if key in rest[name]["properties"]}
        yield from family_tables(schema, family, members)
    for name, variant in rest.items():
        yield from algorithm_table(schema, name, variant, {"name"})


def page() -> str:
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "rollick", "schema"]))
    plain, lines = {}, []
    for key, field in schema["properties"].items():
        if key == "algo":
            lines += algorithm_tables(schema)
        elif named := table_type(schema, field):
            lines += nested_tables(schema, key, field["description"], named)
        else:
            plain[key] = field

    top = table(schema, "Top level", "These come before any table.", plain)
    return "\n".join([PAGE.read_text().partition(MARKER)[0] + MARKER, *top, *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
