"""Whether to trust a fit and what it learned: as one HTML page, or figure by figure."""

from trodden.report.document import Report, write_report
from trodden.report.figures import (
    draw_actions,
    draw_baselines,
    draw_behaviour,
    draw_calibration,
    draw_flows,
    draw_modes,
    draw_policy,
    draw_reward,
    draw_training,
    draw_trust,
    draw_visits,
    draw_weights,
)
from trodden.report.opening import review
from trodden.report.reviews import Review
from trodden.report.verdict import Finding, Verdict

__all__ = [
    "Finding",
    "Report",
    "Review",
    "Verdict",
    "draw_actions",
    "draw_baselines",
    "draw_behaviour",
    "draw_calibration",
    "draw_flows",
    "draw_modes",
    "draw_policy",
    "draw_reward",
    "draw_training",
    "draw_trust",
    "draw_visits",
    "draw_weights",
    "review",
    "write_report",
]
