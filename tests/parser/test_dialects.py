"""More replies of each kind in the sample file. The expected readings are model-labelled."""

import unicodedata
from itertools import product

import pytest

from reactgraph.graphs.protocols.parser import LABELS, read_leaked, read_step
from reactgraph.graphs.protocols.step import Call, Move, Problem

from support.reader_tools import STRING, TOOLS, spec

OSLO = Call("get_weather", {"city": "Oslo"})
NOW = Call("now", {})
CITY = '{"city": "Oslo"}'
BLOB = f'{{"name": "get_weather", "arguments": {CITY}}}'
NOW_BLOB = '{"name": "now", "arguments": {}}'
ACTION = f"Action: get_weather\nAction Input: {CITY}"


def read(reply, tools):
    """The reading on which the two readers must agree."""
    step = read_step(reply, tools)
    assert read_leaked(reply, tools) == step
    return step


@pytest.mark.parametrize(
    "action",
    [
        f"Action: get_weather\nAction Input:\n```json\n{CITY}\n```",
        f"Action: get_weather\nAction Input: ```json {CITY}```",
        f"Action: get_weather\nAction Input: `{CITY}`",
        "Action: get_weather\nAction Input: `Oslo`",
        "Action: get_weather\nAction Input:\n```\nOslo\n```",
        f"Action: get_weather Action Input: {CITY}",
        f"Action: get_weather, Action Input: {CITY}",
        f"action: get_weather\naction input: {CITY}",
        f"ACTION: GET_WEATHER\nACTION_INPUT: {CITY}",
        f"Action 1: get_weather\nAction 1 Input: {CITY}",
        f"2. Action: get_weather\n3. Action Input: {CITY}",
        f"* **Action:** `get_weather`\n* **Action Input:** {CITY}",
        f"**Action: get_weather**\n**Action Input: {CITY}**",
        "**Action: get_weather**\n**Action Input: Oslo**",
        f"## Action\nget_weather\n## Action Input\n{CITY}",
        f"【行動】get_weather\n【行動輸入】{CITY}",
        f"Action: functions.get_weather\nInput: {CITY}",
        f"Action: Use the get_weather tool.\nAction Input: {CITY}",
        f"Action: getWeather (for the forecast)\nAction Input: {CITY}",
        f"Action: get_weather()\nAction Input: {CITY}",
        f"Action: get_weather\n{CITY}",
        f"Action: get_weather {CITY}",
        "Action: get_weather: Oslo\nPAUSE",
        "Action: get_weather\nAction Input: city=Oslo",
        'Action: get_weather\nAction Input: city="Oslo"',
        'Action: get_weather\nAction Input: "city": "Oslo"',
        'Action: get_weather\nAction Input: get_weather(city="Oslo")',
        "Action: get_weather\nAction Input: city: Oslo",
        "Action: get_weather\nAction Input: {'city': 'Oslo',}",
        "Action: get_weather\nAction Input: {city: Oslo}",
        "Action: get_weather\nAction Input: {“city”：“Oslo”}",
        'Action: get_weather\nAction Input: {\n"City": "Oslo" // the capital\n}',
        'Action: get_weather\nAction Input: "{\\"city\\": \\"Oslo\\"}"',
        'Action: get_weather\nAction Input: "Oslo" (the capital)',
        "Action: get_weather\nAction Input: Oslo\nObserv",
        "Action: get_weather\nAction Input: Oslo\n\nI will wait for the result.",
        "Action: get_weather\nAction Input: Oslo\nI will wait for the result.",
        "Action: get_weather\nAction Input: Oslo\nResult: 4 degrees",
        "Action: `get_weather(city='Oslo')`",
        "Action: get_weather（city=“Oslo”）",
        "Action: GetWeather[Oslo].",
        'Action: get_weather(\n  city="Oslo",\n)',
        'Action:\n```python\nget_weather("Oslo")\n```',
        f'Action:\n```json\n{{"action": "get_weather", "action_input": {CITY}}}\n```',
        'Action: {"tool": "get_weather", "tool_input": "Oslo"}',
        'Action: {"name": "get_weather", "city": "Oslo"}',
        f"Action: <tool_call>{BLOB}</tool_call>",
        f"<action>get_weather</action>\n<action_input>{CITY}</action_input>",
        f"```\n{ACTION}\n```\nThat should do.",
        f"```json\n{BLOB}\n```",
        'get_weather(city="Oslo")',
        f"{ACTION}\nResult: 4 degrees\nAction: now",
        f"{ACTION}\nThought: And the time.\nAction: now",
        f"{ACTION}\nAction: Finish[Cold.]",
        f"<think>Action: now</think>{ACTION}",
    ],
)
def test_one_call(action):
    step = read(f"Thought: Look it up.\n{action}", TOOLS)
    assert step.calls == (OSLO,)
    assert step.thought.startswith("Look it up.")


