"""The lowest versions that setup.py allows. As a program, it prints them for pip."""

from importlib.metadata import requires

from packaging.requirements import Requirement


def floors():
    needs = [need for need in map(Requirement, requires("img2tfrecord")) if not need.marker]
    return {
        need.name: next(bound.version for bound in need.specifier if bound.operator == ">=")
        for need in needs
    }


if __name__ == "__main__":
    print(*(f"{name}=={version}" for name, version in floors().items()), sep="\n")
