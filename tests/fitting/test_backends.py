"""Joblib's backends, a Dask cluster, warnings from workers and the progress bar."""

import os
import sys
import threading
import warnings
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import compare_estimators
from foldwise._fitting import dispatcher

from optional import Client, LocalCluster, dask
from support import (
    CV,
    Probe,
    X,
    assert_same_scores,
    classifiers,
    record,
    take_counts,
    y,
)

# Python 3.12 deprecates the fork that the multiprocessing backend is built on.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
BACKENDS = ["sequential", "loky", "threading", "multiprocessing"]


def piped(**probe_settings):
    return {
        name: make_pipeline(
            StandardScaler(), Probe(smoothing=smoothing, **probe_settings)
        )
        for name, smoothing in (("sharp", 0.01), ("smooth", 1), ("flat", 9))
    }


def run(models, X=X, **settings):
    return compare_estimators(models, X, y, scoring="neg_log_loss", **settings)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_same_scores_and_one_warning_per_model(backend):
    models = piped(warns=ConvergenceWarning) | {"quiet": Probe()}
    filters, show = list(warnings.filters), warnings.showwarning
    with parallel_config(backend=backend), pytest.warns(ConvergenceWarning) as caught:
        result = run(models, cv=CV, n_jobs=2)
    assert_same_scores(result, run(piped() | {"quiet": Probe()}, cv=CV))
    messages = [str(w.message) for w in caught if w.category is ConvergenceWarning]
    assert [text.split("'")[1] for text in messages] == ["sharp", "smooth", "flat"]
    assert (warnings.filters, warnings.showwarning) == (filters, show)


def test_the_default_filter_hides_no_model_and_an_ignore_filter_holds():
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()
        run(piped(warns=ConvergenceWarning), cv=CV)
        warnings.simplefilter("ignore", ConvergenceWarning)
        run(piped(warns=ConvergenceWarning), cv=CV)
    assert len(caught) == 3


def test_progress_counts_cached_fits_too(capsys):
    run(classifiers(), n_splits=3, cache_dir="cache")
    assert capsys.readouterr().err == ""
    run(classifiers(), n_splits=5, cache_dir="cache", progress=True, n_jobs=2)
    bar = capsys.readouterr().err
    assert "6/10" in bar
    assert "10/10" in bar


def test_a_missing_tqdm_is_reported_before_any_fit(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        run(piped(log="log"), progress=True)
    assert not take_counts("log")


def local_cluster(**size):
    # Both dashboards are off, and every port is on loopback and chosen by the system.
    return LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **size,
    )


@pytest.fixture(scope="module")
def client():
    with (
        # On a busy machine, the cluster would give up on a worker that is restarting.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        local_cluster(n_workers=2, threads_per_worker=1) as cluster,
        Client(cluster) as client,
    ):
        yield client


def on_dask(client, models, **settings):
    client.wait_for_workers(2, timeout=60)
    with parallel_config(backend="dask"):
        return run(models, **settings)


class CountsJourneys(list):
    """Rows that log each time that the parent process serialises them."""

    def __init__(self, rows, log):
        super().__init__(rows)
        self.log = log

    def __reduce__(self):
        record(self.log, "sent")
        return list, (list(self),)


@pytest.mark.slow
def test_dask_gives_the_same_scores_and_gets_the_data_once(client, tmp_path):
    log, journeys = str(tmp_path / "fits"), tmp_path / "journeys"
    models = piped(log=log, label="{pid}", seconds=0.02, warns=ConvergenceWarning)
    with pytest.warns(ConvergenceWarning) as caught:
        result = on_dask(client, models, X=CountsJourneys(X.tolist(), journeys))
    assert sum(w.category is ConvergenceWarning for w in caught) == 3
    assert_same_scores(result, run(piped()))
    assert set(map(int, take_counts(log))) == set(client.run(os.getpid).values())
    assert take_counts(journeys) == {"sent": 1}


def test_loky_gets_the_data_with_each_batch_and_not_with_each_fit(tmp_path):
    run(piped(), X=CountsJourneys(X.tolist(), tmp_path / "journeys"), n_jobs=2)
    assert 0 < take_counts(tmp_path / "journeys")["sent"] <= 30


def hide_the_disk():
    mock.patch.object(dispatcher, "write_entry", side_effect=FileNotFoundError).start()


@pytest.fixture
def workers_without_the_disk(client):
    client.run(hide_the_disk)
    yield
    client.run(lambda: mock.patch.stopall())


@pytest.mark.slow
@pytest.mark.usefixtures("workers_without_the_disk")
def test_dask_workers_need_not_see_the_cache(client, tmp_path):
    log = str(tmp_path / "fits")
    first = on_dask(client, piped(log=log), n_splits=6, cache_dir="cache")
    assert take_counts(log) == {"fit": 18}
    assert_same_scores(
        on_dask(client, piped(log=log), n_splits=6, cache_dir="cache"), first
    )
    assert not take_counts(log)


