"""Engines that share a metastore with keepone, and Tez on YARN. `.ci/warehouses` runs these."""

import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / suite) for suite in ["hive", "metastore"]]
pytest.register_assert_rewrite("bucket_trial", "tez_pruning", "trial")
