"""What Tez reads of a table while it runs a printed merge, by its own counters."""

from datetime import date

from trial import Trial, data_files, read

COLUMNS, PARTITIONS = {"id": "bigint", "note": "string"}, {"day": "date"}
DAYS = [date(2026, 3, day) for day in range(1, 6)]
# No other table of a script has nearly so many, so a counter's thousands are the partitions that were read.
ROWS_A_DAY = 1000
RECIPES = {
    "anti join": ["--key", "id,day"],
    "row_number": ["--key", "id,day", "--latest-by", "note"],
    "union distinct": ["--whole-row", "--dedupe"],
    "deletes": ["--key", "id,day", "--delete-when", "id = 2"],
}


def check_that_only_the_days_of_the_batch_are_read(hive, folder, recipe):
    stored = [{"id": id, "note": "a", "day": day} for day in DAYS for id in range(ROWS_A_DAY)]
    trial = Trial(hive, folder, COLUMNS, PARTITIONS, stored)
    trial.stage(COLUMNS | PARTITIONS, [{"id": 1, "note": "b", "day": DAYS[1]}, {"id": 2, "note": "b", "day": DAYS[3]}])
    trial.expect(*RECIPES[recipe])

    # The counters show what was read, and these files that nothing else was even opened.
    others = {path: path.read_bytes() for path in data_files(trial.theirs)[::2]}
    for path in others:
        path.write_bytes(b"x" * len(others[path]))
    days_read = {}
    hive.run("SET hivevar:keepone_clears=next")
    for statement in trial.script(*RECIPES[recipe])["statements"]:
        hive.run(statement)
        scans = [rows // ROWS_A_DAY for name, rows in hive.counters.items() if name.startswith("RECORDS_IN_Map")]
        days_read[statement] = max(scans, default=0)
    for path, content in others.items():
        path.write_bytes(content)

    [new_rows] = [
        statement for statement in days_read if statement.startswith(f"INSERT INTO `{trial.name}_keepone_rows`")
    ]
    assert days_read[new_rows] == max(days_read.values()) == 2
    assert read(trial.theirs) == read(trial.ours)
