"""The prompts folder that learning writes, and the folder of runs beside it."""

from itertools import count
from pathlib import Path

from reactgraph.evals.dataset import digest
from reactgraph.files.text import read_text
from reactgraph.files.writing import check_writable, write_text
from reactgraph.prompts import Prompts, template_files
from reactgraph.prompts.learned import FILE, Learned


class Folder:
    """What the agent's own folder holds is carried over, so that the new one can replace it."""

    def __init__(self, out: Path, prompts: Prompts) -> None:
        self.out, self._known = out, prompts.learned
        beside = out if out.name not in ("", "..") else out.resolve()
        self.runs = beside.with_name(f"{beside.name}.runs")
        self._templates = _templates_in(prompts.own_folder())
        for path in (out, self.runs):
            if path.exists() and not path.is_dir():
                raise ValueError(f"{path} is a file. Name a folder.")
        self._target = out / prompts.language if (out / prompts.language).is_dir() else out
        for name, _ in _templates_in(self._target).items() - self._templates.items():
            raise ValueError(
                f"{self._target / name} is not one of this agent's prompts, so the folder would "
                "not give the agent that was measured. Name another folder."
            )

    def prepare(self) -> None:
        check_writable(self._target / FILE)
        write_text(self.runs / ".gitignore", "# Traces and tools' results: not for sharing.\n*\n")

    def draft(self, learned: Learned) -> Path:
        text = self._with_known(learned).to_text()
        folder = self.runs / f"try-{digest(text, self._templates)[:8]}"
        self._write(folder, text)
        return folder

    def publish(self, learned: Learned, evidence: str) -> list[str]:
        """Returns what the user should know of an earlier file."""
        file = self._target / FILE
        comments = "".join(f"# {line}".rstrip() + "\n" for line in [*evidence.splitlines(), ""])
        text = comments + self._with_known(learned).to_text()
        earlier = read_text(file) if file.exists() else text
        if earlier != text and not learned:
            return [f"{file} is from before, and stays as it is."]
        remarks = []
        if earlier != text:  # a person may have edited it
            names = (self.runs / f"learned.{number}.txt" for number in count(1))
            write_text(copy := next(name for name in names if not name.exists()), earlier)
            remarks.append(f"The earlier {FILE} is now {copy}.")
        self._write(self._target, text)
        return remarks

    def _with_known(self, learned: Learned) -> Learned:
        known = self._known
        examples = (each for each in learned.examples if each not in known.examples)
        advice = dict.fromkeys((*known.advice, *learned.advice))
        return Learned(tuple(advice), (*known.examples, *examples))

    def _write(self, folder: Path, learned_text: str) -> None:
        for name, text in self._templates.items() - _templates_in(folder).items():
            write_text(folder / name, text)
        write_text(folder / FILE, learned_text)


def _templates_in(folder: Path | None) -> dict[str, str]:
    return {
        path.name: read_text(path)
        for path in (template_files(folder) if folder and folder.is_dir() else ())
    }
