"""An invented garden centre: plants, growers, planting jobs and delivery charges."""

from benchmarks.domains.questions import Row, after, build_questions, find
from reactgraph.tools import Calculator

# Price in pounds, full height in centimetres, pots in stock, grower.
PLANTS = {
    "Dusk Lavender": (8.5, 55, 136, "Thornlea Nursery"),
    "Copper Maple": (46, 380, 19, "Wexcombe Trees"),
    "Marsh Iris": (12, 85, 74, "Pennyford Growers"),
    "Amber Rose": (21, 125, 58, "Oakhanger Farm"),
    "Frost Fern": (14, 65, 93, "Pennyford Growers"),
    "Lantern Holly": (33, 240, 27, "Saltby Fields"),
}
# Contact, county, days to restock, smallest order in pots.
GROWERS = {
    "Thornlea Nursery": ("Imogen Farrant", "Norfolk", 5, 120),
    "Wexcombe Trees": ("Dafydd Orrell", "Somerset", 28, 15),
    "Pennyford Growers": ("Sunita Hale", "Cheshire", 11, 80),
    "Oakhanger Farm": ("Callum Pryde", "Kent", 16, 45),
    "Saltby Fields": ("Beatrix Nolder", "Cumbria", 22, 35),
}
# Client, plant, pots, gardener.
JOBS = {
    "314": ("Harriet Voss", "Amber Rose", 18, "Owen Tarbuck"),
    "327": ("Malik Denholm", "Lantern Holly", 13, "Lucia Penhale"),
    "342": ("Greta Aldous", "Dusk Lavender", 42, "Jonas Merriden"),
    "358": ("Tobias Renwick", "Copper Maple", 4, "Esme Garrow"),
    "369": ("Amara Lisle", "Frost Fern", 26, "Lucia Penhale"),
}
# Delivery charge in pounds, by van and by lorry.
VILLAGES = {
    "Nettlecote": (9, 32),
    "Brindle End": (17, 49),
    "Coldwick": (24, 61),
    "Yarrowby": (29, 76),
}
VEHICLES = {"van": 0, "lorry": 1}


def plant_label(plant: str) -> str:
    """Read a plant's label by its name: price per pot, full height, pots in stock and grower."""
    name, (price, height, stock, grower) = find(PLANTS, plant, "plant named")
    return f"{name}: price {price} pounds, height {height} cm, stock {stock}, grown by {grower}."


def grower_details(grower: str) -> dict[str, object]:
    """Look up a grower's contact person, county, days needed to restock and minimum order."""
    name, values = find(GROWERS, grower, "grower named")
    fields = ("contact", "county", "restock_days", "minimum_order_pots")
    return {"grower": name, **dict(zip(fields, values, strict=True))}


def planting_job(job_number: int) -> dict[str, object]:
    """Look up a booked planting job: its client, plant, number of pots and gardener."""
    number, values = find(JOBS, job_number, "planting job numbered")
    fields = ("client", "plant", "pots", "gardener")
    return {"job": int(number), **dict(zip(fields, values, strict=True))}


def delivery_charge(village: str, vehicle: str) -> int:
    """The charge in pounds for one delivery to a village, by van or by lorry."""
    _, charges = find(VILLAGES, village, "delivery round for")
    return charges[find(VEHICLES, vehicle, "vehicle of the kind")[1]]


TOOLS = [plant_label, grower_details, planting_job, delivery_charge, Calculator()]


def _plant(t, plant, label):
    return after(label, t.plant_label(plant))


def _grower_of(t, plant):
    return t.grower_details(_plant(t, plant, "grown by"))


def _job_value(t, number):
    job = t.planting_job(number)
    return t.calculator(f"{_plant(t, job['plant'], 'price')} * {job['pots']}")


def _pots(t, job):
    return t.planting_job(job)["pots"]


