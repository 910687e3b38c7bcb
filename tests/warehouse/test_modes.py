"""Replace and merge, and moving between modes."""

from datetime import date

import psycopg
import pytest

from dropflow.errors import SettingsError

MODES = {"append": "mode: append", "replace": "mode: replace", "merge": "mode: merge\nkey: id"}
A, B = "id,v\n1,a\n", "id,v\n1,b\n"


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_b_a_ends_with_a(orders, mode):
    orders.configure(MODES[mode])
    outcomes = orders.run(*[orders.claim(text) for text in (A, B, A, A)][::-1])
    assert [outcome.state for outcome in outcomes] == ["loaded", "loaded", "loaded", "duplicate"]
    assert orders.rows("v") == [("a",)]


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_claim_left_by_a_failed_run_goes_before_later_ones(orders, mode):
    orders.configure(MODES[mode])
    orders.sql("CREATE TABLE orders ()")
    first = orders.claim(A)
    with pytest.raises(SettingsError):
        orders.run(first)
    orders.sql("DROP TABLE orders")
    orders.run(orders.claim(B))
    orders.run(first)
    assert (orders.rows("v"), orders.states()) == ([("b",)], ["loaded", "loaded"])


def test_a_reader_keeps_the_old_rows_and_does_not_hold_up_a_replace(orders):
    orders.configure(MODES["replace"])
    orders.load(A)
    with psycopg.connect(orders.dsn) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert reader.execute("SELECT v FROM orders").fetchall() == [("a",)]
        orders.load(B)
        assert reader.execute("SELECT v FROM orders").fetchall() == [("a",)]
    assert orders.rows("v") == [("b",)]


def test_a_bad_file_replaces_nothing(orders):
    orders.configure("mode: replace\ntypes: {id: integer}")
    orders.load(A)
    assert orders.load("id,v\nx,b\n").state == "quarantined"
    assert orders.rows("v") == [("a",)]


def test_merge_updates_the_files_columns_by_their_typed_key(orders):
    orders.configure("mode: merge\nkey: [shop, id]\ntypes: {id: integer}")
    orders.load("shop,id,v,w\nx,1,kept,old\ny,1,kept,kept\n")
    orders.sql("ALTER TABLE orders ADD UNIQUE (shop, id)")
    assert orders.load("id,shop,w\n01,x,new\n2,x,added\n").rows == 2
    assert orders.rows("shop", "id", "v", "w") == [
        ("y", 1, "kept", "kept"),
        ("x", 1, "kept", "new"),
        ("x", 2, None, "added"),
    ]


def add_dependants(orders, action="CASCADE"):
    orders.sql(
        f"""
        ALTER TABLE orders ADD UNIQUE (id), ADD tier text DEFAULT 'new';
        UPDATE orders SET tier = 'gold';
        CREATE TABLE lines (id text REFERENCES orders (id) ON DELETE {action});
        INSERT INTO lines SELECT id FROM orders;
        CREATE TABLE audit (event text);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO audit VALUES (tg_op || coalesce(new.id, old.id)); RETURN NULL; END $$;
        CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION audit();
        """
    )


def test_foreign_keys_triggers_and_own_columns_survive_a_merge(orders):
    orders.configure(MODES["merge"])
    orders.load("id,v\n1,a\n2,a\n")
    add_dependants(orders)
    orders.load("id,v\n2,b\n3,b\n")
    assert orders.rows("id", "v", "tier") == [("1", "a", "gold"), ("2", "b", "gold"), ("3", "b", "new")]
    assert orders.sql("SELECT id FROM lines ORDER BY 1") == [("1",), ("2",)]
    assert orders.sql("SELECT event FROM audit") == [("UPDATE2",), ("INSERT3",)]


