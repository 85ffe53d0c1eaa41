"""requirements.txt is made from pyproject.toml by `make requirements`."""

import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from duologue import paths

PLATFORMS = [
    {"sys_platform": "linux", "platform_machine": "x86_64"},
    {"sys_platform": "linux", "platform_machine": "aarch64"},
    {"sys_platform": "darwin", "platform_machine": "arm64"},
    {"sys_platform": "darwin", "platform_machine": "x86_64"},
    {"sys_platform": "win32", "platform_machine": "AMD64"},
]


def applicable(lines, **environment):
    """Parsing also shows that no line is an option, such as an index's address."""
    requirements = map(Requirement, lines)
    return {
        canonicalize_name(r.name): r
        for r in requirements
        if not r.marker or r.marker.evaluate(environment)
    }


def pins(**environment):
    lines = (paths.APP / "requirements.txt").read_text(encoding="utf-8").splitlines()
    found = applicable((line for line in lines if not line.startswith("#")), **environment)
    assert all(str(pin.specifier).startswith("==") for pin in found.values())
    return {name: str(pin.specifier).removeprefix("==") for name, pin in found.items()}


def declared():
    with (paths.APP / "pyproject.toml").open("rb") as file:
        return tomllib.load(file)["project"]["dependencies"]


def test_each_dependency_is_pinned_within_its_range_on_just_the_platforms_that_need_it():
    for platform in PLATFORMS:
        needed, pinned = applicable(declared(), **platform), pins(**platform)
        for name, requirement in needed.items():
            assert requirement.specifier.contains(pinned[name]), (name, platform)
        assert ("mistralrs" in pinned) == ("mistralrs" in needed)


def test_the_pins_are_all_that_the_dependencies_need_and_no_more():
    needed, waiting = set(), list(applicable(declared()).items())
    while waiting:
        name, requirement = waiting.pop()
        for extra in {"", *requirement.extras}:
            if (name, extra) not in needed:
                needed.add((name, extra))
                waiting += applicable(metadata.requires(name) or [], extra=extra).items()
    assert set(pins()) == {name for name, _ in needed}
