"""Three machines with skewed clocks do anything in any order. They end equal, and lose no change but to a later one."""

import random
import string
from datetime import timedelta

from support.stores import files_holding

STEPS = ("say", "say", "say again", "edit", "edit", "pin", "pin", "forget", "restore", "purge", "recall", *["sync"] * 6)


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(60 if metafunc.config.getoption("--long") else 4))


class World:
    """Knows which changes each machine and the remote have seen, and so which came after which."""

    def __init__(self, machines, address, project, seed):
        self.machines, self.address, self.project, self.random = machines, address, project, random.Random(seed)
        #: Each is a memory's id, a field, a value, and the numbers of the changes that its machine had seen.
        self.changes = []
        self.seen = {each: set() for each in (*machines, address)}
        self.purged, self.repeated, self.texts = set(), set(), {}

    def sentence(self):
        return " ".join("".join(self.random.choices(string.ascii_lowercase, k=7)) for _ in range(3))

    def note(self, machine, memory_id, field, value):
        self.changes.append((memory_id, field, value, set(self.seen[machine])))
        self.seen[machine].add(len(self.changes) - 1)
        if field == "text":
            self.texts[value] = memory_id

    def sync(self, machine):
        machine.sync_with(self.address)
        self.seen[machine] |= self.seen[self.address]
        self.seen[self.address] = set(self.seen[machine])

    def step(self):
        machine, step = self.random.choice(self.machines), self.random.choice(STEPS)
        records = sorted(machine.all().values(), key=lambda record: record.text)
        if step == "sync":
            self.sync(machine)
        elif step == "say again" and self.texts:
            # Which of its changes then holds is tested by example. Here it only has to be the same everywhere.
            text = self.random.choice(list(self.texts))
            self.repeated |= {self.texts[text], machine.remember(text, kind="semantic", scope="global").memory.id}
        elif step.startswith("say") or not records:
            memory = machine.remember(self.sentence(), kind="semantic", scope="global").memory
            for field in ("text", "pinned", "status"):
                self.note(machine, memory.id, field, getattr(memory, field))
        else:
            self.change(machine, step, self.random.choice(records))

    def change(self, machine, step, record):
        if step == "edit":
            self.note(machine, record.id, "text", machine.edit(record.id, text=self.sentence()).text)
        elif step == "pin" and record.is_active:
            self.note(machine, record.id, "pinned", machine.pin(record.id, not record.pinned).pinned)
        elif step in ("forget", "restore"):
            changed = machine.forget(record.id) if record.is_active else machine.restore(record.id)
            self.note(machine, record.id, "status", changed.status)
        elif step == "purge":
            self.purged.add(machine.forget(record.id, purge=True).id)
        else:
            machine.context(record.text, project=self.project, session=self.sentence())

    def latest(self, memory_id, field):
        """The values that no change which knew of them has overwritten."""
        own = {number: each for number, each in enumerate(self.changes) if each[:2] == (memory_id, field)}
        return {each[2] for number, each in own.items() if not any(number in other[3] for other in own.values())}


def test_machines_end_equal_and_lose_no_deliberate_change(machine, remote_address, project, seed):
    machines = [machine(f"machine{hours}", skew=timedelta(hours=hours)) for hours in (-9, 0, 7)]
    world = World(machines, remote_address, project, seed)
    for _ in range(60):
        world.step()
    for each in machines * 3:
        world.sync(each)

    machines.append(machine("new"))
    machines[-1].sync_with(remote_address)
    for each in machines:
        assert each.state() == machines[0].state()
    ended = machines[0].all()
    assert world.purged.isdisjoint(ended)
    for memory_id in set(world.texts.values()) - world.purged - world.repeated:
        for field in ("text", "pinned", "status"):
            assert getattr(ended[memory_id], field) in world.latest(memory_id, field)
    for text, memory_id in world.texts.items():
        if memory_id in world.purged - world.repeated:
            assert [path for each in machines for path in files_holding(each.folder, text)] == []
