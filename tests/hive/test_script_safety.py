"""What scripts read, when they stop, and what becomes of users' text."""

from datetime import date

import pytest

from binary import keepone
from loopback_spark import configured
from trial import Trial, data_files, ddl, fresh_name, read, run_script

COLUMNS, PARTITIONS = {"id": "bigint", "note": "string"}, {"day": "date"}
MONDAY, TUESDAY = date(2026, 3, 23), date(2026, 3, 24)
STORED = [{"id": 1, "note": "a", "day": MONDAY}, {"id": 2, "note": "b", "day": TUESDAY}]


def test_the_table_is_pruned_to_the_partitions_of_the_batch(engine, tmp_path):
    trial = Trial(engine, tmp_path, COLUMNS, PARTITIONS, STORED)
    trial.stage(COLUMNS | PARTITIONS, [{"id": 1, "note": "new", "day": MONDAY}])
    data_files(trial.theirs)[1].write_text("Whoever reads this as Parquet fails.")

    plans = []
    for statement in trial.script("--key", "id,day")["statements"]:
        if statement.startswith(f"INSERT INTO `{trial.name}_keepone_rows`"):
            plans.append("\n".join(engine.run(f"EXPLAIN {statement}")))
        engine.run(statement)

    [plan] = plans
    assert ("Dynamic Partitioning Event Operator" if engine.dialect == "hive" else "dynamicpruning") in plan, plan
    assert list(engine.run(f"SELECT id, note FROM {trial.name} WHERE day = '{MONDAY}'")) == ["1\tnew"]


def test_what_merge_refuses_stops_the_script_before_any_change(engine, tmp_path):
    trial = Trial(engine, tmp_path, COLUMNS, PARTITIONS, [*STORED, {"id": None, "day": TUESDAY}])
    batch = {
        "no key": (None, str(MONDAY), ["--key", "id"], "has NULL for its key"),
        "rounded": (1.5, str(MONDAY), ["--key", "id"], "does not fit"),
        "no date": (1.0, "soon", ["--key", "id"], "does not fit"),
        "outside": (1.0, str(MONDAY), ["--key", "id", "--partitions", f"day > '{MONDAY}'"], "outside --partitions"),
        "idle": (1.0, None, ["--key", "id,day", "--delete-when", "id = 1"], "matches no row"),
        "stored": (2.0, str(TUESDAY), ["--key", "id,day", "--dedupe"], "a stored row has NULL"),
    }
    staged = {"id": "double", "note": "string", "day": "string"}
    trial.stage(staged, [{"id": id, "note": note, "day": day} for note, (id, day, _, _) in batch.items()])
    for note, (_, _, flags, problem) in batch.items():
        script = trial.script(*flags, "--drop-when", f"note <> '{note}'")
        with pytest.raises(engine.error, match="ASSERT_TRUE" if engine.dialect == "hive" else problem):
            run_script(engine, script)

    trial.columns = {"id": "bigint"}
    with pytest.raises(engine.error, match=r"both sides of union|NUM_COLUMNS_MISMATCH"):
        run_script(engine, trial.script("--key", "id", "--null-keys", "keep"))
    assert read(trial.theirs) == read(trial.ours)
    assert not list(engine.run(f"SHOW TABLES LIKE '{trial.name}_keepone_rows'"))


def test_a_folder_in_another_spelling_gets_no_twin(engine, tmp_path):
    partitions = {"shop": "string", "month": "int"}
    trial = Trial(engine, tmp_path, COLUMNS, partitions, [{"id": 1, "shop": None, "month": m} for m in ["03", "10"]])
    trial.stage(COLUMNS | partitions, [{"id": 2, "note": str(month), "month": month} for month in [3, 10]])
    trial.compare("--key", "id,shop,month", "--drop-when", "month = 3")
    if engine.dialect == "hive":
        assert trial.compare("--key", "id,shop,month")["inserted"] == 1
        return
    with pytest.raises(engine.error, match="beside month=03"):
        run_script(engine, trial.script("--key", "id,shop,month"))
    assert read(trial.theirs) == read(trial.ours)


def test_spark_takes_its_own_spelling_of_a_time(spark, tmp_path):
    partitions = {"at": "timestamp", "open": "boolean"}
    place = {"at": "2026-03-24 23:30:15", "open": "true"}
    trial = Trial(spark, tmp_path, COLUMNS, partitions, [{"id": 1} | place], "USING parquet")
    trial.stage(COLUMNS | dict.fromkeys(partitions, "string"), [{"id": 2} | place])
    flags = ["--key", "id,at,open", "--derive", "at = cast(at as timestamp)"]
    assert trial.compare(*flags)["inserted"] == 1


def test_columns_described_in_another_order_keep_their_values(engine, tmp_path):
    columns = {"a": "string", "b": "string"}
    trial = Trial(engine, tmp_path, columns, {}, [{"a": "1", "b": "old"}, {"a": "2", "b": "stays"}])
    trial.stage(columns, [{"a": "1", "b": "new"}])
    trial.columns = dict(reversed(columns.items()))
    assert trial.compare("--key", "a")["updated"] == 1


