"""What the device says about itself."""

import math
import platform
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil


def operating_system() -> str:
    with suppress(OSError):
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']} (Linux {platform.release()})"
    return platform.platform()


class SystemMetrics:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._process = psutil.Process()
        self._cpu = (0.0, 0.0)
        self.read()

    def read(self) -> dict[str, float]:
        """Each stands alone, since a container or a board may hide any of them."""
        readers: dict[str, Callable[[], float]] = {
            "cpu_percent": self._cpu_percent,
            "memory_percent": lambda: psutil.virtual_memory().percent,
            "process_memory_mb": lambda: self._process.memory_info().rss / 1e6,
            "disk_percent": lambda: psutil.disk_usage(self._folder).percent,
            "temperature_c": lambda: max(
                each.current for chip in psutil.sensors_temperatures().values() for each in chip
            ),
        }
        metrics = {}
        for name, reader in readers.items():
            with suppress(Exception):
                metrics[name] = round(float(reader()), 2)
        return {name: value for name, value in metrics.items() if math.isfinite(value)}

    def _cpu_percent(self) -> float:
        """Since the last reading. psutil's own figure is kept by thread, where the program may reset it."""
        times = psutil.cpu_times()._asdict()
        idle = times["idle"] + times.get("iowait", 0)
        total = sum(times.values()) - times.get("guest", 0) - times.get("guest_nice", 0)
        (idle_before, total_before), self._cpu = self._cpu, (idle, total)
        return float(min(max(100 * (1 - (idle - idle_before) / (total - total_before)), 0), 100))
