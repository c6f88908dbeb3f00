"""A source table, random transactions on it, and whether a copy equals it."""

import duckdb

CREATE = """
    CREATE TABLE orders (
        id bigint PRIMARY KEY, customer integer NOT NULL, status text, amount numeric(12, 2), note text,
        scan bytea, tags text[], order_date date NOT NULL, updated_at timestamptz);
    -- Uncompressed, a value of a few kilobytes is stored apart, and an update that leaves it alone omits it.
    ALTER TABLE orders ALTER note SET STORAGE EXTERNAL, ALTER scan SET STORAGE EXTERNAL;
"""
ALTER = "ALTER TABLE orders ADD channel text, ALTER customer TYPE bigint;"

# How PostgreSQL and DuckDB show a column so that the two compare. The others need nothing.
SHOWN = {
    "amount": ("amount::text", "amount::text"),
    "scan": ("md5(scan)", "md5(scan)"),
    "order_date": ("order_date::text", "order_date::text"),
    "updated_at": ("(extract(epoch FROM updated_at) * 1000000)::bigint", "epoch_us(updated_at)"),
}


class Traffic:
    """Writes SQL. It follows which keys exist, so that every statement changes a row."""

    def __init__(self, random, reuses_moved_keys):
        self.random, self.reuses_moved_keys = random, reuses_moved_keys
        self.keys, self.free_keys, self.last_key = [], [], 0
        self.is_altered = False

    def alter(self):
        self.is_altered = True
        return ALTER

    def transaction(self):
        if self.keys and self.random.random() < 0.1:
            return f"BEGIN; DELETE FROM orders WHERE id = {self.random.choice(self.keys)}; ROLLBACK;"
        kinds = [self.insert] * 3 + [self.update] * 4 + [self.change_key] * 2 + [self.delete]
        count = self.random.randint(1, 6)
        statements = [(self.random.choice(kinds) if self.keys else self.insert)() for _ in range(count)]
        return f"BEGIN; {' '.join(statements)} COMMIT;"

    def insert(self):
        values = {"id": self.new_key(), **self.values()}
        return f"INSERT INTO orders ({', '.join(values)}) VALUES ({', '.join(map(str, values.values()))});"

    def update(self):
        return f"UPDATE orders SET {self.assignments()} WHERE id = {self.random.choice(self.keys)};"

    def change_key(self):
        old = self.remove_key()
        statement = f"UPDATE orders SET id = {self.new_key()}, {self.assignments()} WHERE id = {old};"
        if self.reuses_moved_keys:
            self.free_keys.append(old)
        return statement

    def delete(self):
        self.free_keys.append(self.remove_key())
        return f"DELETE FROM orders WHERE id = {self.free_keys[-1]};"

    def new_key(self):
        self.last_key += 1
        is_reused = self.free_keys and self.random.random() < 0.5
        self.keys.append(self.free_keys.pop() if is_reused else self.last_key)
        return self.keys[-1]

    def remove_key(self):
        return self.keys.pop(self.random.randrange(len(self.keys)))

    def assignments(self):
        return ", ".join(f"{name} = {value}" for name, value in self.random.sample(list(self.values().items()), 2))

    def values(self):
        random = self.random
        large = f"repeat('{random.getrandbits(64):016x}', 400)"
        values = {
            "customer": random.randrange(2**40 if self.is_altered else 1000),
            "status": random.choice(["'new'", "'paid'", "''", "NULL", "E'\"é\"\\n\\\\'"]),
            "amount": random.choice(["NULL", f"{random.randint(-(10**11), 10**11)} / 100.0"]),
            "note": random.choice([large, large, "'short'", "NULL"]),
            "scan": random.choice([f"decode({large}, 'hex')", "'\\x00ff'", "NULL"]),
            "tags": random.choice(["'{}'", "ARRAY['a', 'b, \"c\"', NULL, 'NULL']", "NULL"]),
            "order_date": f"date '2026-03-01' + {random.randrange(4)}",
            "updated_at": f"timestamptz '2026-03-28 00:00Z' + interval '{random.randrange(2 * 10**11)} microseconds'",
        }
        return values | ({"channel": random.choice(["'web'", "NULL"])} if self.is_altered else {})


def assert_equal(database, table):
    names = database.sql("SELECT attname FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0").split()
    in_source, in_copy = zip(*(SHOWN.get(name, (name, name)) for name in names), strict=True)
    listed = ", ".join(f"{shown} AS {name}" for shown, name in zip(in_source, names, strict=True))
    source = database.rows(f"SELECT {listed} FROM orders ORDER BY id")
    copy = duckdb.execute(f"SELECT {', '.join(in_copy)} FROM read_parquet(?) ORDER BY id", [f"{table}/**/*.parquet"])
    rows = copy.fetchall()
    assert source
    assert [row[0] for row in rows] == [row[0] for row in source]
    differences = [
        f"{name} of {row[0]} is {str(found)[:40]}, and not {str(expected)[:40]}"
        for row, source_row in zip(rows, source, strict=True)
        for name, found, expected in zip(names, row, source_row, strict=True)
        if found != expected
    ]
    assert not differences, "\n".join(differences)
