"""An invented music school: students, teachers, lessons and instrument hire. Records, questions
and answers are model-written and model-labelled."""

from benchmarks.domains.questions import Row, after, build_questions, find
from reactgraph.tools import Calculator

# Instrument, grade, teacher, lesson length in minutes, balance owed in dollars.
STUDENTS = {
    "Noor Haddick": ("cello", 5, "Edith Parrow", 45, 186),
    "Felix Amadi": ("trumpet", 3, "Caleb Winslade", 30, 74),
    "Greta Solberry": ("piano", 7, "Mei Tollivar", 60, 312),
    "Idris Penhale": ("clarinet", 4, "Rosa Kettering", 40, 129),
    "Lucia Verrin": ("violin", 6, "Edith Parrow", 50, 245),
    "Toby Nakamoor": ("piano", 2, "Mei Tollivar", 25, 58),
}
# Subjects, room, hourly rate in dollars.
TEACHERS = {
    "Edith Parrow": ("violin and cello", "Garden Studio", 64),
    "Caleb Winslade": ("trumpet", "Coach House", 47),
    "Mei Tollivar": ("piano", "Long Gallery", 72),
    "Rosa Kettering": ("clarinet", "Attic Room", 53),
}
TIMETABLE = {
    "Monday": {"15:30": "Toby Nakamoor", "17:00": "Noor Haddick"},
    "Tuesday": {"16:15": "Idris Penhale"},
    "Wednesday": {"16:00": "Felix Amadi", "18:30": "Greta Solberry"},
    "Thursday": {"17:45": "Lucia Verrin"},
    "Friday": {},
}
# Monthly fee and deposit in dollars, and how many are available.
HIRE = {
    "violin": (23, 110, 9),
    "cello": (41, 260, 3),
    "clarinet": (27, 135, 6),
    "trumpet": (19, 95, 8),
    "piano": (88, 450, 2),
}


def get_student(full_name: str) -> dict[str, object]:
    """Fetch a student's enrolment: instrument, grade, teacher, lesson length and balance owed."""
    name, values = find(STUDENTS, full_name, "student named")
    fields = ("instrument", "grade", "teacher", "lesson_minutes", "balance_owed")
    return {"student": name, **dict(zip(fields, values, strict=True))}


def get_teacher(full_name: str) -> str:
    """Show what a teacher teaches, which room they use and what they charge per hour."""
    name, (subjects, room, rate) = find(TEACHERS, full_name, "teacher named")
    return f"{name} teaches {subjects} in the {room}, and charges ${rate} per hour."


def lessons_on(weekday: str) -> list[dict[str, str]]:
    """Return the lessons booked on a weekday (Monday to Friday), with start time and student."""
    _, lessons = find(TIMETABLE, weekday, "timetable for")
    return [{"start": start, "student": student} for start, student in lessons.items()]


def hire_terms(instrument: str) -> dict[str, object]:
    """Check the monthly fee, deposit and availability for hiring an instrument, e.g. "violin"."""
    name, (fee, deposit, available) = find(HIRE, instrument, "hire instrument called")
    return {"instrument": name, "monthly_fee": fee, "deposit": deposit, "available": available}


TOOLS = [get_student, get_teacher, lessons_on, hire_terms, Calculator()]


def _rate(t, teacher):
    return after("charges $", t.get_teacher(teacher))


def _room(t, teacher):
    return after(" in the ", t.get_teacher(teacher))


def _teacher_of(t, student):
    return t.get_student(student)["teacher"]


def _booked(t, weekday, position=0):
    return t.lessons_on(weekday)[position]["student"]


def _owed(t, student):
    return t.get_student(student)["balance_owed"]


def _hire_with_deposit(t, instrument, months):
    terms = t.hire_terms(instrument)
    return t.calculator(f"{terms['monthly_fee']} * {months} + {terms['deposit']}")


