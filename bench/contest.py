"""Time keepone and its peers on one job, and check what each leaves behind."""

import json
import shutil
import statistics
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

from generate import linked_copy
from results import DUCKLAKE, GENERAL_PATH, KEEPONE, Timing
from timing import BenchError, Run, timed, warm
from workloads import data_files, total_size


@dataclass(frozen=True)
class Setup:
    """What all contests of one run of the benchmark share."""

    binary: str
    memory_limit: str | None
    ducklake_python: str
    started: str


@dataclass(frozen=True)
class Contest(ABC):
    setup: Setup
    source: Path  # holds the table and the batch

    @abstractmethod
    def keepone_arguments(self) -> list[object]:
        """Also does whatever comes before the timed run."""

    @abstractmethod
    def peer_command(self, name: str) -> list[object]:
        """A program that prints its own seconds, or null if the peer cannot do the job."""

    @abstractmethod
    def is_right(self, files: list[Path]) -> bool:
        """Whether these files hold the rows that the job must leave."""

    @property
    def table(self) -> Path:
        return self.source / "scratch" / "table"

    def measure(self, runs: dict[str, int]) -> dict[str, Timing]:
        """Contenders take turns, each as often as `runs` says, and the first result of each is checked."""
        done: dict[str, list[Run]] = {}
        sizes: dict[str, int] = {}
        for turn in range(max(runs.values(), default=0)):
            for name in (name for name, count in runs.items() if turn < count):
                self.reset(name)
                if run := self.run_once(name):
                    done.setdefault(name, []).append(run)
                    if turn == 0:
                        sizes[name] = self.checked_size(name)
        shutil.rmtree(self.table.parent, ignore_errors=True)
        return {name: self.summary(name, done[name], sizes[name]) for name in done}

    def summary(self, name: str, runs: list[Run], size: int) -> Timing:
        return Timing(
            seconds=round(statistics.median(run.seconds for run in runs), 4),
            runs=len(runs),
            # GNU time does not see Spark's JVM, and would count the export that follows DuckLake's merge.
            peak_mib=None if name in ("spark", DUCKLAKE) else round(max(run.peak_mib for run in runs)),
            table_bytes=size,
            started=self.setup.started,
        )

    def reset(self, name: str) -> None:
        """Gives a contender a fresh copy of the table."""
        shutil.rmtree(self.table.parent, ignore_errors=True)
        linked_copy(self.source / "table", self.table)
        warm(self.source)

    def run_once(self, name: str) -> Run | None:
        if name in (KEEPONE, GENERAL_PATH):
            prefix = ["env", "KEEPONE_PAGE_PATCHING=off"] if name == GENERAL_PATH else []
            limit = ["--memory-limit", self.setup.memory_limit] if self.setup.memory_limit else []
            return timed(*prefix, self.setup.binary, *self.keepone_arguments(), *limit)
        run = timed(*self.peer_command(name))
        seconds = json.loads(run.output.splitlines()[-1])
        return replace(run, seconds=seconds) if seconds else None

    def checked_size(self, name: str) -> int:
        """The table's bytes after a run whose rows are right."""
        if name.startswith("delta"):
            from deltalake import DeltaTable

            files = [Path(uri) for uri in DeltaTable(self.table).file_uris()]
        else:
            files = data_files(self.table)
        if not self.is_right(files):
            raise BenchError(f"{name} left the wrong rows in {self.table}")
        return total_size(files)
