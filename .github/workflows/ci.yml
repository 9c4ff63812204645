# This workflow has not yet been run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # One check installs the package from this clone's git URL.
      - uses: actions/setup-python@v5
        with:
          # The last one becomes python3. The other tests the newest scikit-learn.
          python-version: |
            3.13
            3.11
      - run: .ci/run
