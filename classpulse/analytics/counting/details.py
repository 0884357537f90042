"""An interval's optional nested fields as a flat, summable mapping, such as `hand_map/left`."""

from collections.abc import Iterable
from typing import Any

type Details = dict[str, float]


def sum_details(parts: Iterable[Details]) -> Details:
    total: Details = {}
    for part in parts:
        for path, value in part.items():
            total[path] = total.get(path, 0) + value
    return total


def nest_details(details: Details) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in sorted(details.items()):
        *branches, leaf = path.split("/")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = round(value, 3)
    return tree


def flatten_details(tree: dict[str, Any], separator: str = "/") -> Details:
    details: Details = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            children = flatten_details(value, separator)
            details |= {f"{name}{separator}{path}": leaf for path, leaf in children.items()}
        else:
            details[name] = value
    return details
