"""Every sentence that is sent to a model, as templates that a user can replace."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from string import Template

from reactgraph.files.text import read_text
from reactgraph.prompts.learned import FILE, Learned, read_learned

__all__ = ["CANCELLED_CALL", "LANGUAGES", "Prompts"]

LANGUAGES = ("en", "zh-Hans", "zh-Hant", "ja", "vi")
_ALIASES = {"zh": "zh-Hans", "zh-cn": "zh-Hans", "zh-tw": "zh-Hant", "zh-hk": "zh-Hant"} | {
    language.lower(): language for language in LANGUAGES
}

# Not a template: saved threads are rebuilt through it, so it cannot depend on an agent's settings.
CANCELLED_CALL = (
    "Cancelled: the conversation moved on before this call had a result. If it was waiting for "
    "approval, it did not run. Otherwise its outcome is unknown."
)


@dataclass(frozen=True)
class Prompts:
    """The wording of the agent's prompts.

    Attributes:
        language: "en", "zh-Hans", "zh-Hant", "ja" or "vi".
        examples: Worked examples, each a text that is shown to the model as written.
        folder: Holds `NAME.md` files that replace the built-in templates of those names, and
            the `learned.txt` of `reactgraph learn`.
    """

    language: str = "en"
    examples: Sequence[str] = field(default=())
    folder: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        language = _ALIASES.get(str(self.language).lower().replace("_", "-"))
        if language is None:
            raise ValueError(
                f"No prompts in {self.language!r}. Choose from {', '.join(LANGUAGES)}."
            )
        examples = (self.examples,) if isinstance(self.examples, str) else tuple(self.examples)
        if not all(isinstance(example, str) for example in examples):
            raise TypeError("Each of examples must be a string: a question and its worked steps.")
        object.__setattr__(self, "language", language)
        object.__setattr__(self, "examples", examples)

    def fill(self, template: str, /, **values: object) -> str:
        return self._templates[template].safe_substitute(values)

    def templates(self) -> dict[str, str]:
        """The text of every template in force, by name, and of what was learned."""
        texts = {name: template.template for name, template in self._templates.items()}
        return texts | ({FILE: self.learned.to_text()} if self.learned else {})

    @cached_property
    def learned(self) -> Learned:
        """The folder's advice and worked examples, which each protocol shows in its own form."""
        folder = self.own_folder()
        if folder is None or not (file := folder / FILE).exists():
            return Learned()
        return read_learned(read_text(file), str(file))

    def own_folder(self) -> Path | None:
        """Where the user's files are: in a subfolder named after the language, if there is one."""
        if self.folder is None:
            return None
        folder = Path(self.folder).expanduser()
        if not folder.is_dir():
            raise ValueError(f"The prompts folder {str(self.folder)!r} does not exist.")
        return folder / self.language if (folder / self.language).is_dir() else folder

    @cached_property
    def _templates(self) -> dict[str, Template]:
        built_in = _BUILT_IN["en"] | _BUILT_IN[self.language]
        if (folder := self.own_folder()) is None:
            return built_in
        own = _read_folder(folder)
        if not own and not (folder / FILE).exists():
            raise ValueError(f"The prompts folder {folder} holds no .md templates, and no {FILE}.")
        for name, template in own.items():
            if name not in built_in:
                known = ", ".join(sorted(built_in))
                raise ValueError(f"{folder} has a template {name!r}, which is none of: {known}.")
            allowed = built_in[name].get_identifiers()
            for unknown in set(template.get_identifiers()) - set(allowed):
                raise ValueError(
                    f"The template {name!r} uses ${unknown}, but is given only "
                    f"{', '.join('$' + each for each in allowed) or 'nothing'}. "
                    "Write $$ for a dollar sign."
                )
        return built_in | own


def template_files(folder: Path) -> list[Path]:
    files = (path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".md")
    return [p for p in files if not p.name.startswith(".") and p.stem.lower() != "readme"]


def _read_folder(folder: Path, read: Callable[[Path], str] = read_text) -> dict[str, Template]:
    """A file is one template, except `notes.md`, where each `## name` section is one."""
    files = {path.stem.lower(): read(path) for path in template_files(folder)}
    notes = files.pop("notes", "")
    sections = re.split(r"^##[ \t]*(\w+)[ \t]*$", notes, flags=re.MULTILINE)
    if notes.strip() and len(sections) == 1:
        raise ValueError(f"notes.md in {folder} has no `## name` section.")
    texts = dict(zip(map(str.lower, sections[1::2]), sections[2::2], strict=True)) | files
    return {name: Template(text.strip()) for name, text in texts.items()}


# Read with the module, since servers forbid reading files while a factory builds its agent.
_BUILT_IN = {
    language: _read_folder(
        Path(__file__).parent / "templates" / language, lambda path: path.read_text("utf-8")
    )
    for language in LANGUAGES
}