@pytest.mark.parametrize(
    "reply",
    [
        "Thought: Look it up. Action: get_weather Action Input: Oslo",
        "Thought: Look it up. Action: GetWeather[Oslo]\nFinal Answer: Cold.",
        f"Thought: Perhaps. Action: now() is no help.\n{ACTION}",
        f"Action: now\nNo, wait.\n</think>\n{ACTION}",
        f"Final Answer: cold? No.</think>{ACTION}",
        f"<thinking>Action: now</thinking>\n{ACTION}",
        f"\ufeff{ACTION}",
        "```Thought: Go.\nAction: get_weather\nAction Input: Oslo```",
        f"{ACTION} Observation: 4\nAction: now",
        "Action: get_weather\nAction Input: Oslo\n\nThis should give the forecast",
        f"Action: {BLOB}",
        BLOB,
        f"[{BLOB}]",
        f"Let me check.\n{BLOB}",
        f"{BLOB}\nObservation: 4\nFinal Answer: Cold.",
        f'{{"tool_calls": [{{"id": "a", "type": "function", "function": {BLOB}}}]}}',
        f'{{"type": "tool_use", "name": "get_weather", "input": {CITY}}}',
        '[get_weather(city="Oslo")]',
        '<|python_tag|>get_weather(city="Oslo")<|eom_id|>',
        f"<tool_call>{BLOB}",
        f"```xml\n<tool_call>{BLOB}</tool_call>\n```",
        f"Checking. <tool_call>{BLOB}</tool_call><tool_response>4</tool_response>"
        f"<tool_call>{NOW_BLOB}</tool_call>",
        f"<function=get_weather>{CITY}</function>",
        '<function_calls><invoke name="get_weather"><parameter name="city">Oslo</parameter>'
        "</invoke></function_calls>",
        "<tool_call>get_weather\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value>\n</tool_call>",
        f"[TOOL_CALLS]get_weather[ARGS]{CITY}",
        f"[TOOL_CALLS]get_weather{CITY}",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather\n"
        f"```json\n{CITY}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        f"<｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{CITY}<｜tool▁call▁end｜>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0"
        f"<|tool_call_argument_begin|>{CITY}<|tool_call_end|>",
        f"<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{CITY}",
    ],
)
def test_one_call_in_a_whole_reply(reply):
    assert read(reply, TOOLS).calls == (OSLO,)


@pytest.mark.parametrize(
    "reply",
    [
        f"{ACTION}\n\nAction: now\nObservation: 4\nAction: Search[x]",
        "Action 1: GetWeather[Oslo]\nAction 2: Now[]",
        'Action: get_weather(city="Oslo"), now()',
        '[get_weather(city="Oslo"), now()]',
        f"<tool_call>{BLOB}</tool_call>\n<tool_call>{NOW_BLOB}</tool_call>",
        f"<function=get_weather>{CITY}</function><function=now></function>",
        f"[TOOL_CALLS] [{BLOB}, {NOW_BLOB}]",
        f"<|python_tag|>{BLOB}; {NOW_BLOB}",
        f"{BLOB}\n{NOW_BLOB}",
    ],
)
def test_parallel_calls(reply):
    assert read(reply, TOOLS).calls == (OSLO, NOW)


