"""An invented ski resort: runs, lifts, group lessons and equipment hire."""

from benchmarks.domains.questions import Row, after, build_questions, find
from reactgraph.tools import Calculator

# Grade, length in metres, snow depth in centimetres, the lift that serves it.
RUNS = {
    "Larch Hollow": ("green", 1340, 58, "Pipit Tow"),
    "Fiddler's Way": ("blue", 3270, 86, "Vantor Gondola"),
    "Cinder Gully": ("black", 1815, 164, "Skarn Chair"),
    "Moonrake": ("red", 2460, 127, "Halden Express"),
    "Badger Bowl": ("red", 2095, 143, "Orsa Chair"),
    "Juniper Glade": ("blue", 1685, 109, "Halden Express"),
}
# Top station in metres, riders an hour, queue in minutes, attendant.
LIFTS = {
    "Pipit Tow": (1565, 720, 4, "Bruno Kessary"),
    "Vantor Gondola": (2310, 2650, 23, "Leonie Marchetto"),
    "Skarn Chair": (2945, 1180, 9, "Anselm Dorrow"),
    "Halden Express": (2580, 2240, 17, "Ingrid Solvane"),
    "Orsa Chair": (2735, 1460, 13, "Teo Ravnik"),
}
# Instructor, run, price a person in euros, places left.
LESSONS = {
    "Snow Cubs": ("Maren Ostwick", "Larch Hollow", 43, 14),
    "Parallel Turns": ("Idris Calloway", "Fiddler's Way", 67, 11),
    "Carving Clinic": ("Yuki Brandvold", "Moonrake", 84, 6),
    "Mogul Camp": ("Petra Lanzini", "Cinder Gully", 118, 9),
    "Powder Skills": ("Caspar Whitlow", "Badger Bowl", 96, 7),
}
# Euros for the first day, and for each day after it.
RENTALS = {
    "skis": (39, 27),
    "snowboard": (44, 31),
    "boots": (18, 13),
    "helmet": (11, 6),
    "snowshoes": (21, 16),
}


def run_report(run: str) -> str:
    """Today's report for a ski run: its grade, length, snow depth and the lift that serves it."""
    name, (grade, length, snow, lift) = find(RUNS, run, "run called")
    return f"{name} ({grade}): length {length} m, snow depth {snow} cm, served by {lift}."


def lift_status(lift: str) -> dict[str, object]:
    """Get a lift's top station altitude, hourly capacity, current queue and attendant on duty."""
    name, values = find(LIFTS, lift, "lift called")
    fields = ("top_altitude_m", "riders_per_hour", "queue_minutes", "attendant")
    return {"lift": name, **dict(zip(fields, values, strict=True))}


def get_lesson(title: str) -> dict[str, object]:
    """Get a group lesson by title: its instructor, run, price per person and places left."""
    title, values = find(LESSONS, title, "lesson called")
    fields = ("instructor", "run", "price_eur", "places_left")
    return {"title": title, **dict(zip(fields, values, strict=True))}


def rental_quote(item: str, days: int) -> str:
    """The total price of renting one item of equipment, such as skis, for a number of days."""
    _, (first_day, later_day) = find(RENTALS, item, "rental item")
    if not 1 <= int(days) <= 14:
        raise ValueError(f"Rentals last from 1 to 14 days, not {days}.")
    return f"Total: {first_day + later_day * (int(days) - 1)} euros"


TOOLS = [run_report, lift_status, get_lesson, rental_quote, Calculator()]


def _run(t, run, label):
    return after(label, t.run_report(run))


def _lift_for(t, run):
    return t.lift_status(_run(t, run, "served by"))


def _lesson_run(t, title, label):
    return _run(t, t.get_lesson(title)["run"], label)


def _quote(t, item, days):
    return after("Total:", t.rental_quote(item, days))


def _top(t, lift):
    return t.lift_status(lift)["top_altitude_m"]


