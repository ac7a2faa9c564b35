"""Tool questions in six unrelated domains. Records, questions and answers are model-written
and model-labelled. Tune on `TUNING` only, so that `REPORTED` stays a fair test."""

from benchmarks.domains import (
    animal_shelter,
    bike_shop,
    garden_centre,
    harbour,
    music_school,
    ski_resort,
)
from benchmarks.domains.questions import Question
from benchmarks.domains.scoring import is_correct

DOMAINS = {
    "harbour": (harbour.TOOLS, harbour.QUESTIONS),
    "bike_shop": (bike_shop.TOOLS, bike_shop.QUESTIONS),
    "animal_shelter": (animal_shelter.TOOLS, animal_shelter.QUESTIONS),
    "music_school": (music_school.TOOLS, music_school.QUESTIONS),
    "ski_resort": (ski_resort.TOOLS, ski_resort.QUESTIONS),
    "garden_centre": (garden_centre.TOOLS, garden_centre.QUESTIONS),
}
TUNING = ("harbour", "bike_shop", "animal_shelter", "music_school", "ski_resort")
REPORTED = "garden_centre"

__all__ = ["DOMAINS", "REPORTED", "TUNING", "Question", "is_correct"]
