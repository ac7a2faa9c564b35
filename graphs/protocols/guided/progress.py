"""What an attempt has covered so far, and what its question still leaves open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from reactgraph.graphs.protocols.guided import english
from reactgraph.graphs.protocols.guided.english import NUMBER, YEAR, mentions, stems
from reactgraph.graphs.protocols.guided.focus import focus
from reactgraph.graphs.protocols.guided.kinds import (
    is_calculator,
    is_key,
    is_keyed,
    is_look_up,
    is_search,
    subjects,
    topics,
)
from reactgraph.graphs.protocols.guided.pairs import paired_with
from reactgraph.graphs.protocols.guided.passages import Findings
from reactgraph.graphs.protocols.guided.results import Result
from reactgraph.graphs.protocols.step import ToolSpec

# Words that any question and any tool may share.
EVERYDAY = stems("name id code number hour day week month year time")
_SPANS_OF_TIME = stems("minute hour day week")
_ANYONE = stems("person people thing")
_LEFT_OUT = re.compile(
    r"\b(?:without|excluding|ignoring|leaving out|not counting) [\w ]+|\bnumber of\b", re.I
)


@dataclass(frozen=True)
class Progress:
    """One attempt at one question."""

    tools: Sequence[ToolSpec]
    question: str
    results: Sequence[Result] = ()
    is_follow_up: bool = False

    @cached_property
    def look_ups(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if is_look_up(tool)]

    @cached_property
    def calculators(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if is_calculator(tool)]

    @cached_property
    def others(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if tool not in (*self.look_ups, *self.calculators)]

    @cached_property
    def found(self) -> list[Result]:
        return [result for result in self.results if not result.failed]

    @cached_property
    def used(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if any(result.is_from([tool]) for result in self.found)]

    @cached_property
    def sums(self) -> list[Result]:
        return [result for result in self.found if result.is_from(self.calculators)]

    @cached_property
    def searched(self) -> list[Result]:
        searches = list(filter(is_search, self.tools))
        return [result for result in self.found if result.is_from(searches)]

    @cached_property
    def findings(self) -> Findings | None:
        texts = [result.text for result in self.searched]
        return Findings(self.question, texts) if texts else None

    @cached_property
    def is_about_tools(self) -> bool:
        return bool(
            any(self.speaks_of(tool) for tool in self.tools if tool not in self.calculators)
            or self.has_id
        )

    @cached_property
    def has_id(self) -> bool:
        return bool(english.CODE.search(self.question) or self._numeric_ids)

    @cached_property
    def is_private(self) -> bool:
        """About the user's own affairs, of which the model can know nothing."""
        return bool(re.search(r"\b(?:we|our|my)\b", self.question, re.I))

    @cached_property
    def asked(self) -> list[str]:
        """Whatever in the question could be an argument."""
        named = english.names(self.question)
        forms = [form for name in named for form in english.with_nouns(name, self.question)]
        plain = [*map(english.untitled, named), *map(english.singular, self._pairs)]
        return list(dict.fromkeys([*forms, *self._numeric_ids, *self._pairs, *plain]))

    @cached_property
    def open_names(self) -> list[str]:
        """Names that no result has covered. After a first find, one miss gives a name up."""
        described = " ".join(f"{tool.name} {tool.description}" for tool in self.tools)
        described = english.CODE.sub("", described)  # those are examples
        since = self.results.index(self.found[0]) if self.found else len(self.results)
        missed = [text for r in self.results[since:] if r.failed for text in r.arguments]
        spent = " ".join([described, *missed, *self._passed, *(r.text for r in self.found)])
        named = [*english.names(self.question, certain=True), *self._numeric_ids, *self._pairs]
        return [name for name in named if not mentions(spent, english.untitled(name))]

    @cached_property
    def open_numbers(self) -> list[str]:
        """Numbers that no call has taken. Those that describe what a search found are spent."""
        spent = NUMBER.findall(" ".join([*self._passed, *self._numeric_ids, *self._pairs]))
        numbers = [*NUMBER.findall(self.question), *english.SPELLED.findall(self.question)]
        prose = " ".join(result.text for result in self.searched).casefold()

        def describes(number: str) -> bool:
            phrase = re.search(rf"{re.escape(number)}\W*\w*", self.question)
            return bool(YEAR.fullmatch(number) or (phrase and phrase[0].casefold() in prose))

        return [
            n
            for n in numbers
            if {n, n.replace(",", "")}.isdisjoint(spent) and not (prose and describes(n))
        ]

    @cached_property
    def wanted(self) -> set[str]:
        """What the question is about."""
        return stems(_LEFT_OUT.sub("", self.question)) - stems("name")

    @cached_property
    def missing(self) -> set[str]:
        """What the question is about, and neither a result nor the tool that gave it is."""
        texts = "\n".join([*self._passed, *(result.text for result in self.found)])
        missing = self.wanted - stems(texts).union(_ANYONE, *map(topics, self.used))
        asks_who = re.search(r"\bwho\b", self.question, re.I) or (
            re.search(r"\b(?:name|called)\b", self.question) and english.CODE.search(texts)
        )
        has_person = any(" " in name for name in english.names(texts))
        if self.focus and self.focus <= missing & _SPANS_OF_TIME:
            missing |= stems("length time").difference(*map(topics, self.used))
        return missing | (stems("name") if asks_who and not has_person else set())

    @cached_property
    def focus(self) -> set[str]:
        return focus(self.question)

    @cached_property
    def is_answered(self) -> bool:
        """Whether some result is of the kind that is asked for."""
        texts = "\n".join(result.text for result in self.found)
        if self.found and (last := self.found[-1]).is_bare:
            if len(last.values) > 1 and english.WANTS_EVERY.search(self.question):
                return False
            ids_of = re.findall(r"\b(\w+) (?:id|code|number|reference)s?\b", self.question, re.I)
            if stems(" ".join(ids_of)) & stems(last.call.name):
                return True
        if stems(" ".join(english.names(self.question, certain=True))) & self.missing:
            return False
        described = (
            topics(t) - stems(" ".join(t.parameters.get("required", ()))) for t in self.used
        )
        covered = stems(texts).union(*described)
        covered |= stems("year") if YEAR.search(texts) else set()
        return bool(self.focus) and self.focus <= covered

    @cached_property
    def hits(self) -> list[Result]:
        """Look-ups of what the question itself names."""
        return [
            result
            for result in self.found
            if result.is_from(self.look_ups)
            and any(mentions(self.question, text) for text in result.arguments)
        ]

    @cached_property
    def rivals(self) -> list[Result]:
        """Where one tool gave figures for several things, named by the question or in one list."""
        listed = {value.text for r in self.found if r.is_bare for value in r.values}
        alike = [
            result
            for result in self.found
            if (result in self.hits or listed.intersection(result.arguments))
            and result not in (*self.searched, *self.sums)
            and not result.is_bare
            and NUMBER.search(result.text)
        ]
        return alike if len(alike) > 1 and len({r.call.name for r in alike}) == 1 else []

    @cached_property
    def has_operands(self) -> bool:
        """Whether the question has numbers to work on. A lone year or "a dozen" is none."""
        first, *others = self.open_numbers or [""]
        return bool(others or (NUMBER.fullmatch(first) and not YEAR.fullmatch(first)))

    def speaks_of(self, tool: ToolSpec) -> bool:
        return bool(stems(self.question) & topics(tool) - EVERYDAY)

    def has_tried(self, tool: ToolSpec) -> bool:
        """A miss before the latest find says nothing: the tool may have lacked its argument."""
        since = self.results.index(self.found[-1]) if self.found else 0
        return tool in self.used or any(result.is_from([tool]) for result in self.results[since:])

    def gives_id_for(self, tool: ToolSpec) -> bool:
        """Whether the question has an id of the tool's kind, as "order 12" for `get_order`."""
        return any(
            stems(label) & subjects(tool)
            for key in (*self._numeric_ids, *english.CODE.findall(self.question))
            for label in re.findall(rf"\b(\w+) (?:is |no\. )?#?{re.escape(key)}", self.question)
        )

    @cached_property
    def _numeric_ids(self) -> list[str]:
        """The 12 of "room 12", where some tool takes a room."""
        kinds = set().union(
            *(
                stems(f"{tool.name} {parameter}" if is_key(parameter) else parameter)
                for tool in self.look_ups
                for parameter in tool.parameters.get("required", ())
            )
        )
        labelled = re.findall(r"\b([A-Za-z]+) (?:is |no\. )?#?(\d+)(?![\w-]|[.,]\d)", self.question)
        # In "Who cleans 207?" the number is no amount.
        takes_ids = any(map(is_keyed, self.look_ups))
        is_bare = takes_ids and re.match(r"(?:who|where)\b(?!.*\d.*\D\d)", self.question, re.I)
        return [
            number
            for label, number in labelled
            if stems(label) & kinds or (is_bare and not stems(label) and not YEAR.fullmatch(number))
        ]

    @cached_property
    def _pairs(self) -> list[str]:
        described = set().union(*map(topics, self.tools))
        return [
            other
            for result in self.found
            if result.is_from(self.look_ups) and result not in self.searched
            for text in filter(None, result.arguments)
            for other in paired_with(text, self.question, described)
            if not any(mentions(other, passed) for passed in self._passed if passed)
        ]

    @cached_property
    def _passed(self) -> list[str]:
        """Arguments that were put to use. A search of prose promises nothing about its words."""
        return [text for r in self.found if r not in self.searched for text in r.arguments]
