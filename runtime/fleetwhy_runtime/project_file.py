"""Loading project.yaml, so that each mistake names its line and key."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleetwhy_runtime.files import read_text
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import quote, suggestion

MOST_BYTES = 256 << 10
MOST_VALUES = 50_000
MOST_DEPTH = 12

Key = tuple[str | int, ...]

_KEYS = "needs keys and values, such as {key: value}, with a space after each colon"
_LIST = "needs a list, such as [a, b]"
_EXPECTED = {
    "model_type": _KEYS,
    "dict_type": _KEYS,
    "tuple_type": _LIST,
    "string_type": "needs one piece of text",
    "missing": "is missing",
    "float_parsing": "needs a plain number with a decimal point, such as 0.9",
}


@dataclass(frozen=True)
class ProjectFile:
    """The settings, and where each of them stands."""

    path: Path
    project: Project = field(default_factory=Project)
    lines: dict[Key, int] = field(default_factory=dict)

    def error(self, key: Key, cause: str) -> InputError:
        known = [key[:size] for size in range(len(key), 0, -1) if key[:size] in self.lines]
        line = f", line {self.lines[known[0]]}" if known else ""
        name = f", key {quote('.'.join(map(str, key)))}" if key else ""
        return InputError(f"{self.path}{line}{name}: {cause}")


def load_project(path: Path) -> ProjectFile:
    source = ProjectFile(path)
    root = _compose(path)
    try:
        project = Project.model_validate((root and _plain(root, (), source)) or {})
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the better message.
        raise _explain(min(error.errors(), key=lambda each: each["type"] != "extra_forbidden"), source) from None
    return ProjectFile(path, project, source.lines)


def _compose(path: Path) -> yaml.Node | None:
    # Text pasted from a page brings no-break spaces, which YAML takes for letters.
    text = unicodedata.normalize("NFC", read_text(path, MOST_BYTES)).replace("\xa0", " ")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_DEPTH:
                raise InputError(f"{path}: nested deeper than {MOST_DEPTH} levels")
        root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        start = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}{start}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two are of an escape beyond Unicode
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    return root


def _plain(node: yaml.Node, key: Key, source: ProjectFile) -> Any:
    """Every scalar stays the text that was typed, so that NO, 007 and 12.40 survive. The models convert numbers."""
    source.lines.setdefault(key, node.start_mark.line + 1)
    if len(key) > MOST_DEPTH or len(source.lines) > MOST_VALUES:
        raise source.error(key[:1], f"expands to more than {MOST_VALUES:,} values or {MOST_DEPTH} levels")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*key, index), source) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, key, source)
    return None if node.tag.endswith(":null") else _text(node, key, source)


def _text(node: yaml.Node, key: Key, source: ProjectFile) -> str:
    """JSON escapes a character such as an emoji as two surrogates, which PyYAML leaves apart."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise source.error(key, f"{quote(node.value)} has half of an escaped pair; type the character itself") from None


def _mapping(node: yaml.MappingNode, key: Key, source: ProjectFile) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in node.value:
        if not isinstance(name, yaml.ScalarNode):
            raise source.error(key, "a key must be plain text")
        inner = (*key, text := _text(name, key, source))
        first, source.lines[inner] = source.lines.get(inner), name.start_mark.line + 1
        if text in values:
            raise source.error(inner, f"given twice, first in line {first}")
        values[text] = _plain(value, inner, source)
    if isinstance(values.get("<<"), dict):
        values = {**values.pop("<<"), **values}
    # A key without a value means the default, except that a bare metric or column still names one.
    if key == ("metrics",):
        return {name: {} if value is None else value for name, value in values.items()}
    return {name: value for name, value in values.items() if value is not None or name not in _valid_keys(key)}


def _explain(error: ErrorDetails, source: ProjectFile) -> InputError:
    key = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] == "extra_forbidden":
        return source.error(key, "unknown key" + suggestion(str(key[-1]), _valid_keys(key[:-1])))
    if error["type"] == "literal_error":
        valid = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return source.error(key, f"{quote(error['input'])} is not allowed" + suggestion(str(error["input"]), valid))
    if error["type"] == "value_error":
        return source.error(key, str(error["ctx"]["error"]))
    if key[:1] == ("ranges",) and len(key) > 1 and error["type"] != "float_parsing":
        return source.error(key[:2], "needs two numbers, [lowest, highest]")
    found = f", not {quote(error['input'])}" if isinstance(error["input"], str) else ""
    return source.error(key, _EXPECTED.get(error["type"], error["msg"].removeprefix("Input ")) + found)


def _valid_keys(key: Key) -> list[str]:
    """The keys of the section at `key`; none where the user chooses them."""
    kind: Any = Project
    for part in key:
        if _is_section(kind):
            kind = kind.model_fields[part].annotation if part in kind.model_fields else None
            kind = next((option for option in get_args(kind)[:1] if _is_section(option)), kind)
        else:
            kind = next(iter(get_args(kind)[1:]), None)
    return list(kind.model_fields) if _is_section(kind) else []


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)