ROWS: list[Row] = [
    ("What's the capital of Spain?", "Madrid", None),
    ("How many sides does a hexagon have?", "6", None),
    ("Who wrote Oliver Twist?", "Dickens", None),
    ("Just wondering, which country are the pyramids of Giza in?", "Egypt", None),
    ("How much is a pot of Amber Rose?", "21", lambda t: _plant(t, "Amber Rose", "price")),
    (
        "How tall does the Lantern Holly get, in centimetres?",
        "240",
        lambda t: _plant(t, "Lantern Holly", "height"),
    ),
    (
        "Who's our contact at Wexcombe Trees?",
        "Dafydd Orrell",
        lambda t: t.grower_details("Wexcombe Trees")["contact"],
    ),
    (
        "How many days does Pennyford Growers need to restock us?",
        "11",
        lambda t: t.grower_details("Pennyford Growers")["restock_days"],
    ),
    (
        "Which gardener is down for job 342?",
        "Jonas Merriden",
        lambda t: t.planting_job(342)["gardener"],
    ),
    (
        "What do you charge for a lorry delivery to Coldwick?",
        "61",
        lambda t: t.delivery_charge("Coldwick", "lorry"),
    ),
    ("Can you multiply 247 by 36 for me?", "8892", lambda t: t.calculator("247 * 36")),
    (
        "Which county is the grower of the Dusk Lavender based in?",
        "Norfolk",
        lambda t: _grower_of(t, "Dusk Lavender")["county"],
    ),
    (
        "I need to ring the grower of the Marsh Iris. Who is the contact there?",
        "Sunita Hale",
        lambda t: _grower_of(t, "Marsh Iris")["contact"],
    ),
    (
        "How many pots do we have in stock of the plant for job 369?",
        "93",
        lambda t: _plant(t, t.planting_job(369)["plant"], "stock"),
    ),
    (
        "I'm after 17 pots of Frost Fern for a shady border. What would that come to?",
        "238",
        lambda t: t.calculator(_plant(t, "Frost Fern", "price") + " * 17"),
    ),
    (
        "If we sell 49 pots of Dusk Lavender this weekend, how many will be left?",
        "87",
        lambda t: t.calculator(_plant(t, "Dusk Lavender", "stock") + " - 49"),
    ),
    (
        "What would 12 van deliveries to Yarrowby cost in total?",
        "348",
        lambda t: t.calculator(f"{t.delivery_charge('Yarrowby', 'van')} * 12"),
    ),
    (
        "Which do you have more of in stock, Amber Rose or Marsh Iris?",
        "Marsh Iris",
        lambda t: max("Amber Rose", "Marsh Iris", key=lambda name: int(_plant(t, name, "stock"))),
        "Amber Rose",
    ),
    (
        "Which grower has the smaller minimum order: Saltby Fields or Oakhanger Farm?",
        "Saltby Fields",
        lambda t: min(
            "Saltby Fields",
            "Oakhanger Farm",
            key=lambda grower: t.grower_details(grower)["minimum_order_pots"],
        ),
        "Oakhanger Farm",
    ),
    ("What do the plants for job 327 cost altogether?", "429", lambda t: _job_value(t, 327)),
    (
        "We're loading up for jobs 314 and 342. How many pots is that in all?",
        "60",
        lambda t: t.calculator(f"{_pots(t, 314)} + {_pots(t, 342)}"),
    ),
    (
        "I'll take one Copper Maple, delivered by van to Brindle End. What's my total?",
        "63",
        lambda t: t.calculator(
            f"{_plant(t, 'Copper Maple', 'price')} + {t.delivery_charge('Brindle End', 'van')}"
        ),
    ),
    (
        "The grower of the Lantern Holly says restocking will take 9 days longer than usual. "
        "How many days is that?",
        "31",
        lambda t: t.calculator(f"{_grower_of(t, 'Lantern Holly')['restock_days']} + 9"),
    ),
    (
        "How many centimetres taller does the Copper Maple grow than the Amber Rose?",
        "255",
        lambda t: t.calculator(
            _plant(t, "Copper Maple", "height") + " - " + _plant(t, "Amber Rose", "height")
        ),
    ),
]
_KINDS = [
    [grower[0] for grower in GROWERS.values()],
    [grower[1] for grower in GROWERS.values()],
    [job[3] for job in JOBS.values()],
]
QUESTIONS = build_questions("garden_centre", TOOLS, ROWS, _KINDS)