ROWS: list[Row] = [
    ("Who composed the Moonlight Sonata?", "Beethoven", None),
    ("Quick one: an hour is how many minutes?", "60", None),
    ("What language do people mostly speak in Brazil?", "Portuguese", None),
    ("Remind me which month comes right after September.", "October", None),
    (
        "What instrument is Idris Penhale learning?",
        "clarinet",
        lambda t: t.get_student("Idris Penhale")["instrument"],
    ),
    (
        "I'm Greta Solberry's dad. How much do we still owe?",
        "312",
        lambda t: _owed(t, "Greta Solberry"),
    ),
    (
        "Where does Caleb Winslade hold his lessons?",
        "Coach House",
        lambda t: _room(t, "Caleb Winslade"),
    ),
    ("Tell me Mei Tollivar's hourly rate.", "72", lambda t: _rate(t, "Mei Tollivar")),
    ("Who's coming in for a lesson on Thursday?", "Lucia Verrin", lambda t: _booked(t, "Thursday")),
    (
        "My son wants to hire a cello. How big is the deposit?",
        "260",
        lambda t: t.hire_terms("cello")["deposit"],
    ),
    (
        "The spring concert took 6372 dollars, with tickets at 18 each. How many did we sell?",
        "354",
        lambda t: t.calculator("6372 / 18"),
    ),
    (
        "I'm dropping off Noor Haddick. Which room does her teacher use?",
        "Garden Studio",
        lambda t: _room(t, _teacher_of(t, "Noor Haddick")),
    ),
    (
        "What grade is the student who has the first lesson on Wednesday?",
        "3",
        lambda t: t.get_student(_booked(t, "Wednesday"))["grade"],
    ),
    (
        "Lucia Verrin needs to hire the instrument she studies. What's the monthly fee?",
        "23",
        lambda t: t.hire_terms(t.get_student("Lucia Verrin")["instrument"])["monthly_fee"],
    ),
    (
        "Work out the cost of hiring a trumpet for 11 months, deposit included.",
        "304",
        lambda t: _hire_with_deposit(t, "trumpet", 11),
    ),
    (
        "I have a budget of 848 dollars. How many hours with Rosa Kettering will that buy?",
        "16",
        lambda t: t.calculator("848 / " + _rate(t, "Rosa Kettering")),
    ),
    (
        "Noor Haddick's family is about to pay 79 dollars. What will their balance be after that?",
        "107",
        lambda t: t.calculator(f"{_owed(t, 'Noor Haddick')} - 79"),
    ),
    (
        "Does Edith Parrow or Rosa Kettering have the lower hourly rate?",
        "Rosa Kettering",
        lambda t: min("Edith Parrow", "Rosa Kettering", key=lambda name: int(_rate(t, name))),
        "Edith Parrow",
    ),
    (
        "Between Lucia Verrin and Idris Penhale, who has reached the higher grade?",
        "Lucia Verrin",
        lambda t: max("Lucia Verrin", "Idris Penhale", key=lambda s: t.get_student(s)["grade"]),
        "Idris Penhale",
    ),
    (
        "I'm sending reminders to Felix Amadi and Lucia Verrin. What do they owe in total?",
        "319",
        lambda t: t.calculator(f"{_owed(t, 'Felix Amadi')} + {_owed(t, 'Lucia Verrin')}"),
    ),
    (
        "Toby Nakamoor wants 7 extra hours with his teacher before the exam. What will that cost?",
        "504",
        lambda t: t.calculator(_rate(t, _teacher_of(t, "Toby Nakamoor")) + " * 7"),
    ),
    (
        "Tuesday's student is lost. Can you find out which room their teacher is in?",
        "Attic Room",
        lambda t: _room(t, _teacher_of(t, _booked(t, "Tuesday"))),
    ),
    (
        "If we hired a violin instead of a cello, how much would we save each month?",
        "18",
        lambda t: t.calculator(
            f"{t.hire_terms('cello')['monthly_fee']} - {t.hire_terms('violin')['monthly_fee']}"
        ),
    ),
    (
        "Over a 13-week term, how many minutes of teaching does Monday's 17:00 student get?",
        "585",
        lambda t: t.calculator(f"{t.get_student(_booked(t, 'Monday', 1))['lesson_minutes']} * 13"),
    ),
]
_KINDS = [STUDENTS, TEACHERS, HIRE, [teacher[1] for teacher in TEACHERS.values()]]
_FIRST_NAMES = {name: name.split()[0] for name in (*STUDENTS, *TEACHERS)}
QUESTIONS = build_questions("music_school", TOOLS, ROWS, _KINDS, _FIRST_NAMES)
