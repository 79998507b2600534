"""MindSpore's `.ir` text dumps."""

from gkviz.frontends.dump.builder import kernel_of, read_dump, scope_of
from gkviz.frontends.dump.writer import write_dump

__all__ = ["kernel_of", "read_dump", "scope_of", "write_dump"]
