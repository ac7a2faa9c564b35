"""Thirty further rows for each tool domain, to learn from. They are model-written patterns, filled
from the domain's records. The domain's own 24 questions stay apart, as the test."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from benchmarks.domains import (
    DOMAINS,
    animal_shelter,
    bike_shop,
    garden_centre,
    harbour,
    music_school,
    ski_resort,
)
from benchmarks.domains.questions import Question

ROWS = 30
# For each record in turn: questions, each with its answer and how many calls it takes.
Patterns = Iterator[list[tuple[str, object, int]]]


def _others(records: Any) -> Iterator[tuple[Any, Any, int]]:
    """Each name with the next, and a count that differs from one to the next."""
    names = list(records)
    return zip(names, [*names[1:], names[0]], range(3, 99, 2), strict=False)


def _harbour() -> Patterns:
    ships, berths = harbour.SHIPS, harbour.BERTHS
    for ship, other, n in _others(ships):
        captain, port, berth, length, crew, cargo = ships[ship]
        supervisor, depth, fee = berths[berth]
        yield [
            (f"Tell me who commands the {ship}.", captain, 1),
            (f"What depth of water does the {ship} lie in?", depth, 2),
            (
                f"The {ship} takes on {n * 115} more tonnes. What is her load then?",
                cargo + n * 115,
                2,
            ),
            (f"Count the crews of the {ship} and the {other} as one.", crew + ships[other][4], 3),
            (f"Whom do I ask about the {ship}'s berth?", supervisor, 2),
            (f"Bill the {ship} for {n + 1} days of berthing. What is the sum?", fee * (n + 1), 3),
            (f"Give the length of the {ship}, out of {port}.", length, 1),
        ]


def _bike_shop() -> Patterns:
    shop = bike_shop
    for order, other, n in _others(shop.ORDERS):
        customer, code, quantity, courier = shop.ORDERS[order]
        part, price, weight, stock = shop.PARTS[code]
        name, town, points = shop.CUSTOMERS[customer]
        branch = list(shop.BRANCHES)[n % 3]
        yield [
            (f"Name the courier that has order {order}.", courier, 1),
            (f"To which town does order {order} go?", town, 2),
            (f"Price up {n + 1} of the {part}.", price * (n + 1), 2),
            (f"What do the goods in order {order} weigh, in grams?", weight * quantity, 3),
            (f"Count the stock of the {part} at {branch}.", stock[n % 3], 2),
            (
                f"Count the units of orders {order} and {other} as one.",
                quantity + shop.ORDERS[other][2],
                3,
            ),
            (f"Whose name goes on the invoice for order {order}?", name, 2),
            (
                f"Customer {customer} earns {n * 15} points. What is the new total?",
                points + n * 15,
                2,
            ),
        ]


def _animal_shelter() -> Patterns:
    shelter = animal_shelter
    for animal, other, n in _others(shelter.ANIMALS):
        kind, weight, keeper, feed, grams = shelter.ANIMALS[animal]
        name, _, hours, building = shelter.KEEPERS[keeper]
        yield [
            (f"Put {animal} on the scales: what do they show?", weight, 1),
            (f"Where would I find {animal}'s keeper?", building, 2),
            (f"Work out {animal}'s food for {n + 1} days, in grams.", grams * (n + 1), 2),
            (f"Name the keeper of the {kind}.", name, 3),
            (f"Price a large bag of what {animal} eats.", shelter.FEEDS[feed][2], 2),
            (
                f"One day's food for {animal} and {other} is how many grams?",
                grams + shelter.ANIMALS[other][4],
                3,
            ),
            (f"Work out the hours of {animal}'s keeper over {n} weeks.", hours * n, 3),
        ]


def _music_school() -> Patterns:
    school = music_school
    for student, other, n in _others(school.STUDENTS):
        instrument, _, teacher, minutes, owed = school.STUDENTS[student]
        _, room, rate = school.TEACHERS[teacher]
        yield [
            (f"Tell me the balance on {student}'s account.", owed, 1),
            (f"Where should {student} go for a lesson?", room, 2),
            (f"Work out the minutes in {n + 1} of {student}'s lessons.", minutes * (n + 1), 2),
            (f"Price {n} hours with {student}'s teacher.", rate * n, 3),
            (
                f"{student} wants to hire an instrument. Give the deposit.",
                school.HIRE[instrument][1],
                2,
            ),
            (f"Sum the balances of {student} and {other}.", owed + school.STUDENTS[other][4], 3),
            (f"Name the teacher of {student}.", teacher, 1),
        ]


def _ski_resort() -> Patterns:
    resort = ski_resort
    for lesson, other, n in _others(resort.LESSONS):
        instructor, run, price, places = resort.LESSONS[lesson]
        _, length, snow, lift = resort.RUNS[run]
        _, riders, queue, attendant = resort.LIFTS[lift]
        yield [
            (f"Name the leader of {lesson}.", instructor, 1),
            (f"Give the snow depth where {lesson} meets.", snow, 2),
            (f"Work out the metres in {n + 1} descents of {run}.", length * (n + 1), 2),
            (f"Name the attendant of the lift that the {lesson} group takes.", attendant, 3),
            (f"Give the wait for the lift up to {run}.", queue, 2),
            (
                f"Count the free places in {lesson} and {other} as one.",
                places + resort.LESSONS[other][3],
                3,
            ),
            (f"Price {lesson} for a party of {n}.", price * n, 2),
            (f"Work out the riders that {lift} can take in {n} hours.", riders * n, 2),
        ]


def _garden_centre() -> Patterns:
    centre = garden_centre
    for job, other, n in _others(centre.JOBS):
        client, plant, pots, _ = centre.JOBS[job]
        price, height, _, grower = centre.PLANTS[plant]
        contact, _, _, minimum = centre.GROWERS[grower]
        yield [
            (f"Name the client of job {job}.", client, 1),
            (f"Give the full height of the plant in job {job}.", height, 2),
            (f"Price {n + 2} pots of {plant}.", price * (n + 2), 2),
            (f"Name the contact at the grower that supplies job {job}.", contact, 3),
            (f"Give the minimum order at the grower of the {plant}.", minimum, 2),
            (f"Count the pots of jobs {job} and {other} as one.", pots + centre.JOBS[other][2], 3),
            (f"Name the grower of the {plant}.", grower, 1),
            (f"Work out the pots in {n} minimum orders from {grower}.", minimum * n, 2),
        ]


_PATTERNS = {
    "harbour": _harbour,
    "bike_shop": _bike_shop,
    "animal_shelter": _animal_shelter,
    "music_school": _music_school,
    "ski_resort": _ski_resort,
    "garden_centre": _garden_centre,
}


def rows_to_learn(domain: str) -> list[Question]:
    """None has the answer of a test question, so that remembering one cannot help."""
    taken = {question.answer for question in DOMAINS[domain][1]}
    rows = (
        (question, answer if isinstance(answer, str) else f"{answer:g}", calls)
        for question, answer, calls in chain.from_iterable(_PATTERNS[domain]())
    )
    unseen = islice((row for row in rows if row[1] not in taken), ROWS)
    return [
        Question(f"{domain}-learn-{n:02}", question, answer, calls, answer, (), None, (), {})
        for n, (question, answer, calls) in enumerate(unseen, 1)
    ]