@pytest.mark.parametrize(
    ("action", "values"),
    [
        ("Search[Paris, France]", ["Paris, France"]),
        ("Search[1.50]", ["1.50"]),
        ('Search[the Miller\'s "Rest"]', ['the Miller\'s "Rest"']),
        ('Search["Tin Heron" author]', ['"Tin Heron" author']),
        ("Search['90s music]", None),
        ("Search[E=mc2]", ["E=mc2"]),
        ("Search[range (0, 1] meaning]", ["range (0, 1] meaning"]),
        ('search(query="a) b, c]")', ["a) b, c]"]),
        ('search(query="the </think> tag")', ["the </think> tag"]),
        ("calculator((1 + 2) * max(3, 4))", ["(1 + 2) * max(3, 4)"]),
        ('search\nAction Input: {"query": "a\n</think>\nb"}', ["a\n</think>\nb"]),
        ("calculator[1,000]", ["1,000"]),
        ("calculator[10 // 3]", ["10 // 3"]),
        ("calculator(10 // 3)\nObservation: 3\n(done)", ["10 // 3"]),
        ("calculator\nAction Input: (1 + 2) * 3", ["(1 + 2) * 3"]),
        ("calculator\nAction Input: x = 2\n\nx * 3", ["x = 2\n\nx * 3"]),
        ('search\nAction Input: "a" OR "b"', ['"a" OR "b"']),
        ("search\nAction Input: [draft] budget", ["[draft] budget"]),
        ('search\nAction Input: 27" monitor', ['27" monitor']),
        ('search\nAction Input: {"query": "\\d+ \\u00e9"}', ["\\d+ é"]),
        ('search\nAction Input: {"query": "a\\_b"}', ["a\\_b"]),
        ('calculator\nAction Input: x = "a"\nlen(x)', ['x = "a"\nlen(x)']),
        ('SendEmail[a@b.c, Hi, "x ] y', None),
        ('send_email\nAction Input: "a@b.c", "Hi", "The water is o', None),
        ('get_weather("Oslo", days=3)', None),
        ("get_weather\nAction Input: city=", None),
        ("search\nAction Input: 東京の天気", ["東京の天気"]),
        ("get_weather\nAction Input: Paris, France", ["Paris, France"]),
        ("get_weather\nAction Input: Paris, celsius", ["Paris", "celsius"]),
        ("get_weather\nAction Input:\ncity: Oslo\nunit: kelvin", ["Oslo", "kelvin"]),
        ("GetWeather[Oslo, fahrenheit]", ["Oslo", "fahrenheit"]),
        ('get_weather("Oslo", unit="kelvin")', ["Oslo", "kelvin"]),
        ("ConvertCurrency[5，USD，EUR]", [5, "USD", "EUR"]),
        ("convert_currency\nAction Input: 5, USD, EUR", [5, "USD", "EUR"]),
        ('convert_currency\nAction Input: [5, "USD", "EUR"]', [5, "USD", "EUR"]),
        ('SendEmail[a@b.c, Re: it\'s (1, 2), "Hi, you"]', ["a@b.c", "Re: it's (1, 2)", "Hi, you"]),
        ('SendEmail[a@b.c, Hi, "x ] y"]', ["a@b.c", "Hi", "x ] y"]),
        ("now\nAction Input: N/A", []),
        ("now\nAction Input: (no input needed)", []),
        ('now\nAction Input: ""', []),
        ("now\nAction Input:\nObservation: noon", []),
        ("now\n行动输入：无", []),
    ],
)
def test_argument_values(action, values):
    step = read_step(f"Action: {action}", TOOLS)
    assert (list(step.calls[0].args.values()) if step.calls else None) == values


@pytest.mark.parametrize(
    ("ending", "answer"),
    [
        ("final answer: 42", "42"),
        ("**Final Answer: 42**", "42"),
        ("Final Answer:**42**", "**42**"),
        ("### Final Answer\n42", "42"),
        ("回答：42", "42"),
        ("答案: 42", "42"),
        ("Trả lời: 42", "42"),
        ("So. Final Answer: 42", "42"),
        ("Finish[42]", "42"),
        ("Action: finish('42')", "42"),
        ("Action: Finish(answer=42)", "42"),
        ('Action: Finish(answer="a\\nb")', "a\nb"),
        ('Action: Finish(answer="Say "hi" to Al.")', 'Say "hi" to Al.'),
        ("Action: Finish[Yes, it's so.\nAction: none]", "Yes, it's so.\nAction: none"),
        ("Action: Finish[a] b]", "a] b"),
        ("Action: Finish[1, 2]", "1, 2"),
        ('Action: Finish(answer="2", sure=True)', "2"),
        ('Action: Finish\nAction Input: {"answer": "42"}', "42"),
        ("Action: Final Answer\nAction Input: One.\n\nTwo.", "One.\n\nTwo."),
        ("Action: Final Answer: 42", "42"),
        ("Action: Finish\nFinal Answer: 42", "42"),
        ("Action: N/A\nObservation: none\nThought: So.\nAnswer: 42", "42"),
        ("Action: None (no tool is needed)\nFinal Answer: 42", "42"),
        ("Action: None needed, I know this.\nFinal Answer: 42", "42"),
        ("行动：无\n最终答案：42", "42"),
        ("<answer>\nAction: now\n</answer>\nBye", "Action: now"),
        ("Final Answer: Call Finish(answer=1) last.", "Call Finish(answer=1) last."),
        (f"Final Answer: Like so:\n{ACTION}", f"Like so:\n{ACTION}"),
        ("Final Answer: End with </think> there.", "End with </think> there."),
        ("Final Answer: So:\n```\n</think>\n```", "So:\n```\n</think>\n```"),
    ],
)
def test_answers(ending, answer):
    assert read(f"Thought: Done.\n{ending}", TOOLS).answer == answer


