"""Timing a job in a process of its own, so that no cache is warm and its peak memory is known."""

from __future__ import annotations

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import rbnc
from osgeo import gdal

from .table import Measure

_PATIENCE = 10  # seconds: a longer run is not repeated


class WrongOutputError(Exception):
    """A job was timed, but its result is not right."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise WrongOutputError(complaint)


@dataclass(frozen=True)
class Bench:
    """Functions must be named at a module's top level, and their arguments be picklable."""

    folder: Path  # for inputs and outputs; removed after the job
    repeats: int
    size: float  # the share of each input's stated size to use
    warm: bool = False  # time the second run in its process, when all code has been loaded

    def python(self, function: Callable[..., Any], *arguments: Any, qgis: bool = False) -> Measure:
        """Time `function(*arguments)`. With `qgis`, Processing is started beforehand."""
        return self._best("Python", partial(function, *arguments), qgis)

    def processing(self, algorithm: str, **parameters: Any) -> Measure:
        """Time `processing.run`, for example of "rbnc:warpraster"."""
        return self._best("Processing", partial(_run, algorithm, _plain(parameters)), True)

    def command(self, *words: Any) -> Measure:
        """Time a program, from its start to its end."""
        run = partial(_call, [str(word) for word in words], self.folder / "profile")
        return self._best(Path(words[0]).name, run, False, resource.RUSAGE_CHILDREN)

    def algorithm(self, algorithm: str, **parameters: Any) -> Iterator[Measure]:
        """Time an algorithm through `processing.run`, and through qgis_process where that works."""
        yield self.processing(algorithm, **parameters)
        if self._enable_plugin():
            lists = {key: v if isinstance(v, list) else [v] for key, v in parameters.items()}
            pairs = (f"{key}={value}" for key in lists for value in lists[key])
            yield self.command("qgis_process", "run", algorithm, "--", *pairs)

    def _enable_plugin(self) -> bool:
        plugin = self.folder / "profile/profiles/default/python/plugins/rbnc"
        if not plugin.exists():
            plugin.parent.mkdir(parents=True, exist_ok=True)
            plugin.symlink_to(Path(rbnc.__file__).parent)
        try:
            _call(["qgis_process", "plugins", "enable", "rbnc"], self.folder / "profile")
        except WrongOutputError as error:
            return "already enabled" in str(error)
        return True

    def _best(
        self, through: str, job: Callable[[], Any], qgis: bool, who: int = resource.RUSAGE_SELF
    ) -> Measure:
        runs: list[Measure] = []
        profile = self.folder / "settings" if qgis else None
        while not runs or (len(runs) < self.repeats and runs[-1].seconds < _PATIENCE):
            with ProcessPoolExecutor(1, get_context("spawn")) as child:
                runs.append(child.submit(_timed, through, job, profile, who, self.warm).result())
        return min(runs, key=lambda run: run.seconds)


def _timed(
    through: str, job: Callable[[], Any], profile: Path | None, who: int, warm: bool
) -> Measure:
    gdal.UseExceptions()
    if profile:
        from rbnc.scripts.headless import start_processing

        start_processing(profile)
    if warm:
        job()
    before, start = resource.getrusage(who), time.perf_counter()
    result = job()
    seconds, after = time.perf_counter() - start, resource.getrusage(who)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    peak = after.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    if who == resource.RUSAGE_SELF and sys.platform == "linux":
        # There, ru_maxrss starts from the parent's peak.
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return Measure(through, seconds, cpu_seconds, peak / 1024, result)


def _plain(parameters: dict[str, Any]) -> dict[str, Any]:
    return {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}


def _run(algorithm: str, parameters: dict[str, Any]) -> dict[str, Any]:
    outputs = sys.modules["processing"].run(algorithm, parameters)
    return {key: v for key, v in outputs.items() if isinstance(v, (str, int, float))}


def _call(words: Sequence[str], profile: Path) -> None:
    require(shutil.which(words[0]), f"There is no program {words[0]}.")
    settings = {"QGIS_CUSTOM_CONFIG_PATH": str(profile), "QT_QPA_PLATFORM": "offscreen"}
    done = subprocess.run(words, env={**os.environ, **settings}, capture_output=True, text=True)
    require(done.returncode == 0, f"{' '.join(words)} failed: {done.stdout}{done.stderr}")