class DiesOnce:
    """Ends the process that makes a given fit, once."""

    def __init__(self, folder, after):
        self.folder, self.after = Path(folder), after

    def __call__(self, X):
        record(self.folder / "calls", "call")
        if len((self.folder / "calls").read_text().split()) > self.after:
            try:
                (self.folder / "died").touch(exist_ok=False)
            except FileExistsError:
                return False
            os._exit(1)
        return False


@pytest.mark.slow
@pytest.mark.parametrize("after", [0, 20])
def test_dask_survives_a_worker_that_dies(client, tmp_path, after):
    models = piped(fails=DiesOnce(tmp_path, after), seconds=0.01)
    result = on_dask(client, models, n_splits=12, cache_dir="cache")
    assert (tmp_path / "died").exists()
    assert_same_scores(result, run(piped(), n_splits=12))


def test_no_fit_runs_in_the_caller_while_a_dask_worker_restarts(client, tmp_path):
    log, counts = str(tmp_path / "fits"), iter([2, 1, 1, 1])
    cores = mock.patch.object(client, "ncores", lambda: {"all": next(counts, 2)})
    client.wait_for_workers(2, timeout=60)
    with cores, parallel_config(backend="dask"):
        result = run(piped(log=log, label="{pid}"), n_splits=4)
    assert next(counts, None) is None
    assert str(os.getpid()) not in take_counts(log)
    assert_same_scores(result, run(piped(), n_splits=4))


@pytest.mark.slow
def test_a_model_that_crashes_every_dask_worker_spares_the_caller(monkeypatch):
    monkeypatch.setattr(dispatcher, "_MOST_RESTARTS", 1)  # Each restart takes seconds.
    caller = os.getpid()
    killer = Probe(fails=lambda X: os.getpid() == caller or os._exit(1))
    with (
        local_cluster(n_workers=2, threads_per_worker=1) as cluster,
        Client(cluster) as own_client,
        pytest.raises(Exception, match=r"A worker was lost.*'killer'"),
    ):
        on_dask(own_client, {"sound": Probe(), "killer": killer}, cv=CV)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"method": "by-row"}, {"race": True}])
@pytest.mark.parametrize("backend", [*BACKENDS[1:], "dask"])
def test_rows_and_races_are_the_same_on_every_backend(backend, options, request):
    if backend == "dask":
        request.getfixturevalue("client").wait_for_workers(2, timeout=60)
    models = piped() | {str(s): Probe(smoothing=s) for s in (0.1, 0.3, 3, 30)}
    alone = run(models, n_splits=12, **options)
    with parallel_config(backend=backend):
        together = run(models, n_splits=12, n_jobs=2, **options)
    assert (together.pairs, together.stopped) == (alone.pairs, alone.stopped)
    assert bool(alone.stopped) == ("race" in options)


def warn_from_a_thread(X):
    thread = threading.Thread(target=warnings.warn, args=("nested", ConvergenceWarning))
    thread.start()
    thread.join()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_warnings_from_a_fits_own_threads_are_gathered(n_jobs):
    models = {"quiet": Probe(), "threaded": Probe(fails=warn_from_a_thread)}
    with pytest.warns(ConvergenceWarning) as caught:
        run(models, cv=CV, n_jobs=n_jobs)
    assert [str(w.message) for w in caught] == [
        "nested [model 'threaded', on 4 of 4 splits]"
    ]


@pytest.mark.slow
def test_no_warning_is_lost_in_a_worker_with_four_threads():
    models = {
        str(i): Probe(seconds=0.002 * i, warns=ConvergenceWarning) for i in range(6)
    }
    with (
        local_cluster(n_workers=1, threads_per_worker=4) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
        pytest.warns(ConvergenceWarning) as caught,
    ):
        run(models, n_splits=8, n_jobs=4)
    places = [
        str(w.message).partition("[")[2]
        for w in caught
        if w.category is ConvergenceWarning
    ]
    assert places == [f"model '{name}', on 8 of 8 splits]" for name in models]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cache_dir", "kept"), [(None, "Nothing was kept"), ("cache", "kept in cache_dir")]
)
def test_a_model_that_kills_its_worker_is_named(cache_dir, kept):
    models = {"sound": Probe(), "killer": Probe(fails=lambda X: os._exit(1))}
    with pytest.raises(BrokenProcessPool, match=f"'killer'.*under way.*{kept}"):
        run(models, cv=CV, n_jobs=2, cache_dir=cache_dir)


@pytest.mark.slow
def test_the_splits_do_not_pile_up_in_shared_memory(tmp_path):
    def n_mapped_files(model, X, y):
        return (
            sum(path.is_file() for path in tmp_path.rglob("*")) + model.constant_.item()
        )

    rows = np.linspace(0, 1, 200_000)
    models = [DummyRegressor(), DummyRegressor(strategy="median")]
    with parallel_config(backend="loky", temp_folder=str(tmp_path)):
        result = compare_estimators(
            models, rows[:, None], rows, scoring=n_mapped_files, n_splits=6, n_jobs=2
        )
    assert max(map(max, result.scores.values())) < 3  # X and y.
