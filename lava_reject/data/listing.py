"""Which files of a data folder are its samples. None is left out in silence."""

import re
import warnings
from pathlib import Path

from lava_reject.data import event_files, images
from lava_reject.errors import InputError

SPLIT = re.compile(r"(?:ibmgesture)?(train|test)", re.IGNORECASE)
# Notes, annotations, archives and our own outputs, which often lie among samples.
_NOT_SAMPLES = re.compile(
    r"(readme|licen[cs]e).*|.*\.(txt|md|csv|json|xml|ya?ml|toml|html|pdf|log|db|ini|py|ipynb"
    r"|zip|tar|gz|xz|h5|policy|net|nir)",
    re.IGNORECASE,
)
_FEW = 3  # So few other files are taken for previews and the like.


def children(folder: Path) -> list[Path]:
    """Its folders, but for hidden ones and links that lead back up."""
    shown = (c for c in folder.iterdir() if c.is_dir() and not c.name.startswith((".", "__")))
    return [child for child in shown if not folder.resolve().is_relative_to(child.resolve())]


def samples(folder: Path, deep: bool = False) -> list[Path]:
    """The images and event files in a folder; if `deep`, also those in the folders below it."""
    return [path for path in _files(folder, deep) if _kind(path)]


def all_samples(root: Path) -> list[Path]:
    """The samples in the class folders of `root`, or else in `root`, ordered by their numbers."""
    below = [path for child in children(root) for path in _files(child, deep=True)]
    files = below if any(map(_kind, below)) else _files(root, deep=False) + below
    paths = sorted(filter(_kind, files), key=lambda p: (_last_number(p), p.parent.parts, p.name))
    if not paths:
        raise InputError(
            f"{root} is not a data folder: it has no idx files as MNIST has, and no event files "
            f"({', '.join(event_files.SUFFIXES)}) or images in it or in folders for each class."
        )
    kinds = {_kind(path) == "image": path for path in paths}
    if len(kinds) > 1:
        raise InputError(f"{root} mixes images ({kinds[True]}) and events ({kinds[False]}).")
    _check_nesting(root, {path.parent for path in paths})
    if files is below:
        loose = [path for path in samples(root) if _kind(path) == _kind(paths[0])]
        _leave_out(loose, len(paths), "beside the class folders. Move each into its class's folder")
    others = [path for path in files if not _kind(path) and not _NOT_SAMPLES.fullmatch(path.name)]
    _leave_out(others, len(paths), "in no format that can be read. Convert them, or move them away")
    return paths


def _files(folder: Path, deep: bool) -> list[Path]:
    own = [path for path in folder.iterdir() if path.name[0] != "." and not path.is_dir()]
    return own + [path for child in children(folder) if deep for path in _files(child, deep)]


def _kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return "image" if suffix in images.SUFFIXES else suffix * (suffix in event_files.SUFFIXES)


def _last_number(path: Path) -> int:
    return int((re.findall(r"\d+", path.stem) or [0])[-1])


def _check_nesting(root: Path, folders: set[Path]) -> None:
    """Refuse a `root` whose folders hold whole data sets, and not classes."""
    places = sorted(folder.relative_to(root).parts for folder in folders)
    wrapped = len({parts[:1] for parts in places}) == 1 and len(places[0]) > 1
    for parts in places:
        if wrapped or any(map(SPLIT.fullmatch, parts[1:])):
            raise InputError(
                f"{root} is not a folder of classes: its samples lie in {root.joinpath(*parts)}. "
                "Name the folder that holds the classes, or their train and test folders."
            )


def _leave_out(files: list[Path], read: int, reason: str) -> None:
    if files:
        message = f"{len(files):,} of the files, such as {min(files)}, are {reason}."
        if len(files) > _FEW or len(files) >= read:
            raise InputError(message)
        warnings.warn(f"{message} They were left out.", stacklevel=1)
