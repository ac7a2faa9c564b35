"""Colours by name, so that a series looks the same in every chart of a report."""

from collections.abc import Sequence

# Tableau's ten strong colours, with a deeper blue, and then their ten pale ones.
_COLOURS = (
    *("#2f6fb0", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
    *("#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5"),
    *("#c49c94", "#f7b6d2", "#c7c7c7", "#dbdb8d", "#9edae5"),
)
_REMEMBERED = 1000


class Palette:
    """Remembers the colour of each series or slice. No chart has one colour twice."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}  # The name that was drawn last comes last.

    def colours(self, names: Sequence[str], measure: str = "") -> list[str]:
        """A lone series that is only the `measure`, such as a sum, uses up no colour."""
        if list(names) == [measure]:
            return [self._given.get(measure, _COLOURS[0])]
        known = [self._given.get(name, "") for name in names]
        # A new name takes a colour that no name has, or else the one that has rested longest.
        last_use = {colour: at for at, colour in enumerate(self._given.values())}
        by_rest = sorted(_COLOURS, key=lambda colour: last_use.get(colour, -1))
        free = (colour for colour in by_rest if colour not in known)
        colours = [
            colour if colour and colour not in known[:at] else next(free)
            for at, colour in enumerate(known)
        ]
        for name, colour in zip(names, colours, strict=True):
            self._given[name] = self._given.pop(name, colour)
        self._given = dict(list(self._given.items())[-_REMEMBERED:])
        return colours