ROWS: list[Row] = [
    ("On which continent is Kenya?", "Africa", None),
    ("How many minutes make an hour?", "60", None),
    ("Remind me, what's the capital of Italy?", "Rome", None),
    ("Who painted the Mona Lisa?", "Vinci", None),
    (
        "How deep is the snow on Badger Bowl today?",
        "143",
        lambda t: _run(t, "Badger Bowl", "snow depth"),
    ),
    (
        "Which lift do I take to ski Cinder Gully?",
        "Skarn",
        lambda t: _run(t, "Cinder Gully", "served by").split()[0],
    ),
    (
        "How many minutes is the queue for the Vantor Gondola right now?",
        "23",
        lambda t: t.lift_status("Vantor Gondola")["queue_minutes"],
    ),
    (
        "My daughter is starting Snow Cubs tomorrow. Who teaches it?",
        "Maren Ostwick",
        lambda t: t.get_lesson("Snow Cubs")["instructor"],
    ),
    (
        "How many places are left in the Parallel Turns lesson?",
        "11",
        lambda t: t.get_lesson("Parallel Turns")["places_left"],
    ),
    ("What would a snowboard cost to rent for 5 days?", "168", lambda t: _quote(t, "snowboard", 5)),
    ("Can you multiply 639 by 47 for me?", "30033", lambda t: t.calculator("639 * 47")),
    (
        "I left a glove on the lift that serves Moonrake. Who is the attendant there?",
        "Ingrid Solvane",
        lambda t: _lift_for(t, "Moonrake")["attendant"],
    ),
    (
        "How many metres long is the run that the Mogul Camp lesson uses?",
        "1815",
        lambda t: _lesson_run(t, "Mogul Camp", "length"),
    ),
    (
        "I want to ski Badger Bowl next. How many minutes will I queue for its lift?",
        "13",
        lambda t: _lift_for(t, "Badger Bowl")["queue_minutes"],
    ),
    (
        "Our club is booking the Snow Cubs lesson for 13 children. What's the bill?",
        "559",
        lambda t: t.calculator(f"{t.get_lesson('Snow Cubs')['price_eur']} * 13"),
    ),
    (
        "I skied Juniper Glade top to bottom 7 times today. How many metres did I cover?",
        "11795",
        lambda t: t.calculator(_run(t, "Juniper Glade", "length") + " * 7"),
    ),
    (
        "Our chalet is at 1287 metres. How far above it is the top of the Orsa Chair?",
        "1448",
        lambda t: t.calculator(f"{_top(t, 'Orsa Chair')} - 1287"),
    ),
    (
        "Where is the snow deeper, on Moonrake or on Juniper Glade?",
        "Moonrake",
        lambda t: max("Moonrake", "Juniper Glade", key=lambda r: int(_run(t, r, "snow depth"))),
        "Juniper Glade",
    ),
    (
        "I can't decide between Powder Skills and Carving Clinic. Which lesson costs less?",
        "Carving Clinic",
        lambda t: min(
            "Powder Skills", "Carving Clinic", key=lambda title: t.get_lesson(title)["price_eur"]
        ),
        "Powder Skills",
    ),
    (
        "I need to rent skis for 6 days and a helmet for 4. What does that come to?",
        "203",
        lambda t: t.calculator(_quote(t, "skis", 6) + " + " + _quote(t, "helmet", 4)),
    ),
    (
        "How many metres higher does the Skarn Chair take you than the Vantor Gondola?",
        "635",
        lambda t: t.calculator(f"{_top(t, 'Skarn Chair')} - {_top(t, 'Vantor Gondola')}"),
    ),
    (
        "How many riders can the lift that serves Larch Hollow carry in 7 hours?",
        "5040",
        lambda t: t.calculator(f"{_lift_for(t, 'Larch Hollow')['riders_per_hour']} * 7"),
    ),
    (
        "What will I spend on one Mogul Camp lesson plus 3 days of renting boots?",
        "162",
        lambda t: t.calculator(
            f"{t.get_lesson('Mogul Camp')['price_eur']} + {_quote(t, 'boots', 3)}"
        ),
    ),
    (
        "I'm in the Powder Skills lesson. At what altitude does the lift for its run drop us off?",
        "2735",
        lambda t: _top(t, _lesson_run(t, "Powder Skills", "served by")),
    ),
]
_KINDS = [
    RUNS,
    # A lift's first word is enough to name it.
    [lift.split()[0] for lift in LIFTS],
    LESSONS,
    [*(lift[3] for lift in LIFTS.values()), *(lesson[0] for lesson in LESSONS.values())],
]
QUESTIONS = build_questions("ski_resort", TOOLS, ROWS, _KINDS)
