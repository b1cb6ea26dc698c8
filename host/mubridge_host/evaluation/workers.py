"""Where the work runs: in this process, in joblib's, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from joblib import Parallel, delayed

from mubridge.errors import MubridgeError

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
_KEPT = "Finished folds are kept: run the same command to go on."

#: Applies a function to items, and yields (position, result) as each is finished.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[tuple[int, Any]]]


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[Spread]:
    if not jobs:
        raise MubridgeError("--jobs cannot be 0. Give 1 or more, or -1 to use every core.")
    if scheduler is None:
        yield partial(_locally, jobs)
    else:
        with _connect(scheduler) as client:
            yield partial(_on_cluster, client)


def _numbered(position: int, function: Callable[[Any], Any], item: Any) -> tuple[int, Any]:
    return position, function(item)


def _locally(jobs: int, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    parallel = Parallel(jobs, "loky", return_as="generator_unordered", batch_size=1)  # pyright: ignore[reportArgumentType]
    try:
        yield from parallel(delayed(_numbered)(i, function, item) for i, item in enumerate(items))
    except BrokenExecutor as error:
        raise MubridgeError(
            f"A worker died, perhaps for want of memory; fewer --jobs need less. {_KEPT}"
        ) from error


def _version() -> str:
    return metadata.version("mubridge")


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise MubridgeError(
            f"Cannot reach a Dask scheduler at {address}. Give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError as error:
            raise MubridgeError(
                f"The scheduler at {address} has no workers. Start some with `dask worker`."
            ) from error
        try:
            versions = set(client.run(_version).values())
        except Exception:  # without mubridge, a worker cannot even unpickle the question
            versions = None
        if versions != {_version()}:
            raise MubridgeError(
                f"Not every worker at {address} has mubridge[host] {_version()}. Install it there."
            )
        yield client


def _on_cluster(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Not through joblib's Dask backend, which runs the work here if the cluster has one thread,
    and is never told of a task that killed its workers.
    """
    from distributed import KilledWorker, as_completed

    # Inside a partial, Dask does not take our dataclasses apart in search of futures.
    calls = (partial(_numbered, i, function, item) for i, item in enumerate(items))
    for future in as_completed([client.submit(c, pure=False) for c in calls], loop=client.loop):
        try:
            yield future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            raise MubridgeError(f"The cluster lost a worker or its scheduler. {_KEPT}") from error
