"""Spot checks: the true labels of a few samples, from a CSV file or a mapping."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike, reading

UNLABELLED, NO_CLASS = -2, -1
_MOST_BYTES = 2**28
_TRUTH = ("truelabel", "trueclass", "truth", "true", "groundtruth", "actual", "correctlabel")
_LABEL = ("label", "labels", "class")
_SAMPLE = ("sample", "samples", "row", "index", "id", "file", "filename")
_GROUPED = re.compile(r"\d{1,3}(?:[,\s']\d{3})+")


class _Entry(NamedTuple):
    where: str
    sample: str
    label: str
    is_name: bool | None  # Whether a number is a class's name or its place; None if either may be.


def read_labels(
    source: PathLike | Mapping[Any, Any],
    samples: range,
    names: Sequence[str] | None,
    count: int,
    files: Array | None,
) -> Array:
    """A label for each of the `samples`, or `UNLABELLED`.

    There are `count` classes, which may have `names`. A sample may be named by one of the `files`.
    """
    classes = [*(names or ()), *map(str, range(len(names or ()), count))]
    if isinstance(source, Mapping):
        entries = [
            _Entry(f"Sample {key}", str(key), str(label), isinstance(label, str))
            for key, label in source.items()
        ]
        return _labels(entries, samples, classes, files)
    with reading(source, "a CSV file of labels in UTF-8"):
        if Path(source).stat().st_size > _MOST_BYTES:
            raise InputError(f"it is larger than {_MOST_BYTES:,} bytes.")
        try:
            entries = list(_entries(Path(source).read_text("utf-8-sig").splitlines()))
        except csv.Error as error:
            raise InputError(f"it is not valid CSV: {error}.") from None
        return _labels(entries, samples, classes, files)


def _entries(lines: list[str]) -> Iterator[_Entry]:
    """Where each row is, with its sample and its label. The header shows the delimiter."""
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter), [])
            if columns := _columns([re.sub(r"[\W_]", "", cell.lower()) for cell in cells]):
                rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                for row in rows:
                    where = f"Line {start + 1 + rows.line_num}"
                    if any(cell.strip() for cell in row[len(cells) :]):
                        raise InputError(f"{where} has more cells than the header.")
                    sample, label = ((row + [""] * len(cells))[at].strip() for at in columns)
                    if label and row != cells and not row[0].startswith("# "):
                        yield _Entry(
                            where, sample, label, "class" in cells[columns[1]].lower() or None
                        )
                return
    raise InputError("it needs a header line that names its columns, as in: sample,label")


def _columns(header: list[str]) -> tuple[int, int] | None:
    sample, truth, label = (
        [place for name in known for place, cell in enumerate(header) if cell == name]
        for known in (_SAMPLE, _TRUTH, _LABEL)
    )
    if not (sample and (truth or label)):
        return None
    if not truth and "accepted" in header:
        raise InputError(
            "it is a decisions file, whose column label holds the network's own answers. "
            "Add the true ones as a column true_label."
        )
    rivals = [cell for cell in header if re.search("label|class|tru[et]", cell)]
    if not truth and len(set(rivals)) > 1:
        raise InputError(
            f"its columns {' and '.join(rivals)} could each hold the truth. Name the one that does "
            "true_label."
        )
    if any(header.count(header[found[0]]) > 1 for found in (sample, truth or label)):
        raise InputError("two of its columns have the same name.")
    return sample[0], (truth or label)[0]


def _labels(
    entries: list[_Entry], samples: range, classes: Sequence[str], files: Array | None
) -> Array:
    if not entries:
        raise InputError("it labels no sample.")
    labels = np.full(len(samples), UNLABELLED)
    rows = {} if files is None else dict(zip(files.tolist(), samples, strict=True))
    named = {"unknown": NO_CLASS} | {name.casefold(): n for n, name in enumerate(classes)}
    for where, sample, text, is_name in entries:
        number, place, label = (
            rows.get(sample, _whole(sample)),
            _whole(text),
            named.get(text.casefold()),
        )
        if is_name is None and None not in (label, place) and label != place:
            raise InputError(
                f"{where}: {text} could be a class's name or its place among the outputs. Give "
                "names, and name the column class."
            )
        label = place if label is None or is_name is False else label
        if number is None or number not in samples:
            raise InputError(
                f"{where}: {sample!r} is not one of the log's samples, which are "
                f"{samples[0]:,} to {samples[-1]:,}."
            )
        if label is None or not NO_CLASS <= label < len(classes):
            raise InputError(
                f"{where}: {text!r} is no class. The classes are {', '.join(classes[:20])}"
                f"{', ...' * (len(classes) > 20)}; or unknown, for an input of no class."
            )
        if labels[number - samples[0]] not in (UNLABELLED, label):
            raise InputError(f"{where} gives sample {number:,} a second, different label.")
        labels[number - samples[0]] = label
    return labels


def _whole(text: str) -> int | None:
    """A whole number, as a spreadsheet or NumPy may write it: 7.0, 7e+00 or 1,234."""
    if re.fullmatch(r"\d{1,3}\.000", text):  # It could be so many thousands.
        return None
    try:
        number = float(
            re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text.replace(",", ".")
        )
    except ValueError:
        return None
    return int(number) if number.is_integer() else None
