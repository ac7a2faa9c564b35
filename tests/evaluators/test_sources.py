import pytest

from reactgraph.grounding.sources import sources_of

HERON = "[cabins.md: Heron cabin] The Heron cabin sleeps four and costs 86 euros a night."
OTTER = "[cabins.md: Otter cabin] The Otter cabin sleeps two and costs 64 euros a night."
PETS = "[rules.pdf: page 3] Dogs are welcome in every cabin, but must stay on a lead."
FOUND = f"{HERON}\n\n{OTTER}\n\n{PETS}"


def trace(*calls):
    """Each call is (name, args, text), and maybe more fields of its observation."""
    steps = []
    for number, (name, args, text, *more) in enumerate(calls, 1):
        call = {"id": f"c{number}", "name": name}
        steps.append({"type": "action", **call, "args": args})
        steps.append({"type": "observation", **call, "status": "ok", "text": text, **dict(*more)})
    return steps


def search(text, query="cabins", **more):
    return "search", {"query": query}, text, more


def named(answer, *calls, question=""):
    return [each["source"] for each in sources_of(answer, trace(*calls), question)]


def test_a_plain_result_is_named_by_its_call():
    steps = trace(("calculator", {"expression": "17 * 23"}, "391"))
    assert sources_of("17 × 23 is 391.", steps) == [
        {"tool_call_id": "c1", "source": 'calculator(expression="17 * 23")', "text": "391"}
    ]


def test_only_the_passages_that_were_used_are_sources_in_the_answers_order():
    answer = "Dogs are welcome if they stay on a lead. The Heron cabin is 86 euros a night."
    assert named(answer, search(FOUND)) == ["rules.pdf: page 3", "cabins.md: Heron cabin"]


def test_a_chain_is_followed_past_a_sum_that_was_not_used():
    calls = [
        search(FOUND),
        ("calculator", {"expression": "64 * 14"}, "896"),
        ("calculator", {"expression": "86 * 14"}, "1204"),
    ]
    assert named("That comes to €1,204.00.", *calls, question="Heron for 14 nights?") == [
        'calculator(expression="86 * 14")',
        "cabins.md: Heron cabin",
    ]


@pytest.mark.parametrize("more", [{"status": "error"}, {"status": "timeout"}, {"simulated": True}])
def test_errors_and_simulated_results_are_no_sources(more):
    assert named("The Heron cabin costs 86 euros.", search(FOUND, **more)) == []


def test_an_agents_observations_are_sources_and_its_words_are_not():
    inner = {"stop_reason": "answered", "steps": trace(search(FOUND))}
    steps = trace(("clock", {}, "noon"), ("ask", {"question": "?"}, "86", {"artifact": inner}))
    [source] = sources_of("Heron costs 86 euros.", steps)
    assert (source["tool_call_id"], source["source"]) == ("c2", "cabins.md: Heron cabin")
    idle = {"stop_reason": "answered", "steps": []}
    assert named("It is 777.", ("ask", {}, "It is 777.", {"artifact": idle})) == []


FILM = "[films.md: Low Tide (film)] Low Tide is a 1994 drama that Mara Voss directed."
DIRECTOR = "[people.md: Mara Voss] Mara Voss is a Danish director, born in Aarhus."
OTHER = "[people.md: Ivo Brandt] Ivo Brandt is a Danish painter, born in Odense."
PEOPLE = f"{OTHER}\n\n{FILM}\n\n{DIRECTOR}"


@pytest.mark.parametrize(
    "calls",
    [[search(PEOPLE)], [search(FILM, "Low Tide"), search(f"{OTHER}\n\n{DIRECTOR}", "Mara Voss")]],
)
def test_the_passage_that_leads_to_a_name_is_a_source(calls):
    found = named("Aarhus", *calls, question="Where was the director of Low Tide born?")
    assert found == ["people.md: Mara Voss", "films.md: Low Tide (film)"]


