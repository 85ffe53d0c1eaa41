"""Stored runs. The plan is written once and each answer once, however long the run."""

from duologue.checks.plan import Plan
from duologue.checks.results import Head, Log, Results
from duologue.store import Store

_HEADS = "check_run"
_PARTS = "check_log"  # Version 1 is the plan, and each later one a stretch of the log.


class Writer:
    def __init__(self, store: Store, results: Results) -> None:
        self._documents = store.documents
        self._results = results
        self._written = dict.fromkeys(Log.model_fields, 0)
        self._put(_PARTS, results.plan.model_dump_json(exclude_defaults=True))
        self._put(_HEADS, results.head.model_dump_json())

    def flush(self) -> None:
        """Write what is new. If that fails, the next flush writes it."""
        results = self._results
        new = {name: getattr(results, name)[done:] for name, done in self._written.items()}
        if any(new.values()):
            self._put(_PARTS, Log(**new).model_dump_json(exclude_defaults=True))
            for name, items in new.items():
                self._written[name] += len(items)
            outcomes = [answer.outcome for answer in new["answers"]]
            results.head.passed += outcomes.count("pass")
            results.head.decided += outcomes.count("pass") + outcomes.count("fail")
        self._put(_HEADS, results.head.model_dump_json())

    def _put(self, kind: str, body: str) -> None:
        head = self._results.head
        self._documents.put(kind, head.id, head.title, body, versioned=kind == _PARTS)


def heads(store: Store) -> list[Head]:
    """Every stored run, newest first."""
    found = [Head.model_validate_json(document.body) for document in store.documents.all(_HEADS)]
    return sorted(found, key=lambda head: -head.created)


def load(store: Store, run_id: str) -> Results:
    head = Head.model_validate_json(store.documents.get(_HEADS, run_id).body)
    first, *parts = reversed(store.documents.versions(_PARTS, run_id))
    results = Results(head=head, plan=Plan.model_validate_json(first.body))
    for part in parts:
        for name, items in Log.model_validate_json(part.body):
            getattr(results, name).extend(items)
    return results


def delete(store: Store, run_id: str) -> None:
    store.documents.delete(_HEADS, run_id)
    store.documents.delete(_PARTS, run_id)
