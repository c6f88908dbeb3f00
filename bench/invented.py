"""The contest on a workload of invented rows."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from answers import Answer, is_right
from contest import Contest
from results import DUCKLAKE
from timing import call
from workloads import TEXT_COLUMNS, Workload, batch_path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class WorkloadContest(Contest):
    workload: Workload
    answer: Answer

    def keepone_arguments(self) -> list[object]:
        w = self.workload
        options = ["--key", ",".join(w.key)]
        if w.indexed:
            call(self.setup.binary, "index", self.table, *options)
            os.sync()
        options += ["--latest-by", "updated_at"] if w.rule == "latest" else ["--keep", w.rule]
        if w.table.format == "text":
            schema = ", ".join(f"{name} string" for name in TEXT_COLUMNS)
            options += ["--format", "text", "--delimiter", ",", "--schema", schema]
        job = ["dedupe", self.table] if w.cleanup else ["merge", self.table, batch_path(w, self.source)]
        return [*job, *options]

    def peer_command(self, name: str) -> list[object]:
        w, batch = self.workload, batch_path(self.workload, self.source)
        if name == DUCKLAKE:
            rule = w.rule if w.table.format == "parquet" and not w.cleanup else "none"
            return [self.setup.ducklake_python, HERE / "ducklake.py", self.table, batch, ",".join(w.key), rule]
        return [sys.executable, HERE / "peers.py", name, w.name, self.table, batch]

    def is_right(self, files: list[Path]) -> bool:
        return is_right(self.workload.table, files, self.answer)
