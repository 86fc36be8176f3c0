"""The one exception for a user's mistake, and the one warning for a guess about the data."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Raised for bad data or settings. The message names the cause and the remedy.

    Examples
    --------
    >>> import evoann
    >>> try:
    ...     evoann.fit("iris", hiden=8)
    ... except evoann.InputError as error:
    ...     print(str(error))
    There is no setting 'hiden'. Did you mean 'hidden'?...
    """


class GuessWarning(UserWarning):
    """A guess about a table changed its inputs or its split. The message says how to undo it."""


def unknown_name(what: str, name: object, choices: Iterable[object]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one suggested."""
    known = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).casefold(), known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(known.values())[:30]) + (", ..." if len(known) > 30 else "")
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {listed or 'none'}.")
