"""The orders in which people number classes, other than the one that our readers use."""

from pathlib import Path

from lava_reject.arguments.arrays import Array
from lava_reject.storage.files import natural_order

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def likely_orders(
    names: tuple[str, ...] | None, labels: Array, classes: int
) -> list[tuple[str, ...]]:
    """Lists of names that a network's outputs may have. Labels with no `names` are their own."""
    if names is None:
        names = tuple(map(str, range(classes)))
        orders = [sorted(names)]  # As torchvision and SpikingJelly read folders: 0, 1, 10, 2.
        if labels.min() > 0:
            orders.append([str(number + 1) for number in range(classes)])
    elif len(names) != classes or labels.max() >= classes:
        return []
    else:
        orders = [sorted(names, key=lambda name: natural_order(Path(_in_digits(name))))]
    return [tuple(order) for order in orders if tuple(order) != names]


def _in_digits(name: str) -> str:
    word = name.casefold()
    return str(_NUMBERS.index(word)) if word in _NUMBERS else word
