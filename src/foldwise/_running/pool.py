"""All pending fits, run in one joblib pool."""

from collections.abc import Iterable, Iterator
from itertools import chain

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from foldwise._running.data import Dataset
from foldwise._running.outcome import Outcome
from foldwise._running.task import Task, run_task, stream_task


def run_tasks(
    data: Dataset, tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Outcome]:
    """Return the outcomes as they arrive. Tasks are drawn only as workers need them."""
    if effective_n_jobs(n_jobs) == 1:
        return chain.from_iterable(stream_task(data, task) for task in tasks)
    try:
        pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    except ValueError:
        # The multiprocessing backend returns nothing until the end. With no times to
        # go by the scheduler sends single cells, so joblib is left to batch them.
        pool = Parallel(n_jobs)
    return chain.from_iterable(pool(delayed(run_task)(data, task) for task in tasks))