def test_hive_fails_if_no_one_will_clear_an_emptied_partition(hive, tmp_path):
    trial = Trial(hive, tmp_path, COLUMNS, PARTITIONS, STORED)
    script = trial.script("--whole-row", "--drop-when", "id = 2")
    with pytest.raises(hive.error, match="ASSERT_TRUE"):
        run_script(hive, script, attended=False)
    [clearing] = hive.run("SELECT * FROM keepone_emptied")
    assert f"PARTITION (`day` = '{TUESDAY}')" in clearing


HOSTILE = r"""'it\'s"; DROP TABLE t; -- /* ${env:HOME} `\\ \n é'"""
EXPRESSIONS = [
    HOSTILE,
    "id * 2000000000 + -id % 3 - 7 div 2",
    "concat_ws('-', lower(note), upper(note), trim(' a '), ltrim(' a'), rtrim('a '), trim(both 'A' from note))",
    "lpad(note, 6) || rpad(note, 7, '.') || reverse(note) || replace(note, 'b') || translate(note, 'b', 'x')",
    "concat(substr(note, 2), substring(note from 1 for 1), substring_index(note, '_', 1), string(length(note)))",
    "instr(note, 'b') + locate('c', note) + position('b' in note) + size(tags) + mod(id, 2) + pmod(-id, 4)",
    r"regexp_extract(note, '(\\w)_', 1) || regexp_replace(note, '(b)', '$1$1') || tags[0]",
    "note like 'Ab_%' and note not like 'x%' and note rlike '^A' and id between 1 and 5 and id not in (1, 2)",
    "(id > 1) is true and (id > 1) is not false and id is distinct from 4 and isnotnull(id) and not isnull(id)",
    "case when id = 3 then nvl(nullif(note, note), 'none') else if(id > 0, 'a', nvl2(id, 'b', 'c')) end",
    "abs(-id) + floor(id / 2) + ceil(1.5) + cast(round(2.5) as int) + cast(power(id, 2) as bigint)",
    "year(at) + quarter(at) + month(at) + day(at) + dayofweek(at) + weekofyear(at) + extract(hour from at)",
    "minute(at) + second(at) + datediff(date_add(at, 3), date_sub(date '2026-01-01', 1))",
    "date_format(cast(at as timestamp) + interval 2 hours, 'yyyy/MM/dd HH')",
    "from_unixtime(unix_timestamp(at) + 60)",
    "date_format(from_utc_timestamp(at, 'Asia/Tokyo'), 'HH:mm')",
    "to_date(at) < current_date and at > '2026-03-01' and point.a = 1",
]


def test_expressions_mean_what_they_mean_to_keepone(engine, tmp_path):
    columns = {"id": "bigint"} | {f"e{number}": "string" for number in range(len(EXPRESSIONS))}
    trial = Trial(engine, tmp_path, columns, PARTITIONS, [{"id": 1, "day": MONDAY}])
    staged = {"id": "int", "note": "string", "at": "string", "tags": "array<string>", "point": "struct<a:int,b:double>"}
    row = {"id": 3, "note": "Ab_c", "at": "2026-03-24 23:30:15", "tags": ["t"], "point": {"a": 1}}
    trial.stage(staged, [row, {"id": 4}])
    derived = [f"e{number} = lower(cast(({sql}) as string))" for number, sql in enumerate(EXPRESSIONS)]
    flags = [f"--derive={sql}" for sql in [*derived, "day = cast(at as date)", "day = date_add(day, 1)"]]
    assert trial.compare("--key", "id,day", *flags, only_sql=["--staging-schema", ddl(staged)])["inserted"] == 2


def test_columns_come_from_the_files(spark, tmp_path):
    trial = Trial(spark, tmp_path, COLUMNS, PARTITIONS, STORED)
    trial.stage(COLUMNS | PARTITIONS, [{"id": 1, "note": "moved", "day": TUESDAY}])
    trial.expect("--key", "id")
    run_script(spark, keepone("sql", trial.theirs, *trial.staging, "--name", trial.name, "--dialect=spark", "--key=id"))
    assert read(trial.theirs) == read(trial.ours)


def test_hive_counts_seconds_in_utc_whatever_its_own_zone(hive, tmp_path):
    trial = Trial(hive, tmp_path, COLUMNS, {}, STORED)
    staged = {"id": "bigint", "ms": "bigint"}
    trial.stage(staged, [{"id": 1, "ms": 1772323200999}])
    hive.run("SET hive.local.time.zone=LOCAL")
    flags = ["--key", "id", "--derive", "note = from_unixtime(ms / 1000)"]
    assert trial.compare(*flags, only_sql=["--staging-schema", ddl(staged)])["updated"] == 1


@pytest.mark.parametrize("zone", ["UTC", "Europe/London"])
def test_spark_stops_where_it_cannot_be_put_in_utc(spark, tmp_path, zone):
    name = fresh_name()
    spark.run(f"CREATE TABLE {name} USING orc LOCATION '{tmp_path / name}' AS SELECT 1593561600L AS id")
    rule = ["--key", "id", "--drop-when", "from_unixtime(id) = '2020-07-01 00:00:00'"]
    script = keepone("sql", tmp_path / name, "--dialect", "spark", "--format", "orc", *rule)
    with configured(spark.session, {"spark.sql.session.timeZone": zone}):
        if zone == "UTC":
            run_script(spark, script)
        else:
            with pytest.raises(spark.error, match="Spark is not in UTC"):
                run_script(spark, script)
    assert list(spark.run(f"SELECT count(*) FROM {name}")) == ["0" if zone == "UTC" else "1"]
