"""A demonstration on the breast cancer data: ``python -m foldwise``."""

import argparse
from collections.abc import Sequence

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from foldwise import compare_estimators


def main(arguments: Sequence[str] | None = None) -> None:
    """Compare four classifiers and print the result."""
    argparse.ArgumentParser(
        prog="python -m foldwise",
        description="Run a demonstration that compares four classifiers. It takes no "
        "arguments. To compare your own models or scores, import foldwise in Python.",
    ).parse_args(arguments)
    X, y = load_breast_cancer(return_X_y=True)
    models = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(n_estimators=50, random_state=0),
        "naive Bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    print("Breast cancer diagnosis, from the data set that scikit-learn ships.\n")
    print(compare_estimators(models, X, y, scoring="roc_auc"))


if __name__ == "__main__":
    main()