def test_wrapping_fence_is_dropped_and_inner_fence_kept():
    reply = "```\nThought: Show it.\nFinal Answer: Run:\n```sh\nmake\n```\n```"
    assert read(reply, TOOLS) == Move("Show it.", answer="Run:\n```sh\nmake\n```")


@pytest.mark.parametrize(
    "prose",
    [
        "Models put reasoning between <think> and </think> tags.",
        "Write <thinking>your notes</thinking> before the result.",
        "Qwen wraps calls in <tool_call> tags.",
        f"It writes `<tool_call>{BLOB}</tool_call>` for that.",
        "Finish(answer) is the call that ends a run.",
        "search(query) looks things up.",
        "The shed was checked.\nObservation: it leaks.",
        "Input: two numbers\nOutput: their sum",
        "```yaml\naction: deploy\n```",
        '```python\nsearch("moss")\n```',
        f"A request looks like this:\n```json\n{BLOB}\n```\nI have not run it.",
        '{"name": "Biscuit"}',
        '{"name": "search", "description": "Looks up.", "parameters": {}}',
        '[{"name": "Ada", "age": 3}]',
        '{"action": "jump", "height": 2}',
        '```json\n{"answer": 42}\n```',
        "[1] is the source.",
    ],
)
def test_prose_stays_whole(prose):
    assert read(prose, TOOLS) == Move(answer=prose)


