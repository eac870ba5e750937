"""One measured figure, and the table that every benchmark prints."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    ours: float
    unit: str
    peer_name: str = ""
    peer: float | None = None
    higher_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer we are."""
        if not self.peer or not self.ours:
            return None
        return self.ours / self.peer if self.higher_is_better else self.peer / self.ours


def show(figures: Iterable[Figure]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| what | ours | peer | ratio |\n|---|---|---|---|")
    for figure in figures:
        peer = "" if figure.peer is None else f"{figure.peer_name} {_amount(figure.peer, figure.unit)}"
        ratio = "" if figure.ratio is None else f"{figure.ratio:.1f}x"
        print(f"| {figure.what} | {_amount(figure.ours, figure.unit)} | {peer} | {ratio} |", flush=True)


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
