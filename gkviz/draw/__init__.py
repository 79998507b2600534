"""From a program to a scene, from a scene to positions, and from those to SVG."""

from gkviz.draw.picture import Picture, draw

__all__ = ["Picture", "draw"]
