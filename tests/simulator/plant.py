"""The calendar and the devices, and the record of all that is done to them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

ZONES = ("Europe/Lisbon", "America/Detroit", "Asia/Seoul", "Australia/Melbourne", "Europe/Warsaw", "UTC")
ROTAS = ((0, 24, 7), (0, 24, 7), (0, 24, 6), (0, 24, 5), (6, 22, 5), (5, 23, 6), (7, 23, 7))
"""First hour, last hour, and working days a week."""
NAMES = {
    "site": ("site", "plant", "hall", "factory"),
    "line": ("line", "cell", "lane", "area"),
    "hardware": ("hardware", "board", "chassis", "accelerator"),
    "sensor": ("sensor", "optics", "probe", "scanner"),
    "model": ("model", "detector", "weights"),
    "software": ("firmware", "runtime", "kernel", "os"),
    "product": ("product", "recipe", "sku"),
}


def pick(rng, options):
    return options[rng.integers(len(options))]


@dataclass
class Effect:
    """A shift of some metrics on some devices, in standard deviations of one window."""

    rows: slice
    devices: np.ndarray
    envelope: np.ndarray | float
    """By row and device."""
    signature: np.ndarray


class Plant:
    """Rows are windows, and devices are indices into `devices`."""

    def __init__(self, rng, size, weeks, minutes, rough):
        self.rng, self.size, self.weeks, self.rough = rng, size, weeks, rough
        drawn = pick(rng, (10, 15, 15, 20, 30, 60))
        self.minutes = minutes or drawn
        self.zone = pick(rng, ZONES)
        self.names = {role: pick(rng, options) for role, options in NAMES.items()}
        self._lay_out_time()
        self._lay_out_devices()
        self._lay_out_rota()
        self.busy = np.zeros_like(self.present)
        """Where a fault or a pattern is, so that others can keep clear of it."""
        self.effects: list[Effect] = []
        self.changes: list[tuple] = []
        self._versions = 1

    def _lay_out_time(self):
        monday = datetime(2024, 1, 1, tzinfo=ZoneInfo(self.zone)) + timedelta(weeks=int(self.rng.integers(100)))
        self.times = int(monday.timestamp()) + np.arange(self.rows(self.weeks * 168)) * self.minutes * 60
        local = pl.from_epoch(pl.Series(self.times)).dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        self.hour = local.dt.hour().to_numpy() + local.dt.minute().to_numpy() / 60
        self.weekday = local.dt.weekday().to_numpy().astype(int) - 1

    def _lay_out_devices(self):
        rng, size = self.rng, self.size
        prefix = pick(rng, ("edge-", "cam", "st-", "node_", "0"))
        self.devices = np.array([f"{prefix}{number + 1:03}" for number in range(size)])
        line = np.arange(size) // min(rng.integers(3, 7), max(size // 4, 1))
        per_site = min(rng.integers(3, 5), max((line[-1] + 1) // 2, 1))
        kinds = max(3, size // 14)
        self.groups = {
            "site": line // per_site,
            "line": line,
            "hardware": rng.integers(kinds, size=size),
            "sensor": rng.integers(kinds + 1, size=size),
        }

    def _lay_out_rota(self):
        rng = self.rng
        rotas = [pick(rng, ROTAS)] * (self.groups["site"][-1] + 1)
        if rng.random() < 0.3:
            rotas[-1] = pick(rng, ROTAS)
        working = [(self.hour >= first) & (self.hour < last) & (self.weekday < days) for first, last, days in rotas]
        self.present = np.stack(working, axis=1)[:, self.groups["site"]]
        self.installed = np.zeros(self.size, int)
        if self.rough:
            for device in rng.choice(self.size, max(self.size // 12, 1), replace=False):
                self.installed[device] = rng.uniform(0.3, 0.85) * len(self.times)
                self.present[: self.installed[device], device] = False

    def rows(self, hours):
        return max(round(hours * 60 / self.minutes), 1)

    def moment(self, row):
        return datetime.fromtimestamp(round(self.times[0] + row * self.minutes * 60), UTC)

    def stamp(self, row):
        return self.moment(row).strftime("%Y-%m-%dT%H:%M:%SZ")

    def value(self, role, number):
        return f"{self.names[role][:3]}-{number + 1}"

    def group(self, role):
        """The devices that have one value of an attribute, and that value."""
        number = pick(self.rng, self.groups[role])
        return np.flatnonzero(self.groups[role] == number), {self.names[role]: self.value(role, number)}

    def some(self, low, high):
        """Between `low` and `high` devices that have nothing in common."""
        count = min(self.rng.integers(low, high + 1), max(self.size // 2, 1))
        return np.sort(self.rng.choice(self.size, count, replace=False))

    def version(self):
        self._versions += 1
        return f"{self._versions // 10 + 1}.{self._versions % 10}"

    def change(self, row, devices, domain, component, new, until=None):
        """`new=None` restores the value before."""
        rows = np.broadcast_to(row, len(devices)).tolist()
        self.changes += [(at, device, domain, component, new, until) for at, device in zip(rows, devices, strict=True)]
