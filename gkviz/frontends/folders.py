"""Opening a folder: the program after each of MindSpore's passes, or a set of composite kernels."""

from __future__ import annotations

import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gkviz.frontends.alignment import aligned
from gkviz.frontends.files import as_path, load
from gkviz.ir import InputError, Module
from gkviz.ir.errors import MAX_TEXT_BYTES
from gkviz.ir.words import count
from gkviz.program import Program

_HEAD_BYTES = 1024
_DUMP_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*# ?IR entry")
_DUMP_NUMBER = re.compile(r"_(\d{4,})(?:[- ][^/_]*)?(?:\.ir)?$", re.IGNORECASE)  # a copy's name goes on
_RANK = re.compile(r"rank_\d+")


class Folder:
    """Graph files in order. Each is read when it is first asked for."""

    def __init__(self, path: Path, kind: Literal["passes", "kernels"], runs: Sequence[Sequence[str]]) -> None:
        self.path = path
        self.kind = kind
        self.names = tuple(name for run in runs for name in run)  # the files' paths inside the folder
        self.runs = tuple(map(tuple, runs))  # the same, for each run or rank of MindSpore
        self._programs: dict[int, Program] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Program]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: int | str) -> Program:
        if (index := self.index(key)) not in self._programs:
            self._programs[index] = load(self.path / self.names[index])
        return self._programs[index]

    def index(self, key: int | str) -> int:
        """The position of a file, from its name or from a position that may count from the end."""
        try:
            return self.names.index(key) if isinstance(key, str) else range(len(self))[operator.index(key)]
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
        if dumps := [name for name, file in files.items() if _is_dump(file)]:
            return Folder(folder, "passes", _runs(dumps))
        if kernels := [name for name, file in files.items() if _is_kernel(file)]:
            return Folder(folder, "kernels", [sorted(kernels, key=_natural)])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{str(folder)!r}: {error}") from None
    raise InputError(f"{folder}: this folder has no MindSpore graph dump and no composite-kernel JSON")


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]  # such as Jupyter's checkpoints
        yield from (file for name in names if not name.startswith(".") and (file := Path(parent, name)).is_file())


def _head(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(min(size, file.stat().st_size))


def _is_dump(file: Path) -> bool:
    """Some `.ir` files are not graphs, and one graph has no extension."""
    return file.suffix.lower() in (".ir", "") and bool(_DUMP_HEAD.match(_head(file, _HEAD_BYTES)))


def _is_kernel(file: Path) -> bool:
    return file.suffix.lower() in (".json", ".info") and b'"op_desc"' in _head(file, MAX_TEXT_BYTES)


def _natural(name: str) -> list[str | int]:
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d+)", name))]


def _runs(names: Sequence[str]) -> list[list[str]]:
    """The dumps of each run of MindSpore, in its order.

    2.x ends each name with a count that a run's subfolders share. Other dialects number the start of the name.
    """
    numbers = {name: int(found[1]) for name in names if (found := _DUMP_NUMBER.search(name))}
    if 2 * len(numbers) <= len(names):
        numbers = {}
    folders: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda name: [_natural(part) for part in name.split("/")[:-1]]):
        folders[tuple(name.split("/")[:-1])].append(name)

    def passes(files: Sequence[str]) -> set[object]:
        stems = (_DUMP_NUMBER.sub("", Path(name).name) if name in numbers else Path(name).name for name in files)
        return {*stems, *(numbers[name] for name in files if name in numbers)}

    runs: dict[tuple[str, ...], list[str]] = {}  # by its first folder
    held: dict[tuple[str, ...], set[object]] = defaultdict(set)
    for path, files in folders.items():
        # A folder joins the nearest run of its rank that has none of its passes, by name or by count.
        own = passes(files)
        open_runs = (start for start in runs if _ranks(start) == _ranks(path) and held[start].isdisjoint(own))
        nearest = max(open_runs, key=lambda start: len(os.path.commonprefix([start, path])), default=path)  # noqa: RUF071
        runs.setdefault(nearest, []).extend(files)
        held[nearest] |= own

    def place(name: str) -> tuple[object, ...]:
        return name not in numbers, numbers.get(name, 0), _natural(Path(name).stem), name

    return [sorted(run, key=place) for run in runs.values()]


def _ranks(folder: Sequence[str]) -> list[str]:
    return list(filter(_RANK.fullmatch, folder))
