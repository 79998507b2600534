"""Opening a folder: the program after each of MindSpore's passes, or a set of composite kernels."""

from __future__ import annotations

import functools
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from gkviz.frontends.alignment import aligned
from gkviz.frontends.files import as_path, load
from gkviz.ir import InputError, Module
from gkviz.ir.errors import MAX_TEXT_BYTES
from gkviz.ir.words import count
from gkviz.program import Program

_Subfolder: TypeAlias = tuple[str, ...]  # the parts of its path inside the folder

_HEAD_BYTES = 1024  # enough to tell whether a file is a dump
_DUMP_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*# ?IR entry")  # a byte-order mark may come first
# The number that ends a dump's name, as in `validate_0012.ir` or in a copy, `validate_0012 (1).ir`.
_DUMP_NUMBER = re.compile(r"_(\d{4,})(?:[- ][^/_]*)?(?:\.ir)?$", re.IGNORECASE)
_RANK = re.compile(r"rank_\d+")


class Folder:
    """Graph files in order. Each is read when it is first asked for."""

    def __init__(self, path: Path, kind: Literal["passes", "kernels"], runs: Sequence[Sequence[str]]) -> None:
        self.path = path
        self.kind = kind
        self.names = tuple(name for run in runs for name in run)  # the files' paths inside the folder
        self.runs = tuple(tuple(run) for run in runs)  # the same, for each run or rank of MindSpore
        self._programs: dict[int, Program] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Program]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: int | str) -> Program:
        index = self.index(key)
        if index not in self._programs:
            self._programs[index] = load(self.path / self.names[index])
        return self._programs[index]

    def index(self, key: int | str) -> int:
        """The position of a file, from its name or from a position that may count from the end."""
        try:
            if isinstance(key, str):
                return self.names.index(key)
            positions = range(len(self))
            return positions[operator.index(key)]
        except (ValueError, IndexError, TypeError):
            raise InputError(
                f"{self.path} has {count(len(self), 'graph')}, and none is {key!r}; see its names"
            ) from None

    def pair(self, key: int | str) -> tuple[Module, Module]:
        """The program before a pass and after it, in which the nodes that correspond have one id and one name.

        Nothing comes before a run's first file, so it is paired with itself.
        """
        if self.kind != "passes":
            raise InputError(f"{self.path} holds separate kernels, which have no before and after")
        index = self.index(key)
        after = self[index].module
        if any(run[0] == self.names[index] for run in self.runs):
            return after, after
        before = self[index - 1].module
        return before, aligned(before, after)

    def __repr__(self) -> str:
        return f"<Folder {self.path}: {len(self)} {self.kind}>"


def load_folder(path: str | os.PathLike[str]) -> Folder:
    """List the `.ir` dumps in a folder and below it, or if there are none its composite `.json` and `.info` files."""
    folder = as_path(path, "load_folder")
    try:
        next(folder.iterdir(), None)  # a walk would take a missing folder for an empty one
        files = {file.relative_to(folder).as_posix(): file for file in _files(folder)}
        dumps = [name for name, file in files.items() if _is_dump(file)]
        if dumps:
            return Folder(folder, "passes", _runs(dumps))
        kernels = [name for name, file in files.items() if _is_kernel(file)]
        if kernels:
            return Folder(folder, "kernels", [sorted(kernels, key=_natural_key)])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{str(folder)!r}: {error}") from None
    raise InputError(f"{folder}: this folder has no MindSpore graph dump and no composite-kernel JSON")


def _files(folder: Path) -> Iterator[Path]:
    """The files in a folder and below it, but for hidden ones."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]  # such as Jupyter's checkpoints
        for name in names:
            file = Path(parent, name)
            if not name.startswith(".") and file.is_file():
                yield file


def _head(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(min(size, file.stat().st_size))


def _is_dump(file: Path) -> bool:
    """Some `.ir` files are not graphs, and one graph has no extension."""
    return file.suffix.lower() in (".ir", "") and bool(_DUMP_HEAD.match(_head(file, _HEAD_BYTES)))


def _is_kernel(file: Path) -> bool:
    return file.suffix.lower() in (".json", ".info") and b'"op_desc"' in _head(file, MAX_TEXT_BYTES)


def _natural_key(name: str) -> list[str | int]:
    """A sort key that compares numbers by value, so that `pass_2` comes before `pass_10`."""
    parts = re.split(r"(\d+)", name)  # text and digits alternate
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _runs(names: Sequence[str]) -> list[list[str]]:
    """The dumps of each run of MindSpore, in the order in which it wrote them.

    One run may write to several subfolders. A subfolder joins the nearest run of its rank that has none of its
    passes yet, and otherwise starts a run.
    """
    numbers = _dump_numbers(names)
    runs: dict[_Subfolder, list[str]] = {}  # by the run's first subfolder
    passes_of_run: dict[_Subfolder, set[str | int]] = defaultdict(set)
    for subfolder, files in _by_subfolder(names).items():
        passes = _passes(files, numbers)
        candidates = [
            start for start in runs if _ranks(start) == _ranks(subfolder) and passes_of_run[start].isdisjoint(passes)
        ]
        nearest = max(candidates, key=functools.partial(_shared_depth, subfolder), default=subfolder)
        runs.setdefault(nearest, []).extend(files)
        passes_of_run[nearest] |= passes

    def order_in_run(name: str) -> tuple[object, ...]:
        """Numbered dumps come first, by number, and the others follow by name."""
        return name not in numbers, numbers.get(name, 0), _natural_key(Path(name).stem), name

    return [sorted(run, key=order_in_run) for run in runs.values()]


def _dump_numbers(names: Sequence[str]) -> dict[str, int]:
    """The number that ends each name, if most have one.

    MindSpore 2.x counts its dumps so, across a run's subfolders. Other dialects number the start of the name.
    """
    numbers = {}
    for name in names:
        found = _DUMP_NUMBER.search(name)
        if found:
            numbers[name] = int(found[1])
    return numbers if len(numbers) > len(names) / 2 else {}


def _by_subfolder(names: Sequence[str]) -> dict[_Subfolder, list[str]]:
    """The files of each subfolder, with the subfolders in natural order."""
    files: dict[_Subfolder, list[str]] = defaultdict(list)
    for name in names:
        files[tuple(name.split("/")[:-1])].append(name)
    in_order = sorted(files, key=lambda subfolder: [_natural_key(part) for part in subfolder])
    return {subfolder: files[subfolder] for subfolder in in_order}


def _passes(files: Sequence[str], numbers: Mapping[str, int]) -> set[str | int]:
    """The names and the numbers of the passes that wrote these files. No run has one of either in two subfolders."""
    passes: set[str | int] = set()
    for file in files:
        name = Path(file).name
        if file in numbers:
            passes.add(_DUMP_NUMBER.sub("", name))
            passes.add(numbers[file])
        else:
            passes.add(name)
    return passes


def _shared_depth(one: _Subfolder, other: _Subfolder) -> int:
    """How many leading parts two paths have in common."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071  (it compares whole parts here)


def _ranks(subfolder: _Subfolder) -> list[str]:
    """The parts of a path that name a process of a distributed job, such as `rank_0`."""
    return [part for part in subfolder if _RANK.fullmatch(part)]
