"""The one exception for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy."""


def unknown_name(what: str, name: object, choices: Iterable[object]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one suggested."""
    known = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).casefold(), known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(known.values())[:30]) + (", ..." if len(known) > 30 else "")
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {listed or 'none'}.")
