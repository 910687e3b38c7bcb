"""Random drops, resends, resumes, retries, unloads and kills end as a simple model says.

The model knows only this: the table is what the files give, applied whole and in the order they began.
"""

import os
import random
import signal
import traceback
from dataclasses import dataclass, field

import psycopg
import pytest

from dropflow.cli import main
from dropflow.ledger import entries
from dropflow.store import DiskStore
from tests.warehouse.test_order import next_tick

SEEDS = range(int(os.environ.get("DROPFLOW_MODEL_SEEDS", "2")))
STEPS = 30
MODES = {
    "append": "resend: replace",
    "replace": "mode: replace",
    "keyed replace": "mode: replace\nkey: id",
    "merge": "mode: merge\nkey: id",
}
# Some keys are the start of others, and come last in a line, so that a cut can turn one into another.
KEYS = ["1", "12", "123", "2", "25", "3", "4", "40"]
KILL_POINTS = [
    (DiskStore, "move_in"),
    (psycopg.Copy, "write"),
    (entries, "record"),
    (DiskStore, "archive_from_quarantine"),
    (DiskStore, "sync"),
    (DiskStore, "archive"),
]
GATE = """
CREATE TABLE closed_gate ();
CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF new.v LIKE 'gated%' AND EXISTS (SELECT FROM closed_gate) THEN RAISE 'the gate is closed'; END IF;
    RETURN new;
END $$;
CREATE TRIGGER gate BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION gate();
INSERT INTO closed_gate DEFAULT VALUES
"""


@dataclass(eq=False)
class File:
    name: str
    rows: list = field(default_factory=list)
    counts: bool = True

    @property
    def text(self):
        return "v,id\n" + "".join(f'"{value}",{key}\n' for value, key in self.rows)


class Story:
    def __init__(self, orders, mode, seed):
        self.orders, self.mode, self.chance = orders, mode, random.Random(f"{mode} {seed}")
        self.files, self.gated, self.told, self.values = [], [], [], 0
        orders.configure(MODES[mode])
        self.send(self.new_file())
        orders.sql(GATE)

    def expected(self):
        files = [file for file in self.files if file.counts]
        if self.mode == "merge":
            return sorted({key: (value, key) for file in files for value, key in file.rows}.values())
        return sorted(row for file in (files if self.mode == "append" else files[-1:]) for row in file.rows)

    def new_rows(self, taken=(), prefix=""):
        free = [key for key in KEYS if key not in taken]
        keys = self.chance.sample(free, min(len(free), self.chance.randint(1, 3)))
        self.values += len(keys)
        return [(f"{prefix}v,\n{self.values - index}", key) for index, key in enumerate(keys)]

    def new_file(self, prefix=""):
        self.files.append(File(f"{len(self.files)}.csv", self.new_rows(prefix=prefix)))
        return self.files[-1]

    def an_earlier_file(self):
        latest_of_name = {file.name: file for file in self.files}
        return self.chance.choice(
            [file for file in latest_of_name.values() if self.may_come_again(file)] or [None]
        )

    def may_come_again(self, file):
        return file.counts and not file.rows[0][0].startswith("gated")

    def send(self, file, text=None):
        self.told.append((file.name, file.text if text is None else text))
        self.orders.drop(file.text if text is None else text, file.name)
        self.run()

    def run(self):
        if self.chance.random() < 0.3:
            self.run_until_killed(*self.chance.choice(KILL_POINTS))
        self.orders.run_feed()

    def run_until_killed(self, owner, step):
        self.told.append(f"kill after {step}")
        if child := os.fork():
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGKILL)
            return
        try:
            real = getattr(owner, step)
            setattr(owner, step, lambda *given: (real(*given), os.kill(os.getpid(), signal.SIGKILL)))
            self.orders.run_feed()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)

    # The steps

    def drop(self):
        self.send(self.new_file())

    def drop_again(self):
        if earlier := self.an_earlier_file():
            self.files.append(File(f"{len(self.files)}.csv", earlier.rows, counts=self.mode != "append"))
            self.send(self.files[-1])

    def resend(self):
        if earlier := self.an_earlier_file():
            kept = earlier.rows[self.chance.randrange(2) :]  # it has grown, or it is corrected
            earlier.counts = self.mode != "append"
            self.files.append(File(earlier.name, kept + self.new_rows([key for _, key in kept])))
            self.send(self.files[-1])

    def resume(self):
        file = self.new_file()
        first, second = sorted(self.chance.sample(range(1, len(file.text)), 2))
        self.send(file, file.text[:first])
        self.send(file, file.text[first:second])
        if self.chance.random() < 0.5:
            self.drop()
        self.send(file, file.text[second:])

    def cut_and_send_again(self):
        file = self.new_file()
        self.send(file, file.text[: -self.chance.randint(1, 6)])
        self.send(file)

    def send_slowly(self):
        file = self.new_file()
        with self.orders.drop(file.text[:7], file.name).open("a") as sender:
            next_tick(self.orders)
            self.drop()
            sender.write(file.text[7:])
        self.told.append(f"close {file}")
        self.run()

    def drop_a_refused_file(self):
        self.gated.append(file := self.new_file("gated"))
        file.counts = False
        self.send(file)

    def retry(self):
        self.orders.sql("DELETE FROM closed_gate")
        assert main(["retry", "orders"]) == 0
        self.run()
        for file in self.gated:
            file.counts = True
        self.gated = []
        self.orders.sql("INSERT INTO closed_gate DEFAULT VALUES")

    def unload(self):
        if self.mode == "append" and (file := self.an_earlier_file()):
            query = f"""
                SELECT load_id FROM dropflow.files WHERE name = '{file.name}' AND state = 'loaded'
                AND superseded_by IS NULL AND continues IS NULL
            """
            for (load_id,) in self.orders.sql(query):
                assert main(["unload", str(load_id)]) == 0
            file.counts = False


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", MODES)
def test_the_table_is_the_models(orders, mode, seed):
    story = Story(orders, mode, seed)
    steps = [
        *(story.drop, story.drop_again, story.resend, story.resume, story.cut_and_send_again),
        *(story.send_slowly, story.drop_a_refused_file, story.retry, story.unload),
    ]
    for step in story.chance.choices(steps, k=STEPS):
        story.told.append(step.__name__)
        step()
        told = "\n".join(map(repr, story.told[-12:]))
        assert sorted(orders.rows("v", "id")) == story.expected(), told
        assert orders.files_in("quarantine") == sorted(file.name for file in story.gated), told
    assert orders.files_in("processing") == orders.files_in("waiting") == []
