"""What `envs/pin.py` wrote is complete, free of addresses, and the same for pip and conda."""

import re
import runpy
import tomllib
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from workflow_runs import ROOT

TOOL = runpy.run_path(ROOT / "envs/pin.py")
PIP_PINS = TOOL["read_pins"](ROOT / "constraints.txt")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PIN = r"[a-z0-9_.-]+==[\w.]+"
ADVICE = "run envs/pin.py"


def list_requirements(name, extra):
    if name == "coinclust":
        texts = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    else:
        texts = metadata.requires(name) or []
    requirements = map(Requirement, texts)
    return [
        requirement
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate({"extra": extra})
    ]


def test_dev_dependencies_are_pinned_transitively():
    pending = [("coinclust", "dev")]
    reached = set(pending)
    while pending:
        for requirement in list_requirements(*pending.pop()):
            name = canonicalize_name(requirement.name)
            new = {(name, extra) for extra in ("", *requirement.extras)} - reached
            pending += new
            reached |= new
    names = {name for name, _ in reached} - {"coinclust"}
    assert {"llvmlite", "pillow"} < names
    assert names - PIP_PINS.keys() == set(), ADVICE


def test_the_constraints_are_names_and_versions():
    _, *lines = (ROOT / "constraints.txt").read_text().splitlines()
    assert [line for line in lines if not re.fullmatch(PIN, line)] == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("envs/*.yaml")), ids=lambda file: file.stem)
def test_conda_environments_have_the_versions_of_the_constraints(file):
    *conda_pins, pip, pip_section = yaml.safe_load(file.read_text())["dependencies"]
    assert pip == "pip"
    assert all(re.fullmatch(PIN, pin) for pin in [*conda_pins, *pip_section["pip"]])
    pins = TOOL["read_pins"](file)
    assert pins.pop("python") in SpecifierSet(PROJECT["requires-python"])
    assert pins.items() <= PIP_PINS.items(), ADVICE
    required = TOOL["ENVIRONMENTS"][file.stem].requirements
    assert {canonicalize_name(Requirement(text).name) for text in required} <= pins.keys(), ADVICE
