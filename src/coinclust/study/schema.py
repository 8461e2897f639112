"""Validating the config against its JSON Schema, and parsing numbers that YAML reads as text.

Snakemake's `validate` is not used because its errors print the whole config and schema.
"""

import functools
import operator
import re
import reprlib
from collections.abc import Iterable
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from coinclust.core import suggest_name
from coinclust.study.axes import Spec
from coinclust.study.plugins import parse_plugin_path


class ConfigError(ValueError):
    """An invalid value at a dotted key, such as `methods.ward.linkage`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


def require_choice(name: object, choices: Iterable[object], kind: str, key: str) -> None:
    """Raise a `ConfigError` at `key`, with a suggestion, unless `name` is among `choices`."""
    choices = list(choices)
    if name not in choices:
        raise ConfigError(key, f"unknown {kind} {name!r}; {suggest_name(name, choices)}")


_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# YAML reads `1e-2` and `-.5` as text: it requires a point and a signed exponent. Any other number
# that arrives as text was quoted on purpose.
_YAML_STRING_NUMBER = re.compile(r".*e.*|[-+]\.\d+", re.IGNORECASE)
# The schema also allows text under these keys, so it cannot identify their numbers.
_UNTYPED_KEYS = ("params", "values", "contrasts", "value", "value2")
_MAX_EXACT_INTEGER = 2**53  # larger floats do not identify one integer


def parse_number(value: Any) -> Any:
    """Convert numeric text to a number, and return any other value unchanged.

    Examples
    --------
    >>> [parse_number(text) for text in ("1e-2", "1e2", "1.0e2", "e2")]
    [0.01, 100, 100.0, 'e2']
    """
    if not isinstance(value, str) or not _NUMBER.fullmatch(value):
        return value
    number = float(value)
    is_integer = "." not in value and number.is_integer() and abs(number) < _MAX_EXACT_INTEGER
    return int(number) if is_integer else number


def parse_untyped_numbers(node: Any, is_untyped: bool = False, is_built_in: bool = False) -> Any:
    """Return a config node with the numeric text among its parameters and values converted.

    No built-in model accepts numeric text, so all of theirs is converted. That supports `--config`,
    which passes every nested value as text.
    """
    if isinstance(node, dict):
        if not is_untyped and isinstance(node.get("model"), str):
            is_built_in = parse_plugin_path(node["model"]) is None
        return {
            key: parse_untyped_numbers(value, is_untyped or key in _UNTYPED_KEYS, is_built_in)
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [parse_untyped_numbers(value, is_untyped, is_built_in) for value in node]
    if (
        is_untyped
        and isinstance(node, str)
        and (is_built_in or _YAML_STRING_NUMBER.fullmatch(node))
    ):
        return parse_number(node)
    return node


_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "an integer",
    "number": "a number",
    "object": "a mapping of keys to values",
    "string": "text",
}
# JSON Schema accepts 5.0 as an integer, but `range` does not.
_TYPES = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
_Validator = validators.extend(Draft202012Validator, type_checker=_TYPES)


def validate_schema(config: Spec, schema: Spec) -> None:
    """Convert numeric text where the schema expects a number, and raise the first other error."""
    validator = _Validator(schema)
    errors = list(validator.iter_errors(config))
    if not errors:
        return
    for error in errors:
        _coerce_number(config, error)
    # A misspelled key also causes a missing-key error, and is the more useful of the two.
    remaining = sorted(validator.iter_errors(config), key=lambda error: not _is_unknown_key(error))
    if remaining:
        raise _convert_error(remaining[0])


def _coerce_number(config: Spec, error: ValidationError) -> None:
    if error.validator != "type" or error.validator_value not in ("number", "integer"):
        return
    number = parse_number(error.instance)
    if error.validator_value == "integer" and isinstance(number, float) and number.is_integer():
        number = int(number)
    *parents, key = error.absolute_path
    functools.reduce(operator.getitem, parents, config)[key] = number


def _is_unknown_key(error: ValidationError) -> bool:
    return error.validator == "additionalProperties"


def _convert_error(error: ValidationError) -> ConfigError:
    path = list(map(str, error.absolute_path))
    actual = error.instance
    expected = error.validator_value
    if _is_unknown_key(error):
        known = error.schema["properties"]
        key = next(key for key in actual if key not in known)
        return ConfigError(".".join([*path, str(key)]), f"unknown key; {suggest_name(key, known)}")

    if "propertyNames" in error.absolute_schema_path:
        path.append(str(actual))
    if error.validator == "enum":
        problem = f"unknown value {reprlib.repr(actual)}; {suggest_name(actual, expected)}"
    elif error.validator == "type":
        types = [expected] if isinstance(expected, str) else expected
        description = " or ".join(_TYPE_NAMES[name] for name in types)
        problem = f"must be {description}, not {reprlib.repr(actual)}"
    elif error.validator == "required":
        missing = [key for key in expected if key not in actual]
        problem = f"requires the key {missing[0]!r}"
    elif error.validator in ("pattern", "anyOf", "not"):
        problem = error.schema["description"]  # jsonschema's message would quote the schema
    else:
        problem = error.message.replace(repr(actual), reprlib.repr(actual))
    return ConfigError(".".join(path) or "the config", problem)
