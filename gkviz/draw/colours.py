"""Okabe and Ito's palette, which colour-blind readers can tell apart. widgets/graph.css has the same."""

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
SKY_BLUE = "#56b4e9"
VERMILION = "#d55e00"
YELLOW = "#c9bd1c"
HUES = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION, YELLOW)

MARK_COLOURS = {"added": GREEN, "removed": VERMILION, "changed": "#b98200"}
