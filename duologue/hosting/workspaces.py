"""Hands out workspaces: the owner's, a signed-in member's or an anonymous guest's."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from duologue.domain.message import new_id
from duologue.domain.receipt import Receipt
from duologue.hosting.allowance import Allowance
from duologue.hosting.policy import Policy
from duologue.library.workspace import OWNER, Workspace
from duologue.providers import Models
from duologue.providers.base import Request
from duologue.store import Database, Store

#: How many replies one visitor may have running, so that nobody takes all of the host's.
REPLIES_EACH = 4
#: How much a guest's conversations and personas may take of the server's memory.
GUEST_BYTES = 25 * 2**20


class Workspaces:
    """What a process's visitors share: the host's keys, its allowances and its turns to reply."""

    def __init__(self, policy: Policy, keys: Mapping[str, str]) -> None:
        self._policy, self._keys = policy, keys
        self._turns = asyncio.Semaphore(policy.replies)
        self._own_turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._allowances: dict[str, Allowance] = {}

    def owner(self) -> Workspace:
        return Workspace(Database.open().store(OWNER), Models(self._keys))

    def member(self, claims: Mapping[str, object]) -> Workspace:
        """Work belongs to an issuer's subject, since an email address can change hands."""
        identity = hashlib.sha256(json.dumps([claims["iss"], claims["sub"]]).encode()).hexdigest()
        return self._visitor(Database.open().store(f"member:{identity}"), kept=True)

    def guest(self) -> Workspace:
        store = Database.in_memory(limit=GUEST_BYTES).store(f"guest:{new_id()}")
        return self._visitor(store, kept=False)

    def allowance(self, workspace: Workspace) -> Allowance:
        """Guests share one, because a reload makes a new guest."""
        name = workspace.store.owner if workspace.kept else "guests"
        fresh = Allowance(
            Database.open().store(name).counter("allowance", 86400),
            self._policy.daily_tokens,
            "allowance",
        )
        return self._allowances.setdefault(name, fresh)

    def _visitor(self, store: Store, *, kept: bool) -> Workspace:
        paid = self._policy.daily_tokens > 0
        models = Models(self._keys, trusted=False, paid=paid)
        workspace = Workspace(store, models, trusted=False, kept=kept)
        allowance = self.allowance(workspace) if paid else None
        own_turns = self._own_turns.setdefault(store.owner, asyncio.Semaphore(REPLIES_EACH))

        @asynccontextmanager
        async def gate(receipt: Receipt, request: Request) -> AsyncIterator[Request]:
            async with own_turns, self._turns:
                # Asked only now, because a visitor may remove their own key while they wait.
                if allowance and models.uses_host_key(receipt.model):
                    async with allowance.spend(receipt, request) as allowed:
                        yield allowed
                else:
                    yield request

        workspace.gate = gate
        return workspace
