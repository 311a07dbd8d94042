"""docs/api.md has every public name, with its true signature and members."""

import dataclasses
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import ral_ray

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
ENTRIES = {
    name: (signature, body)
    for name, signature, body in re.findall(r"^### `([\w.]+)(.*?)`\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)
}
PARTLY_PUBLIC = {"Results"}  # the report's own code uses its other members


def signature_of(function):
    """As the page writes it: without types and `self`, and with `...` for a default that is a function."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return re.sub(r"<function .*? at \w+>", "...", str(inspect.Signature(parameters)))


def members_of(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return {name for name in (*vars(kind), *fields) if not name.startswith("_")}


def test_every_public_name_has_an_entry():
    assert sorted(name for name in ENTRIES if "." not in name) == sorted(ral_ray.__all__)


@pytest.mark.parametrize("name", ENTRIES)
def test_an_entry_agrees_with_the_code(name):
    found = pkgutil.resolve_name(name) if "." in name else getattr(ral_ray, name)
    signature, body = ENTRIES[name]
    if signature or inspect.isfunction(found):
        assert signature == signature_of(found)
    if inspect.isfunction(found):
        return
    cells = "".join(re.findall(r"^\| (`.*?`) \|", body, re.M))
    listed = dict(re.findall(r"`(\w+)(.*?)`", cells))
    attributes = set(re.findall(r"self\.(\w+)", inspect.getsource(found)))
    assert listed.keys() - members_of(found) - attributes == set(), "in docs/api.md, but not in the code"
    if name in ral_ray.__all__ and name not in PARTLY_PUBLIC:
        assert members_of(found) - listed.keys() == set(), "missing from docs/api.md"
    assert getattr(found, "__abstractmethods__", set()) <= listed.keys()
    methods = [member for member in listed if inspect.isfunction(getattr(found, member, None))]
    assert {member: listed[member] for member in methods} == {
        member: signature_of(getattr(found, member)) for member in methods
    }
