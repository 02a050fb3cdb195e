class InputError(ValueError):
    """A request that cannot be judged, such as one with a wrong name, type or shape."""


class TraceError(InputError):
    """A PyTorch reference that has no formula."""


class Unsupported(Exception):
    """Raised by a kernel, it skips the problem. Raised on import, it leaves the back end out."""


class UncheckedValues(UserWarning):
    """A check has passed, but some values had no useful limit."""
