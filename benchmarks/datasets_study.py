"""False claims among equal models on many data sets."""

from dataclasses import dataclass

from printing import print_table
from simulation import ALPHA, rate, simulate

from foldwise import compare_datasets


@dataclass(frozen=True)
class Benchmark:
    n_datasets: int
    n_models: int

    @property
    def label(self):
        return f"{self.n_models} models on {self.n_datasets} data sets"


def trial(benchmark, rng):
    """Data sets differ in level and in noise, and three decimals make for ties."""
    n, k = benchmark.n_datasets, benchmark.n_models
    noise = rng.lognormal(-4.5, 0.7, n) * rng.standard_t(4, (k, n))
    scores = dict(enumerate((rng.uniform(0.6, 0.9, n) + noise).round(3)))
    wilcoxon, nemenyi = (
        compare_datasets(scores, metric="accuracy", test=test)
        for test in ("wilcoxon", "nemenyi")
    )
    return {
        "Wilcoxon, Holm": any(pair.significant for pair in wilcoxon.pairs),
        "Nemenyi": any(pair.significant for pair in nemenyi.pairs),
        "Friedman's F": wilcoxon.friedman.p_value < ALPHA,
    }


def report(only, n_sets):
    chosen = [
        b for n in (6, 15, 50) for k in (2, 5) if only in (b := Benchmark(n, k)).label
    ]
    print_table(
        "Any false claim among equal models, %",
        (
            {"scenario": b.label}
            | {name: rate(v) for name, v in simulate(trial, b, n_sets).items()}
            for b in chosen
        ),
    )
