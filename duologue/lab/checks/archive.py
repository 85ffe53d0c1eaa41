"""Stored runs of checks."""

from duologue.lab.archive import Archive, BatchHead
from duologue.lab.checks.plan import CheckPlan
from duologue.lab.checks.results import CheckLog, CheckResults
from duologue.store import Store

CHECK_RUNS = Archive("check_run", "check_log", CheckPlan, CheckLog)


def heads(store: Store) -> list[BatchHead]:
    """Every stored run that can be read, newest first."""
    return CHECK_RUNS.heads(store)[0]


def load(store: Store, run_id: str) -> CheckResults:
    """An answer that was asked for again replaces the one before."""
    head, plan, logs = CHECK_RUNS.read(store, run_id)
    return CheckResults(
        head=head,
        plan=plan,
        answers=list({answer.place: answer for log in logs for answer in log.answers}.values()),
        exchanges=[exchange for log in logs for exchange in log.exchanges],
        overhead=[receipt for log in logs for receipt in log.overhead],
    )
