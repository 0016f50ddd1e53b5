"""The adapters of one home, each opened when it is first needed. A feature is built from these."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from remit.adapters.keys import written_key
from remit.adapters.models.choose import open_model
from remit.adapters.models.endpoint import names_provider, provider_of
from remit.adapters.models.fallback import WithFallback
from remit.adapters.models.hosted import HostedModel
from remit.adapters.models.pace import Pace
from remit.adapters.policy.cedar import CedarPolicy
from remit.adapters.policy.shared import SharedPolicy
from remit.adapters.queue.needs import Means
from remit.adapters.queue.roster import server_of
from remit.adapters.runner import Runner
from remit.adapters.sandbox import Sandbox
from remit.adapters.settings import S, Settings, load_section
from remit.adapters.store.sql import SqlStore
from remit.adapters.vault import Scrubber, Vault
from remit.adapters.workspace.journal import Journal
from remit.adapters.workspace.rules import PathRules
from remit.kernel.feature import Feature
from remit.kernel.labels import Sensitivity
from remit.kernel.model import Model
from remit.kernel.task.events import Setup

POLICY_FILE = "policy.cedar"
_SECRET_VARIABLE = re.compile(r"(?:API_KEY|_TOKEN|_SECRET|_SECRET_KEY|_ACCESS_KEY|_PASSWORD)$|^REMIT_KEY$")


class Services:
    runner: Runner
    """Carries tasks on. The app sets it, since it needs every feature."""

    def __init__(self, home: Path, settings: Settings, store: SqlStore, notify: Callable[[str], None]) -> None:
        self.home, self.settings, self.store, self.notify = home, settings, store, notify
        self.means = Means()
        """What this process has declared, as a worker."""
        self.shared_policy = SharedPolicy(home / POLICY_FILE, store) if store.url else None
        self.features: list[Feature] = []
        """Every feature, once the app has loaded them."""
        self.mounts: dict[str, list[Path]] = {}
        """By running task, further folders that its commands may read."""
        self._models: dict[tuple[object, ...], Model] = {}
        self.share_lines()

    def share_lines(self) -> None:
        """On a shared database, tell the other machines of any edit to this home's policy or limits."""
        if self.shared_policy:
            self.shared_policy.share()

    def strictest(self) -> Settings:
        """The settings, with the limits that any home on the database has set."""
        return self.shared_policy.narrowed(self.settings) if self.shared_policy else self.settings

    def leaves_upkeep(self, feature: str) -> bool:
        """Whether only other homes have settings for it. This one must then not erase or send by the defaults."""
        return self.shared_policy is not None and self.shared_policy.is_set_elsewhere(feature)

    def means_now(self) -> Means:
        return self.means.in_home(self.store, self.home) if self.store.url else self.means

    def section(self, name: str, section: type[S]) -> S:
        return load_section(self.home, name, section)

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.store, self.store.keys.vault)

    @cached_property
    def policy(self) -> CedarPolicy:
        return self.shared_policy or CedarPolicy(self.home / POLICY_FILE)

    @cached_property
    def rules(self) -> PathRules:
        return PathRules(self.home, self.strictest().secret_paths)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.store, self.home, self.rules, server=server_of(self.store) if self.store.url else None)

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.rules, [Path(each) for each in self.settings.toolchains], private=[self.home])

    def scrubber(self) -> Scrubber:
        return self.vault.scrubber(self._other_secrets)

    def ceiling(self, model: Model) -> Sensitivity:
        if isinstance(model, WithFallback):
            return min(self.ceiling(model.first), self.ceiling(model.second))
        # Beside a base URL, "local" is only what the owner calls that server's model.
        if model.on_this_machine and provider_of(model.name) == "local" and not isinstance(model, HostedModel):
            return Sensitivity.SECRET
        if ceiling := self.strictest().model_ceiling:
            return Sensitivity[ceiling.upper()]
        return Sensitivity.SECRET if model.on_this_machine else Sensitivity.PRIVATE

    def model_for(self, setup: Setup) -> Model:
        known = (setup.model, setup.base_url, setup.fallback_model, setup.fallback_base_url, setup.keyless)
        if known not in self._models:
            fallback = None
            if setup.fallback_model:
                url, key = self._beside(setup.fallback_model, setup.fallback_base_url, setup)
                fallback = self._open(setup.fallback_model, url, self.settings.fallback_api_key or key)
            self._models[known] = self._open(setup.model, setup.base_url, self._key_for(setup), fallback)
        return self._models[known]

    def model_beside(self, name: str, base_url: str | None, setup: Setup) -> Model:
        """Another model for a task, such as for side calls."""
        known = (name, *self._beside(name, base_url, setup))
        if known not in self._models:
            self._models[known] = self._open(*known)
        return self._models[known]

    def _beside(self, name: str, base_url: str | None, setup: Setup) -> tuple[str | None, str | None]:
        """Its address and key. A bare name is looked for on the task's own server, which alone gets the task's key."""
        url = base_url or (None if names_provider(name) else setup.base_url)
        return url, self._key_for(setup) if url and url == setup.base_url else None

    def _key_for(self, setup: Setup) -> str | None:
        return None if setup.keyless else self.settings.key_for(setup.model, setup.base_url)

    def _open(self, name: str, base_url: str | None, key: str | None, fallback: Model | None = None) -> Model:
        settings = self.settings
        priced = settings.input_price is not None or settings.output_price is not None
        return open_model(
            name,
            base_url=settings.with_login(base_url),
            api_key=self.vault.resolve(key) if key else None,
            fallback=fallback,
            retries=settings.retries,
            timeout=settings.timeout,
            prices=(settings.input_price or 0.0, settings.output_price or 0.0) if priced else None,
            on_notice=lambda text: self.notify(self.scrubber().scrub(text)),
            pace=self._pace,
        )

    @cached_property
    def _pace(self) -> Pace:
        return Pace(self.store, lambda: self.strictest().requests_per_minute)

    @cached_property
    def _other_secrets(self) -> dict[str, str]:
        """Keys that are not in the vault, and must be scrubbed all the same."""
        found = {name: value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
        written = {"api_key": self.settings.api_key, "fallback_api_key": self.settings.fallback_api_key}
        written["REMIT_KEY"] = written_key(self.home)
        written["database_url"] = server_of(self.store).password if self.store.url else None
        return {name: value for name, value in written.items() if value} | self.settings.url_passwords | found
