"""Prints the installed packages as pip constraints for another Python, whose version is the one argument."""

import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions

from packaging.specifiers import InvalidSpecifier, SpecifierSet


def pins_for(python: str, packages: Iterable[Distribution]) -> list[str]:
    """Leaves out what pip could not get by its version: one that needs another Python, or came from a URL."""
    return sorted(
        f"{package.name}=={package.version}"
        for package in packages
        if _runs_on(python, package) and package.read_text("direct_url.json") is None
    )


def _runs_on(python: str, package: Distribution) -> bool:
    try:
        return all(python in SpecifierSet(each) for each in package.metadata.get_all("Requires-Python", []))
    except InvalidSpecifier:  # such as ">=3.5.*" in old packages, which pip ignores too
        return True


if __name__ == "__main__":
    print(*pins_for(sys.argv[1], distributions()), sep="\n")
