"""Tez in local mode reads only the batch's partitions. `tests/warehouses` shows the same on YARN."""

import pytest

from tez_pruning import RECIPES, check_that_only_the_days_of_the_batch_are_read


@pytest.mark.parametrize("recipe", RECIPES)
def test_only_the_days_of_the_batch_are_read(hive, tmp_path, recipe):
    check_that_only_the_days_of_the_batch_are_read(hive, tmp_path, recipe)
