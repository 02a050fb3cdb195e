"""What the pytest plugin tells `check`, and gets back from it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Test:
    name: str
    settings: dict[str, Any]
    # Whether each check passed, and its results file.
    results: list[tuple[bool, str]] = field(default_factory=list)
    checks: int = 0

    def next_name(self) -> str:
        self.checks += 1
        return self.name if self.checks == 1 else f"{self.name}/{self.checks}"


running: Test | None = None
