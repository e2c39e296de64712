"""What each task's demo hands back."""

from dataclasses import dataclass
from typing import Any

from trodden.report.page import Section


@dataclass(frozen=True)
class Part:
    scores: dict[str, dict[str, Any]]  # by model
    table: list[dict[str, str]]  # the same, for people
    sections: list[Section]
