"""Matching a data set's classes with a network's outputs, by name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import class_labels, names
from lava_reject.data.dataset import Dataset
from lava_reject.errors import InputError

ClassNames = str | Sequence[str]


def output_names(given: ClassNames | None, classes: int | None = None) -> tuple[str, ...] | None:
    """A name for each of so many `classes`, from a list or from text such as `cat,dog`."""
    if given is None:
        return None
    listed = names([part.strip() for part in given.split(",")] if isinstance(given, str) else given)
    if classes is not None and len(listed) != classes:
        raise InputError(f"There are {len(listed)} class names, but the network has {classes}.")
    return listed


def matched(data: Dataset, outputs: tuple[str, ...] | None, classes: int) -> Dataset:
    """The data with labels that number the network's `classes`, whose names are `outputs`.

    Where those are not known, the data's own order stands.
    """
    if data.labels is None:
        return replace(data, class_names=outputs or data.class_names)
    if outputs is None:
        _check_numbering(data, classes)
    elif data.class_names != outputs:
        used, label = np.unique(data.labels, return_inverse=True)
        places = _places(used.tolist(), data.class_names, outputs)
        data = replace(data, labels=np.array(places)[label], class_names=outputs)
    class_labels(np.asarray(data.labels), len(data), classes)
    return data


def _places(labels: list[int], own: tuple[str, ...] | None, outputs: tuple[str, ...]) -> list[int]:
    """Bare labels are the outputs' names if those are such numbers, and else their places."""
    if own is None:
        numbers = {int(name): place for place, name in enumerate(outputs) if name.isdecimal()}
        named = len(numbers) == len(outputs) and set(labels) <= set(numbers)
        return [numbers[label] for label in labels] if named else labels
    if labels[-1] >= len(own):
        raise InputError(f"Label {labels[-1]} has no name: the data has {len(own)} class names.")
    return [_place(own[label], outputs) for label in labels]


def _place(name: str, outputs: tuple[str, ...]) -> int:
    for spelling in (str, str.casefold):
        places = [n for n, output in enumerate(outputs) if spelling(output) == spelling(name)]
        if len(places) == 1:
            return places[0]
    raise InputError(
        f"The data's class {name!r} is not one of the network's: {', '.join(outputs)}. Rename or "
        "remove it, or name the network's outputs, in order, with --class-names."
    )


def _check_numbering(data: Dataset, classes: int) -> None:
    """Named folders are numbered in order, so a missing one would shift the labels after it."""
    if data.file_names is not None and data.class_names and len(data.class_names) != classes:
        raise InputError(
            f"The data has folders for {len(data.class_names)} classes, but the network has "
            f"{classes}. Name the network's outputs, in order, with --class-names."
        )
    labels = np.asarray(data.labels)
    if labels.min() > 0 and labels.max() == classes:
        raise InputError(
            f"Label {classes} is no class: classes are 0 to {classes - 1}, one per output. If the "
            f"labels count from 1, pass --class-names {','.join(map(str, range(1, classes + 1)))}."
        )
