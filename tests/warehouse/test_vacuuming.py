"""A table whose rows are replaced again and again stays near the size of one load."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from dropflow.pipeline.reloading import reload
from dropflow.pipeline.unloading import unload
from dropflow.warehouse import vacuuming

ROWS = 10_000


def export(version, ids=range(ROWS)):
    return "id,shop,note\n" + "".join(f"{n},s{n % 3},{f'v{version:03}' * 30}\n" for n in ids)


def start(orders, settings):
    orders.configure(settings)
    entry = orders.load(export(0))
    orders.sql("ALTER TABLE orders SET (autovacuum_enabled = off)")
    return entry


def size(orders):
    return orders.sql("SELECT pg_total_relation_size('orders')")[0][0]


def vacuums(orders):
    return orders.sql("SELECT pg_stat_get_vacuum_count('orders'::regclass)")[0][0]


def versions(connection):
    return connection.execute("SELECT left(note, 4), count(*) FROM orders GROUP BY 1").fetchall()


@pytest.mark.parametrize(
    ("settings", "loads"),
    [
        ("mode: replace", 30),
        ("mode: replace\nkey: id", 6),
        ("mode: merge\nkey: id", 6),
        ("replace_by: shop", 6),
        ("resend: replace", 6),
    ],
)
def test_replacing_every_row_again_and_again_takes_at_most_three_times_the_room(orders, settings, loads):
    start(orders, settings)
    of_one_load = size(orders)
    for version in range(1, loads):
        assert orders.send(export(version)) == "loaded"
    assert size(orders) <= 3 * of_one_load
    with psycopg.connect(orders.dsn) as reader:
        assert versions(reader) == [(f"v{loads - 1:03}", ROWS)]


def test_reloads_and_unloads_free_their_room_too(orders):
    entry = start(orders, "")
    of_one_load = size(orders)
    with orders.warehouses() as warehouses:
        for _ in range(5):
            reload(warehouses, orders.feed)
        assert size(orders) <= 3 * of_one_load
        before = vacuums(orders)
        unload(warehouses.main, entry)
    assert vacuums(orders) == before + 1


def test_merges_of_a_tenth_add_up_to_a_vacuum(orders):
    start(orders, "mode: merge\nkey: id")
    for version in range(1, 7):
        orders.load(export(version, range(version, ROWS, 10)))
    assert 1 <= vacuums(orders) <= 3


def test_a_long_query_keeps_its_rows_and_small_merges_do_not_vacuum_in_vain(orders):
    start(orders, "mode: merge\nkey: id")
    with psycopg.connect(orders.dsn) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert versions(reader) == [("v000", ROWS)]
        orders.load(export(1))
        assert vacuums(orders) == 1
        for version in range(2, 5):
            orders.load(export(version, range(10)))
        assert (vacuums(orders), versions(reader)) == (1, [("v000", ROWS)])


def test_a_vacuum_that_cannot_start_fails_no_load_and_leaves_the_limits_as_they_were(orders, monkeypatch):
    monkeypatch.setitem(vacuuming._LIMITS, "lock_timeout", "10ms")
    start(orders, "mode: replace")
    limits = "SELECT current_setting('lock_timeout'), current_setting('statement_timeout')"
    with psycopg.connect(orders.dsn) as other, orders.warehouses() as warehouses:
        other.execute("LOCK orders IN SHARE UPDATE EXCLUSIVE MODE")
        before = warehouses.main.execute(limits).fetchone()
        assert orders.send(export(1)) == "loaded"
        reload(warehouses, orders.feed)
        assert (vacuums(orders), warehouses.main.execute(limits).fetchone()) == (0, before)


def test_a_table_that_is_someone_elses_loads_without_a_vacuum(orders):
    start(orders, "mode: replace")
    admin = make_conninfo(orders.dsn, user="postgres")
    # A database's owner may vacuum all that is in it.
    orders.sql(f"ALTER DATABASE {orders.sql('SELECT current_database()')[0][0]} OWNER TO postgres", admin)
    orders.sql("ALTER TABLE orders OWNER TO postgres; GRANT ALL ON orders TO PUBLIC", admin)
    assert (orders.send(export(1)), vacuums(orders)) == ("loaded", 0)
