"""Whether to trust a fit: some findings, of which the worst decides."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

Level: TypeAlias = Literal["fail", "unchecked", "caution", "pass", "note"]

_HEADLINES: dict[Level, str] = {  # from the worst
    "fail": "Do not trust this fit",
    "unchecked": "There is not enough evidence to trust this fit",
    "caution": "Use this fit with care",
    "pass": "This fit passed every check",
}
_IN_BRIEF = {
    "fail": "do not trust",
    "unchecked": "unproven",
    "caution": "use with care",
    "pass": "passed",
}
_ORDER = [*_HEADLINES, "note"]


@dataclass(frozen=True)
class Finding:
    level: Level
    check: str  # a short name
    text: str


@dataclass(frozen=True, repr=False)
class Verdict:
    level: Level  # never "note"
    findings: tuple[Finding, ...]  # the worst first

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Verdict":
        ranked = sorted(findings, key=lambda finding: _ORDER.index(finding.level))
        return cls(ranked[0].level, tuple(ranked))

    @property
    def headline(self) -> str:
        return _HEADLINES[self.level]

    @property
    def in_brief(self) -> str:
        return _IN_BRIEF[self.level]

    def __repr__(self) -> str:
        reasons = (f"  {finding.level + ':':<11}{finding.text}" for finding in self.findings)
        return "\n".join([f"{self.headline}.", *reasons])

    def to_dict(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self.findings]
        return {"verdict": self.level, "headline": self.headline, "findings": findings}


def graded(amount: float, caution: float, fail: float) -> Level:
    """For an amount of which more is worse."""
    return "pass" if amount < caution else "caution" if amount < fail else "fail"


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.095 or not share else f"{100 * share:.2g}%"
