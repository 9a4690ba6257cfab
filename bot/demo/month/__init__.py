"""A seeded month of a made-up project, played through the real history and retest decisions on a simulated clock."""

from .play import REPOSITORY, Month
from .project import Truth

__all__ = ["REPOSITORY", "Month", "Truth"]
