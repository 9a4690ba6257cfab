"""A seeded month of a made-up project, played through the real history and retest decisions on a simulated clock."""

from .play import Month
from .project import Truth
from .world import REPOSITORY

__all__ = ["REPOSITORY", "Month", "Truth"]
