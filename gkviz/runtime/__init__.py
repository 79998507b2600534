"""Devices, running a split program on one, and timing it."""
