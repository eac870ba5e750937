"""The pictures that the README shows. `python -m queuespec.diagrams.committed` redraws them in place."""

from pathlib import Path

from ..conformance.files import write_whole
from .formats import render
from .histories import history_svg
from .lifecycles import attempt_drawing, model_drawing

FOLDER = Path(__file__).parent

PICTURES = {
    "worker.svg": lambda: render(model_drawing("worker")).decode(),
    "job.svg": lambda: render(model_drawing("job")).decode(),
    "attempt.svg": lambda: render(attempt_drawing()).decode(),
    "failure.svg": lambda: history_svg(FOLDER / "failure.jsonl"),
}

if __name__ == "__main__":
    for name, draw in PICTURES.items():
        write_whole(FOLDER / name, draw())
