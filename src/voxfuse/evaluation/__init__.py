"""Measure any system on any corpus."""

from voxfuse.evaluation.plan import Plan, plan_corpus, plan_lists, plan_trials
from voxfuse.evaluation.report import write_reports
from voxfuse.evaluation.run import Outcome, run_paper, run_product
from voxfuse.evaluation.summary import summarise

__all__ = [
    "Outcome",
    "Plan",
    "plan_corpus",
    "plan_lists",
    "plan_trials",
    "run_paper",
    "run_product",
    "summarise",
    "write_reports",
]
