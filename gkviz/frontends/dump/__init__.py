"""MindSpore's `.ir` text dumps."""

from gkviz.frontends.dump.builder import read_dump

__all__ = ["read_dump"]