def test_replace_with_a_key_updates_adds_and_deletes_by_it(orders):
    orders.configure("mode: replace\nkey: id")
    orders.load("id,v,w\n1,a,x\n2,a,x\n")
    add_dependants(orders)
    orders.load("id,v\n2,b\n3,b\n")
    assert orders.rows("id", "v", "w", "tier") == [("2", "b", None, "gold"), ("3", "b", None, "new")]
    assert orders.sql("SELECT id FROM lines") == [("2",)]
    assert orders.sql("SELECT event FROM audit") == [("DELETE1",), ("UPDATE2",), ("INSERT3",)]
    assert "same key" in orders.load("id,v\n2,c\n2,d\n").reason


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "SET DEFAULT", "NO ACTION"])
def test_replace_without_a_key_fires_no_cascade_and_names_the_cure(orders, action):
    orders.configure(MODES["replace"])
    orders.load(A)
    add_dependants(orders, action)
    assert "`key`" in orders.load(B).reason
    orders.configure("mode: replace\nkey: id")
    orders.retry()
    assert orders.sql("SELECT v FROM orders JOIN lines USING (id)") == [("b",)]


def test_appended_rows_that_share_a_key_become_one_when_a_merge_brings_it(orders):
    orders.load("id,v,w\n1,a,first\n1,a,last\n2,a,first\n2,a,last\n")
    orders.configure(MODES["merge"])
    orders.load(B, "b.csv")
    assert orders.rows("id", "v", "w") == [("2", "a", "first"), ("2", "a", "last"), ("1", "b", "last")]


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_the_latest_file_is_no_duplicate_once_the_settings_that_read_it_change(orders, mode):
    text, typed = "id,day\n1,03/04/2026\n", MODES[mode] + "\ntypes: {day: date}\n"
    orders.configure(typed + "date_format: '%m/%d/%Y'")
    orders.load(text)
    orders.configure(typed + "date_format: '%m/%d/%Y'\nkeep_archive_days: 5  # not about reading")
    assert orders.load(text).state == "duplicate"
    orders.configure(typed + "date_format: '%d/%m/%Y'")
    assert [orders.load(text).state for _ in range(2)] == ["loaded", "duplicate"]
    assert orders.rows("day") == [(date(2026, 4, 3),)]


def test_files_wait_while_the_settings_file_is_gone(orders):
    orders.configure(MODES["merge"])
    orders.load(A)
    orders.feed.settings_path.unlink()
    with pytest.raises(SettingsError, match=r"orders\.yaml is gone"):
        orders.load(B)
    assert (orders.files_in("waiting"), orders.rows("v")) == (["a.csv"], [("a",)])
    orders.configure("")
    orders.load()
    orders.feed.settings_path.unlink()
    orders.load("id,v\n1,c\n")
    assert orders.rows("v") == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id,v\n7,a\n8,b\n7,c\n", "rows 1 and 3 have the same key (id = '7')"),
        ("id,v\n7,a\n,b\n", "empty"),
        ("v,w\na,b\n", "no column id"),
    ],
)
def test_merge_refuses_rows_it_cannot_tell_apart(orders, text, reason):
    orders.configure(MODES["merge"])
    orders.load(A)
    assert reason in orders.load(text).reason
    assert orders.rows("v") == [("a",)]


def test_the_keys_index_follows_the_settings(orders):
    query = "SELECT substring(indexdef FROM 'btree.*') FROM pg_indexes WHERE tablename = 'orders'"
    steps = [(MODES["merge"], {"btree (id)"}), ("mode: merge\nkey: v", {"btree (v)"}), ("", set())]
    for number, (yaml, expected) in enumerate(steps):
        orders.configure(yaml)
        orders.load(f"id,v\n{number},{number}\n")
        assert {index for (index,) in orders.sql(query) if index} == expected


def test_a_long_batch_of_merges_can_change_the_table_as_it_goes(orders):
    orders.configure(MODES["merge"])
    orders.run(
        *[
            orders.claim(f"id,a,c{number // 8}\n1,x,{number}\n" if number else "id,a\n1,x\n")
            for number in range(20)
        ]
    )
    assert orders.rows("c0", "c2") == [("7", "19")]
