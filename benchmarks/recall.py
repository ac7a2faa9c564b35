"""What a model remembers after two summaries: python -m benchmarks.recall [--model NAME]

The user chats until the window has turned over twice, and tells ten facts at even intervals.
To save time, most turns come with a reply already written, so the model writes the summaries, one
reply in each batch, and the ten answers. The facts and their answers are model-written.
"""

import argparse
import itertools
import re
from collections.abc import Iterator

from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.harness import ready_model
from reactgraph import Budget, create_agent

WINDOW = 5120
TURNS_BETWEEN_FACTS = 11
FACTS = [
    ("My dog is called Pimento.", "What is my dog called?", "Pimento"),
    ("My locker number is 4172.", "What is my locker number?", "4172"),
    ("I am allergic to walnuts.", "What am I allergic to?", "walnuts?"),
    ("My sister lives in Tartu.", "Where does my sister live?", "Tartu"),
    ("I play the bassoon.", "Which instrument do I play?", "bassoon"),
    ("My rent is 865 euros a month.", "How much is my rent?", "865"),
    ("My pottery class is on Thursdays.", "On which day is my pottery class?", "Thursdays?"),
    ("My bicycle is orange.", "What colour is my bicycle?", "orange"),
    ("I work as a surveyor.", "What is my job?", "surveyor"),
    ("I was born in 1987.", "In which year was I born?", "1987"),
]
THINGS = ["kettle", "doormat", "window", "oven", "suitcase", "keyboard", "curtain", "frying pan"]
CHORES = {
    "clean": "Use warm water and a little mild soap, work from the top down, and let it dry fully.",
    "store": "Keep it somewhere dry and out of the sun, and do not stack heavy things upon it.",
    "choose": "Measure first, compare a few in a shop, and prefer one that can be repaired.",
    "sell": "Take clear pictures in daylight, name any faults, and look at what others ask.",
    "recycle": "Ask the council which bin takes it, and separate the materials where you can.",
}
THREAD = {"configurable": {"thread_id": "recall"}}


def small_talk() -> Iterator[tuple[str, str]]:
    for thing, (chore, advice) in itertools.cycle(itertools.product(THINGS, CHORES.items())):
        yield (
            f"In general, what is a good way to {chore} a {thing}?",
            f"There is no one best way to {chore} a {thing}, but a few habits help. {advice} "
            "If the maker gives instructions, follow those first, and do not rush the job.",
        )


def as_messages(turns: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [each for asked, reply in turns for each in (("user", asked), ("assistant", reply))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    model = ready_model(parser.parse_args().model)
    agent = create_agent(model, budget=Budget(context_window=WINDOW), checkpointer=InMemorySaver())

    talk, turnovers = small_talk(), 0
    turns = [
        turn
        for fact, _, _ in FACTS
        for turn in [(fact, "Noted."), *itertools.islice(talk, TURNS_BETWEEN_FACTS)]
    ]
    batches = [turns[: len(turns) // 2], turns[len(turns) // 2 :]]
    while batches or turnovers < 2:
        batch = batches.pop(0) if batches else list(itertools.islice(talk, TURNS_BETWEEN_FACTS))
        result = agent.invoke({"messages": [*as_messages(batch), ("user", "Thanks.")]}, THREAD)
        turnovers += any(step["type"] == "summary" for step in result["steps"])
        for step in result["steps"]:
            if step["type"] in ("summary", "notice"):
                print(f"{step['type']}: {step['text']}\n", flush=True)

    recalled = 0
    for _, question, expected in FACTS:
        answer = agent.invoke(question, THREAD)["answer"]
        is_right = bool(re.search(rf"\b{expected}\b", answer, re.IGNORECASE))
        recalled += is_right
        print(f"{'right' if is_right else 'wrong'}  {question}  {answer}", flush=True)
    print(f"\n{recalled} of {len(FACTS)} facts")


if __name__ == "__main__":
    main()
