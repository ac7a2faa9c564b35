"""The words that structure a step, in every language that is read."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType


@dataclass(frozen=True)
class Labels:
    """The labels that prompts teach and `render_step` writes, without their colon."""

    thought: str
    action: str
    action_input: str
    observation: str
    final_answer: str


LABELS: Mapping[str, Labels] = MappingProxyType(
    {
        "en": Labels("Thought", "Action", "Action Input", "Observation", "Final Answer"),
        "zh-Hans": Labels("思考", "行动", "行动输入", "观察", "最终答案"),
        "zh-Hant": Labels("思考", "行動", "行動輸入", "觀察", "最終答案"),
        "ja": Labels("思考", "アクション", "アクション入力", "観察", "最終回答"),
        "vi": Labels(
            "Suy luận", "Hành động", "Đầu vào hành động", "Quan sát", "Câu trả lời cuối cùng"
        ),
    }
)

# What models write in their place. "answer", "input" and "result" are everyday words, so they
# count in fewer places than "final_answer", "action_input" and "observation" do.
_SYNONYMS = {
    "thought": "Thoughts, Final Thought, 想法, 思考过程, 思考過程, 考え, Suy nghĩ",
    "action": "Next Action, 动作, 動作",
    "action_input": (
        "Tool Input, Action Inputs, Action Arguments, Action Args, Action Parameters, 动作输入, "
        "動作輸入, 行动参数, 行動參數, 行動入力, 行動の入力, アクションの入力, "
        "Đầu vào của hành động, Dữ liệu hành động, Tham số hành động"
    ),
    "input": (
        "Input, Arguments, Args, Parameters, 输入, 輸入, 参数, 參數, 入力, 引数, Đầu vào, Tham số"
    ),
    "observation": (
        "Tool Output, Tool Result, Tool Response, Action Output, Action Result, "
        "观察结果, 觀察結果, 観察結果, 观测, 觀測, 観測, Kết quả quan sát"
    ),
    "result": "Result, 结果, 結果, Kết quả",
    "final_answer": (
        "Final Response, 最终回答, 最终回复, 最終回覆, 最后答案, 最後答案, 最終的な回答, "
        "最終的な答え, 最終解答, Trả lời cuối cùng, Đáp án cuối cùng"
    ),
    "answer": "Answer, 答案, 回答, 答え, Câu trả lời, Trả lời, Đáp án",
}


def fold(name: str) -> str:
    """A name without its case, spacing and punctuation, for comparing spellings."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


WORDS: dict[str, str] = {
    **{word: role for role, words in _SYNONYMS.items() for word in words.split(", ")},
    **{word: role for labels in LABELS.values() for role, word in asdict(labels).items()},
}
ROLES = {fold(word): role for word, role in WORDS.items()}

ANSWERS = ("final_answer", "answer")
INPUTS = ("action_input", "input")

# Names of the action that ends a run.
FINISH = {"finish", "结束", "結束", "完成", "終了", "完了", "kếtthúc", "hoànthành"} | {
    word for word, role in ROLES.items() if role in ANSWERS
}

_NOTHING = re.compile(
    r"(?:none|null|nil|na|nothing|empty|no(?:action|tool|input|argument|arg|parameter)s?)"
    r"(?:is|are)?(?:needed|required|necessary)?"
    r"|[无無](?:需|参数|參數)?(?:行动|行動|工具|输入|輸入)?|不需要|なし|無し|不要|không(?:có|cần)?|"
)


def means_nothing(text: str) -> bool:
    """Whether `text` is a way to write "no action" or "no input"."""
    return len(text) < 40 and _NOTHING.fullmatch(fold(text)) is not None


def words_pattern(*roles: str) -> str:
    """A regular expression for the labels with these roles, or for all labels."""
    spellings = {
        unicodedata.normalize(form, word)
        for word, role in WORDS.items()
        if role in roles or not roles
        for form in ("NFC", "NFD")
    }
    return _alternatives({word.lower() for word in spellings})


def _alternatives(words: set[str]) -> str:
    """Words that start alike share a branch, so a line that is no label is soon ruled out."""
    branches = [
        (r"(?:[ _-]|\\_| \d\d? )?" if first == " " else first)
        + _alternatives({word[1:] for word in words if word[:1] == first})
        for first in sorted({word[:1] for word in words} - {""})
    ]
    if "" in words and branches:
        return f"(?:{'|'.join(branches)})?"
    return f"(?:{'|'.join(branches)})" if len(branches) > 1 else "".join(branches)
