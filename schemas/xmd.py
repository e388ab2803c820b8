"""Schemas to and from text. `parse` is safe on text from strangers."""

from dataclasses import replace
from typing import NamedTuple

import yaml

from xm.schemas import tree
from xm.schemas.document import to_document
from xm.schemas.jsonschema import import_schema, is_json_schema
from xm.schemas.model import Schema
from xm.schemas.reader import read_schema
from xm.schemas.values import as_bool

# What `xm schema show --json` prints beside the schema.
_SHOWN_WITH = ("version", "strict", "text")


class Parsed(NamedTuple):
    """`notices` say what was left out. `strict` is known only for the output of `xm schema show --json`."""

    schema: Schema
    notices: list[str]
    strict: bool | None


def parse(text: str, filename: str) -> Schema:
    """The schema in XMD or JSON Schema text. `filename` is for messages; no file is opened."""
    return parse_fully(text, filename).schema


def parse_fully(text: str, filename: str) -> Parsed:
    root = tree.load(text, filename)
    notices: list[str] = []
    if isinstance(root.value, dict) and all(map(root.has, ("xmd_version", *_SHOWN_WITH))):
        entries = dict(root.value)
        _, strict, copy = (entries.pop(key)[1] for key in _SHOWN_WITH)
        schema = read_schema(replace(root, value=entries), notices)
        if not copy.is_null and copy.value != dump(schema):
            notices.append(
                f"{copy.place}: 'text' says something else than 'objects' and 'relations', which count"
            )
        with strict.blamed("'strict'"):
            return Parsed(schema, list(dict.fromkeys(notices)), as_bool(strict.value))
    schema = import_schema(root, notices) if is_json_schema(root) else read_schema(root, notices)
    return Parsed(schema, list(dict.fromkeys(notices)), None)


def dump(schema: Schema) -> str:
    """XMD text that parses back to an equal schema."""
    return yaml.dump(to_document(schema), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes carry every kind of line break unchanged.
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
