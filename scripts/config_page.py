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
SUBTABLES = {"network.memory": "MemoryConfig", "network.critic": "CriticConfig"}


def definition(schema: Any, field: Any) -> Any:
    """The named type of a field, or an empty dict for a plain one."""
    references = [
        part["$ref"]
        for part in [field, *field.get("allOf", []), *field.get("anyOf", [])]
        if "$ref" in part
    ]
    return schema["definitions"][references[0].rpartition("/")[2]] if references else {}


def table(schema: Any, title: str, summary: str, fields: Any) -> Iterator[str]:
    yield f"\n## {title}\n\n{summary}\n\n| Key | Default | Meaning |\n|---|---|---|"
    for key, field in fields.items():
        default = f"`{json.dumps(field['default'])}`" if field.get("default", "") != "" else ""
        named = definition(schema, field)
        choices = [
            f'`"{each["const"]}"`: {each["description"]}'
            for each in named.get("oneOf", named.get("anyOf", []))
            if "const" in each
        ]
        yield f"| `{key}` | {default} | {'<br>'.join([field['description'], *choices])} |"


def algorithm_tables(schema: Any, variants: list[Any]) -> Iterator[str]:
    """What all algorithms have alike is listed once."""
    common = {
        key: field
        for key, field in variants[0]["properties"].items()
        if all(variant["properties"].get(key) == field for variant in variants)
    }
    yield from table(schema, "`[algo]` for every algorithm", "`name` picks the algorithm.", common)
    for variant in variants:
        own = {key: field for key, field in variant["properties"].items() if key not in common}
        title = f'`[algo]` with `name = "{own.pop("name")["const"]}"`'
        yield from table(schema, title, variant["description"] + ".", own)


def page() -> str:
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "rollick", "schema"]))
    tables = {key: definition(schema, field) for key, field in schema["properties"].items()}
    plain = {key: field for key, field in schema["properties"].items() if not tables[key]}

    lines = list(table(schema, "Top level", "These come before any table.", plain))
    for key, named in tables.items():
        if key == "algo":
            lines += algorithm_tables(schema, named["oneOf"])
        elif named:
            summary = schema["properties"][key]["description"]
            lines += table(schema, f"`[{key}]`", summary, named["properties"])
        for path in (path for path in SUBTABLES if path.startswith(f"{key}.")):
            inner = schema["definitions"][SUBTABLES[path]]
            lines += table(schema, f"`[{path}]`", inner["description"], inner["properties"])
    return "\n".join([PAGE.read_text().partition(MARKER)[0] + MARKER, *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
