"""A burst costs the same for each file, whatever Postgres last saw in the table of claims."""

from datetime import UTC, datetime

import pytest

from dropflow.ledger import claims, rows

FILES = 1_000


def claim_burst(ledger, prefix):
    keys = [f"{prefix}{number:040}" for number in range(FILES)]
    claims.add(ledger, [claims.Claim(key, "orders", key, datetime.now(UTC)) for key in keys])
    return keys


def rows_of_busiest_step(plan):
    return max(
        [plan["Actual Rows"] * plan["Actual Loops"], *map(rows_of_busiest_step, plan.get("Plans", []))]
    )


# Between bursts there are no claims, so that is how autovacuum usually finds their table.
@pytest.mark.parametrize("upkeep", ["ANALYZE", "VACUUM (TRUNCATE false)", "VACUUM ANALYZE"])
@pytest.mark.parametrize("changed", [64, FILES])
def test_a_change_handles_each_claim_a_few_times(orders, monkeypatch, upkeep, changed):
    handled, run = [], rows.run

    def explain_and_run(connection, query, **values):
        with connection.transaction(force_rollback=True):
            [([report],)] = run(connection, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", **values)
        handled.append(rows_of_busiest_step(report["Plan"]))
        return run(connection, query, **values)

    with orders.warehouses() as warehouses:
        ledger = warehouses.main
        claims.remove(ledger, claim_burst(ledger, "a"))
        ledger.execute(f"{upkeep} dropflow.claims")
        keys = claim_burst(ledger, "b")
        monkeypatch.setattr(rows, "run", explain_and_run)
        claims.set_settings(ledger, keys[:changed], "")
        claims.note_problem(ledger, keys[:changed], "The disk is full.")
        claims.start_try(ledger, keys[:changed])
        claims.end_try(ledger, keys[:changed], counts=False)
        claims.remove(ledger, keys[:changed])
        # The index also holds the versions of a row that each change and its rehearsal leave behind.
        assert changed <= max(handled) <= 10 * FILES
        assert {claim.claim_key for claim in claims.of_feed(ledger, "orders")} == set(keys[changed:])