def test_a_yes_rests_on_what_the_question_names_and_a_refusal_on_nothing():
    question = "Are Mara Voss and Ivo Brandt both Danish?"
    found = named("Yes.", search(PEOPLE), question=question)
    assert sorted(found) == ["people.md: Ivo Brandt", "people.md: Mara Voss"]
    assert named("I could not find that out.", search(PEOPLE), question=question) == []


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("可以带狗入住。", "所有小屋都可以带狗入住，但须牵绳。", "早餐从七点开始供应。"),
        ("犬は同伴できます。", "すべての小屋で犬を同伴できます。", "朝食は七時からです。"),
        ("Можно с собакой.", "С собаками можно в любой домик.", "Завтрак подают утром."),
        ("कुत्तों का स्वागत है।", "हर कमरे में कुत्तों का स्वागत है।", "नाश्ता सुबह मिलता है।"),
        ("นำสุนัขมาได้", "ทุกห้องนำสุนัขมาได้", "อาหารเช้าเริ่มเจ็ดโมง"),
        ("السعر ٨٦ يورو", "It costs 86 euros.", "It costs 64 euros."),
        ("Es kostet 1.204,50 Euro.", "The total is 1204.5.", "The deposit is 204."),
        ("It is near 3.14 in the end.", "It is 3.14159.", "It is 2.71828."),
    ],
)
def test_any_script_and_any_way_to_write_a_number(answer, right, wrong):
    assert named(answer, search(f"[a.md] {wrong}\n\n[b.md] {right}")) == ["b.md"]


def test_plain_results_count_by_a_word_and_an_unused_one_does_not():
    calls = [
        ("clock", {}, "Tuesday"),
        ("weather", {"city": "Athens"}, '{"sky": "rain", "wind": 31, "humidity": 88}'),
        ("convert", {"amount": 50}, "46.2"),
    ]
    answer = "Since there will be rain over the city after all, you have won 46.20 euros."
    found = named(answer, *calls, question="I bet $50 on Athens.")
    assert sorted(found) == ["convert(amount=50)", 'weather(city="Athens")']


def test_an_answer_in_other_words_rests_on_the_last_result_and_its_chain():
    calls = [("orders", {}, "[48213]"), ("clock", {}, "noon"), ("paid", {"order": 48213}, "true")]
    assert named("Oui.", *calls, question="Payée ?") == ["paid(order=48213)", "orders()"]


def test_an_edited_call_is_named_as_it_ran_and_a_reused_result_once():
    edited = {"edited": {"name": "pay", "args": {"amount": 40}}}
    assert named("Paid.", ("pay", {"amount": 50}, "Paid.", edited)) == ["pay(amount=40)"]
    calls = [("stock", {}, "77"), ("stock", {}, "An earlier result: 77", {"reused": True})]
    assert [each["tool_call_id"] for each in sources_of("The result: 77", trace(*calls))] == ["c1"]


def test_a_file_is_one_passage_and_a_long_one_is_cut_around_what_was_used():
    filler = "[see] Nothing of note happens here.\n\n" * 2_000
    text = f"Page 1 of 2.\n\n[lease.txt] {filler}The deposit is 2,450 euros.\n\n{filler}"
    artifact = {"artifact": {"type": "passage", "source": "lease.txt"}}
    [source] = sources_of("The deposit is 2450.", trace(("files", {}, text, artifact)))
    assert source["source"] == "lease.txt"
    assert "The deposit is 2,450 euros." in source["text"] and len(source["text"]) <= 1000


def test_an_argument_from_the_question_leads_nowhere():
    calls = [("cities", {}, "Athens, Oslo"), ("weather", {"city": "Athens"}, "31")]
    assert named("31 degrees.", *calls, question="How hot is Athens?") == ['weather(city="Athens")']


@pytest.mark.parametrize("artifact", [[1], {"steps": 3, "stop_reason": "x"}, {"type": "passage"}])
def test_any_other_artifact_is_ignored(artifact):
    assert named("It is 77.", ("solve", {}, "77", {"artifact": artifact})) == ["solve()"]
