"""Installing one conda package and what it needs, with a progress bar."""

import asyncio
import platform
from pathlib import Path

import rattler
from rattler.exceptions import SolverError
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from ...model.errors import WireloomError


def install(program: str, spec: str, *, channel: str, prefix: Path, downloads: Path) -> None:
    """Install the package that `spec` names into `prefix`. `downloads` is scratch space."""
    console = Console(stderr=True)
    console.print(f"Fetching {program} from {channel} (first use only)", highlight=False, markup=False)
    columns = TextColumn(program), BarColumn(), DownloadColumn()
    try:
        with Progress(*columns, console=console, redirect_stdout=False) as progress:
            bar = _DownloadBar(progress)  # type: ignore[abstract]  # rattler's other hooks are optional.
            asyncio.run(_install(spec, channel, prefix, downloads, bar))
    except SolverError as error:
        raise WireloomError(
            f"{channel} has no build of {spec} for {platform.system()} on {platform.machine()} "
            f"({_one_line(error)}). Install {program} yourself and put it on PATH."
        ) from None
    except Exception as error:  # rattler's errors have no common root.
        raise WireloomError(
            f"cannot fetch {program} from {channel} ({_one_line(error)}). Check the network, HTTPS_PROXY "
            f"and free disk space, or install {program} yourself and put it on PATH."
        ) from None


class _DownloadBar(rattler.InstallerReporter):
    """One bar for the bytes of all packages. Each hook's result is passed to the next as a token."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=None)
        self._received: dict[int, int] = {}

    def expect(self, size: int) -> None:
        self._progress.update(self._task, total=size)

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received.values()))


async def _install(spec: str, channel: str, prefix: Path, downloads: Path, bar: _DownloadBar) -> None:
    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    bar.expect(sum(record.size or 0 for record in records))
    await rattler.install(records, prefix, cache_dir=downloads / "packages", reporter=bar)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
