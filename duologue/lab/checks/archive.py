"""Stored runs. The plan is written once and each answer once, however long the run."""

from duologue.errors import FormatError, LimitError
from duologue.formats import stored
from duologue.lab.checks.plan import Plan
from duologue.lab.checks.results import Head, Log, Results
from duologue.store import Document, Store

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
        head, script = self._results.head, self._results.plan.script
        source = script.id if script else ""
        self._documents.put(
            kind, head.id, head.title, body, versioned=kind == _PARTS, source=source
        )


def heads(store: Store) -> list[Head]:
    """Every stored run that can be read, newest first."""
    found, _ = stored.sift(store.documents.all(_HEADS), _head)
    return sorted(found, key=lambda head: -head.created)


def unreadable(store: Store) -> list[stored.UnreadableError]:
    return stored.sift(store.documents.all(_HEADS), _head)[1]


def head_of(store: Store, run_id: str) -> Head:
    return _head(store.documents.get(_HEADS, run_id))


def load(store: Store, run_id: str) -> Results:
    document = store.documents.get(_HEADS, run_id)
    parts = store.documents.versions(_PARTS, run_id)
    if not parts:
        raise stored.UnreadableError(document, "its plan is missing")
    try:
        plan = stored.loads(parts.pop(), Plan)
    except (FormatError, LimitError) as error:
        raise stored.UnreadableError(document, str(error).rstrip(".")) from None
    results = Results(head=_head(document), plan=plan)
    for part in reversed(parts):
        for name, items in stored.loads(part, Log):
            getattr(results, name).extend(items)
    return results


def _head(document: Document) -> Head:
    return stored.loads(document, Head).model_copy(update={"id": document.id})


def delete(store: Store, run_id: str) -> None:
    store.documents.delete(_HEADS, run_id, also=(_PARTS,))
