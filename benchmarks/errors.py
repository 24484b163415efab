"""The ways in which a case ends without a figure."""


class BenchmarkError(Exception):
    """A case could not be measured."""


class DisagreementError(BenchmarkError):
    """Two tools gave different graphs, so their times cannot be compared."""
