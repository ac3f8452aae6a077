"""Settings that say where and how a job runs. They never change a record."""

from pathlib import Path

from pydantic import Field

from .settings import Settings


class ClusterOptions(Settings):
    workers: int | None = Field(None, ge=1, le=1024)
    """Local workers, of one core each. By default every core is used."""
    scheduler: str | None = None
    """Run on this Dask scheduler: tcp://…, tls://… or a scheduler file."""
    wait: float = Field(60, ge=0)
    """Seconds to wait for the scheduler, and for its first worker."""
    performance_report: Path | None = None
    """Save Dask's performance report to this HTML file."""
    quiet: bool = False
    """Show no progress and no summary."""

    def _check(self) -> None:
        if self.workers and self.scheduler:
            raise ValueError("workers starts a local cluster, so it cannot go with scheduler")
        report = self.performance_report
        if report and (report.is_dir() or report.parts[0].endswith(":")):
            raise ValueError("performance_report must name a file on a disk, not a folder or URL")


class BuildOptions(Settings):
    out: str
    """The dataset: a folder or URL."""
    store: str | None = None
    """The Zarr store: a folder or URL. [<out>.zarr]"""
    overwrite: bool = False
    """Replace a dataset that was made from other settings or inputs."""


class IngestOptions(Settings):
    store: str
    """The Zarr store: a folder or URL."""
    repair: bool = False
    """Read the store back, and mend any damage."""


class ExploreOptions(Settings):
    out: str
    """The HTML page."""
    store: str | None = None
    """The Zarr store: a folder or URL. [a temporary one]"""


VERB_OPTIONS: dict[str, type[Settings]] = {
    "build": BuildOptions,
    "ingest": IngestOptions,
    "explore": ExploreOptions,
}
PLACES = {"out", "store", "performance_report"}
