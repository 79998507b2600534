"""MindSpore's `.ir` text dumps."""

from gkviz.frontends.dump.builder import read_dump
from gkviz.frontends.dump.writer import write_dump

__all__ = ["read_dump", "write_dump"]