@pytest.mark.parametrize(
    "prose",
    [
        "Minutes\nAction: buy felt\nAction: search for a roofer",
        "Action: buy felt (by Friday)",
        "Next steps\nAction: Search\nOwner: Ada",
        "Question: 2 + 2?\nAnswer: 4",
        "Answer: 4",
        "To look it up, write\nAction: Search[moss]\nand wait.",
        "The quiz ends so.\nFinal Answer: 4",
        "For today:\nThought: be kind.",
        "Observation: the shed leaks.",
        f"One step reads:\n```\n{ACTION}\n```",
        f"Send this:\n```json\n{BLOB}\n```",
    ],
)
def test_labels_in_a_native_models_prose_are_prose(prose):
    assert read_leaked(prose, TOOLS) == Move(answer=prose)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (" \n", "empty"),
        ("<think>Hm.</think>", "empty"),
        ("<thought>Hm.</thought><answer></answer>", "empty"),
        ("Thought: Hm.\nAction:", "empty"),
        ("Action: Finish[]", "empty"),
        ("Observation: 4 degrees", "empty"),
        (f"Thought: Hm.\nAction Input: {CITY}\nFinal Answer: Cold.", "empty"),
        (f"A step reads:\n```\n{ACTION}\n```\nThen it runs.", "empty"),
        ('Action: search(query="comet', "cut_off"),
        ('Action: search(query="comet"', "cut_off"),
        ('Action: search\nAction Input: "comet', "cut_off"),
        ("Action: search\nAction Input: 'comet", "cut_off"),
        ("Action: search\nAction Input: ```\ncomet", "cut_off"),
        ("Action: calculator\nAction Input: 2 * (31 +", "cut_off"),
        ("Action: Finish[It lies in [0, 10]", "cut_off"),
        ("<answer>You need", "cut_off"),
        (f"{ACTION}\nAction: Search[com", "cut_off"),
        (BLOB[:-1], "cut_off"),
        (f"<tool_call>{BLOB[:-4]}", "cut_off"),
        ("Checking.\n<tool_call>", "cut_off"),
        ("<function=search><parameter=query>com", "cut_off"),
        ("<function=get_weather><parameter=city>Oslo</parameter>", "cut_off"),
        ("Action: browse[x]\nFinal Answer: Done.", "unknown_tool"),
        ("Action: do not search\nAction Input: x", "unknown_tool"),
        ("Action: search or calculator\nAction Input: x", "unknown_tool"),
        ('{"name": "browse", "arguments": {}}', "unknown_tool"),
        ("Action: search\nAction Input: None", "bad_arguments"),
        ("Action: search()", "bad_arguments"),
        ('Action: search("a", "b")', "bad_arguments"),
        ('Action: search(q="a")', "bad_arguments"),
        ("Action: Search[a] and Search[b]", "bad_arguments"),
        ("Action: calculator (1 + 2) * 3", "bad_arguments"),
        ("Action: [Search[moss]]", "bad_arguments"),
        ("Action: calculator\nAction Input: 2 + 2 Observation: 4", "bad_arguments"),
        ("Action: now[Tokyo]", "bad_arguments"),
        ("Action: SendEmail[a@b.c, Hi, Hello, Ada]", "bad_arguments"),
        ("Action: SendEmail[a@b.c, Hi]", "bad_arguments"),
        ("Action: ConvertCurrency[USD, 5, EUR]", "bad_arguments"),
        ("Action: ConvertCurrency[1,200, USD]", "bad_arguments"),
        ('Action: search\nAction Input: {"query": "a", "query": "b"}', "bad_arguments"),
        ('Action: search\nAction Input: {"query": "say "hi" now"}', "bad_arguments"),
        ("Action: search\nAction Input: Dear Ada,\nsee you soon.", "bad_arguments"),
        (f'{ACTION}, "unit": "kelvin"}}', "bad_arguments"),
        (f'Action: get_weather(city="Rome")\nAction Input: {CITY}', "bad_arguments"),
    ],
)
def test_problems(reply, kind):
    step = read_step(reply, TOOLS)
    assert (step.calls, step.answer, step.problem and step.problem.kind) == ((), None, kind)


@pytest.mark.parametrize("style", ["{}: ", "{}：", "{} 2:", "**{}：** ", "- **{}**: ", "### {}\n"])
def test_every_language_in_every_style(style):
    def write(sections, newline, form):
        text = "\n".join(style.format(label) + body for label, body in sections)
        return unicodedata.normalize(form, text).replace("\n", newline)

    for labels, spelling in product(LABELS.values(), [("\n", "NFD"), ("\r\n", "NFC")]):
        thought, answer = (labels.thought, "Hm."), (labels.final_answer, "Cold.\nVery.")
        action = [(labels.action, "get_weather"), (labels.action_input, "Oslo")]
        invented = [thought, *action, (labels.observation, "4"), thought, answer]
        assert read(write(invented, *spelling), TOOLS) == Move("Hm.", (OSLO,))
        assert read(write([thought, answer], *spelling), TOOLS) == Move("Hm.", answer=answer[1])


def test_thought_holds_thinking_and_leading_prose_only():
    reply = f"<think>One.</think>\nTwo.\nObservation: none yet\nThought: Three.\n{ACTION}\nFour."
    assert read_step(reply, TOOLS).thought == "One.\n\nTwo.\nObservation: none yet\n\nThree."
    assert read_step("Observation: 4\nThought: So.\nAnswer: 4", TOOLS).thought == "So."
    assert read_step("Thought: Hm.\nAction: x[y]\nObservation: 4", TOOLS).thought == "Hm."


def test_a_fenced_step_may_have_remarks_around_it():
    reply = f"Here is my step:\n```\nThought: Go.\n{ACTION}\n```\nI will wait."
    assert read_step(reply, TOOLS) == Move("Here is my step:\n\nGo.", (OSLO,))


def test_details_are_short_facts():
    assert read_step("Action: `browse`[x]", []).problem == Problem("unknown_tool", "browse")
    assert len(read_step("Action: " + "x" * 9999, TOOLS).problem.detail) <= 200


def test_a_tool_may_be_called_finish():
    step = read_step("Action: finish[7]", [spec("finish", task=STRING)])
    assert step.calls == (Call("finish", {"task": "7"}),)
