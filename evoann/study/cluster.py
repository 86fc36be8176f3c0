"""Trials on a Dask cluster whose workers share no disk, and may come and go."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any

from evoann.data.dataset import Dataset
from evoann.errors import InputError
from evoann.study.store import Outcome
from evoann.study.trial import Trial, check_portable, failure, pack, run_packed

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
_ATTEMPTS = 5


def run_on_cluster(trials: Sequence[Trial], address: str, keep: Callable[[Outcome], None]) -> None:
    """Run `trials` on the workers of the scheduler at `address`, and `keep` each outcome."""
    check_portable(trials)
    with _connect(address) as client:
        try:
            _Dispatcher(client, trials, keep).run()
        except InputError:
            raise
        except Exception as error:
            running = client.status == "running"
            remedy = "Install evoann on its scheduler and workers" if running else "Start it again"
            raise InputError(
                f"The Dask cluster at {address} failed ({type(error).__name__}: {error}). "
                f"Finished trials are kept. {remedy}, and run the study again."
            ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'evoann[dask]'.") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start `dask scheduler`, "
            "and give the address that it prints."
        ) from None


class _Dispatcher:
    def __init__(
        self, client: Any, trials: Sequence[Trial], keep: Callable[[Outcome], None]
    ) -> None:
        self._client = client
        self._keep = keep
        self._waiting = deque((trial, 1) for trial in trials)
        self._running: dict[Any, tuple[Trial, int]] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._sent: dict[Dataset, Any] = {}
        self._failed_sends = 0

    def run(self) -> None:
        threads = 1
        while self._waiting or self._running:
            before, threads = threads, sum(self._client.nthreads().values())
            if before and not threads:
                log.warning("The Dask scheduler has no workers. Waiting for one.")
            while self._waiting and len(self._running) < 2 * threads and self._submit_next():
                pass
            try:
                self._collect(self._ended.get(timeout=_POLL_SECONDS))
            except Empty:
                continue

    def _submit_next(self) -> bool:
        trial, _ = self._waiting[0]
        if (data := self._broadcast(trial.dataset)) is None:
            return False
        future = self._client.submit(run_packed, pack(trial.recipe), data, pure=False)
        self._running[future] = self._waiting.popleft()
        future.add_done_callback(self._ended.put)
        return True

    def _broadcast(self, dataset: Dataset) -> Any:
        """Send `dataset` to every worker: once, or again if all who held it have died."""
        if dataset not in self._sent or self._sent[dataset].status != "finished":
            needed = {trial.dataset for trial, _ in self._running.values()}
            self._sent = {held: data for held, data in self._sent.items() if held in needed}
            try:
                (data,) = self._client.scatter([dataset], broadcast=True, hash=False, direct=False)
            except (OSError, KeyError, CancelledError):  # A worker died as it was being sent.
                self._failed_sends += 1
                if self._failed_sends > 10 * _ATTEMPTS:
                    raise
                return None
            self._sent[dataset], self._failed_sends = data, 0
        return self._sent[dataset]

    def _collect(self, future: Any) -> None:
        """Keep a trial's outcome, or submit it again if it was lost with a worker."""
        from distributed import KilledWorker

        trial, attempt = self._running.pop(future)
        try:
            outcome = future.result(timeout=_CONNECT_SECONDS)
        except (CancelledError, KilledWorker, TimeoutError) as error:
            if attempt < _ATTEMPTS:
                self._waiting.appendleft((trial, attempt + 1))
                return
            outcome = failure(trial.recipe, f"The cluster lost it {attempt} times: {error!r}")
        self._keep(outcome)
