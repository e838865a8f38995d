"""The one exception for bad input, apart from NumPy so that the command starts at once."""


class InputError(ValueError):
    """Bad input. The message names the cause."""


class NoProxError(InputError):
    """The formula falls too fast to have a prox at this lam, or is nowhere finite."""
