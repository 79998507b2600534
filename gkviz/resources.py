"""Where the front end, the notebooks and the samples are."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["notebooks", "sample_graphs", "widgets"]) -> Path:
    """A wheel holds these folders inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent
    installed = package / "_data"
    return (installed if installed.is_dir() else package.parent) / name
