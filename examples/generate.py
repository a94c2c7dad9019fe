"""Write the made-up example files beside this script."""

from pathlib import Path

import numpy as np

OUTPUT_DIRECTORY = Path(__file__).parent
NOTICE = "# Made-up data: simulated by generate.py."
WEEKDAY_RATE, WEEKEND_RATE, LIFT = 0.08, 0.20, 0.03
DAY_COUNT, DAILY_VISITORS = 14, 100  # a day, on each page
DAILY_USERS = 600  # new each day, on both pages together
MODEL_SKILLS = 0.0, 0.4, 0.55  # of three models, in log odds


def write_csv(name: str, header: str, rows: list[tuple[object, ...]]) -> None:
    lines = [NOTICE, header, *(",".join(map(str, row)) for row in rows)]
    (OUTPUT_DIRECTORY / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_shop(rng: np.random.Generator) -> None:
    """Write an A/B test, as a log and as daily counts. Both pages sell more at weekends."""
    visits: list[tuple[object, ...]] = []
    days: list[tuple[object, ...]] = []
    for day in range(1, DAY_COUNT + 1):
        base_rate = WEEKEND_RATE if day % 7 in (6, 0) else WEEKDAY_RATE
        for page, rate in (("old", base_rate), ("new", base_rate + LIFT)):
            bought = rng.binomial(1, rate, DAILY_VISITORS)
            visits += [(day, page, outcome) for outcome in bought]
            days.append((day, page, bought.sum(), DAILY_VISITORS))
    write_csv("visits.csv", "day,page,bought", visits)
    write_csv("days.csv", "day,page,buyers,visitors", days)


def write_nurseries(rng: np.random.Generator) -> None:
    """Write nurseries of very different sizes, whose rates come from Beta(14, 6)."""
    planted = [3, 5, 6, 8, 12, 20, 30, 45, 80, 120, 200, 350]
    rooted = rng.binomial(planted, rng.beta(14, 6, len(planted)))
    rows = list(zip("ABCDEFGHIJKL", rooted, planted, strict=True))
    write_csv("nurseries.csv", "nursery,rooted,planted", list(rows))


def write_events(rng: np.random.Generator) -> None:
    """Write an event log in which the new page's share ramps up during a sale."""
    rows: list[tuple[object, ...]] = []
    user = 1000
    for day in range(1, 8):
        share, base_rate = (0.1, 0.07) if day <= 2 else (0.5, 0.07 if day <= 3 else 0.13)
        for _ in range(DAILY_USERS):
            user += 1
            is_new = rng.random() < share
            bought = int(rng.random() < base_rate + LIFT * is_new)
            rows += [(day, user, "new" if is_new else "control", bought)] * rng.geometric(0.45)
    write_csv("events.csv", "day,user_id,page,bought", rows)


def write_benchmark(rng: np.random.Generator) -> None:
    """Write models' answers to questions of varied difficulty, once each and eight times."""
    topics = np.repeat(["algebra", "geometry", "logic"], 100)
    question_log_odds = rng.logistic(0.8, 2.0, len(topics))
    outcomes = [
        (question_log_odds + skill + rng.logistic(0, 0.4, len(question_log_odds)) > 0).astype(int)
        for skill in MODEL_SKILLS
    ]
    rows = zip(range(1, len(question_log_odds) + 1), topics, *outcomes, strict=True)
    write_csv("answers.csv", "question,topic,baseline,tuned,large", list(rows))
    attempts = [
        (
            question,
            model,
            attempt,
            rng.binomial(1, 1 / (1 + np.exp(-question_log_odds[question - 1] - skill))),
        )
        for question in range(1, 101)
        for model, skill in zip(("baseline", "tuned"), MODEL_SKILLS, strict=False)
        for attempt in range(1, 9)
    ]
    write_csv("attempts.csv", "question,model,attempt,right", attempts)


if __name__ == "__main__":
    write_shop(np.random.default_rng(1))
    write_nurseries(np.random.default_rng(1))
    write_events(np.random.default_rng(1))
    write_benchmark(np.random.default_rng(2))
