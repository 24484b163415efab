"""How many of an operation's steps a test kills it at."""


def stride(request, usual):
    """Every so many steps, or each one under `pytest --every-step`."""
    return 1 if request.config.getoption("--every-step", False) else usual
