"""Dropflow, on its shipped defaults."""

from benchmarks.side import Kind, Side


class Dropflow(Side):
    name = "dropflow"

    def _start_feeds(self, names: list[str], kind: Kind, apart: float) -> None:
        self.wait_for_dags(*(f"feed_{name}" for name in names))

    def _forget_feeds(self, names: list[str]) -> None:
        for name in names:
            self.empty(name)

    def notice(self, dag_file: str) -> None:
        """Dropflow watches dags/ itself."""

    def feed_count(self) -> int:
        return sum(path.is_dir() for path in (self.data / "feeds").iterdir())

    def rows_loaded(self, feed: str) -> int:
        # The ledger's entries commit with the rows, and are far fewer.
        query = "SELECT coalesce(sum(rows), 0) FROM dropflow.files WHERE feed = %s AND state = 'loaded'"
        [(rows,)] = self.warehouse.execute(query, (feed,))
        return int(rows)

    def empty(self, feed: str) -> None:
        self.warehouse.execute(f"DROP TABLE IF EXISTS {feed}")
        self.warehouse.execute("DELETE FROM dropflow.files WHERE feed = %s", (feed,))
