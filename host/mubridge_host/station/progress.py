"""A person's therapy summed over days and weeks. docs/therapy.md defines each figure."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from mubridge_host.station.prescription import ASSIST, BRAIN, GUIDED, SELF_PACED, Prescription
from mubridge_host.station.store.records import THERAPY, Session

SIGNIFICANCE = 0.05
_DAILY_UP_TO = 21


class Detection(NamedTuple):
    hits: int
    cues: int
    false_hits: int
    catches: int

    @classmethod
    def of(cls, sessions: Iterable[Session], *modes: str) -> "Detection":
        rows = [(s.hits, s.cues, s.false_hits, s.catches) for s in sessions if s.choice in modes]
        return cls(*map(sum, zip((0, 0, 0, 0), *rows, strict=True)))

    @property
    def hit_percent(self) -> float | None:
        return 100 * self.hits / self.cues if self.cues else None

    @property
    def chance_percent(self) -> float | None:
        return 100 * self.false_hits / self.catches if self.catches else None

    @property
    def p_value(self) -> float:
        """Fisher's exact test, one-sided, that cues are detected more often than catch trials."""
        fired = self.hits + self.false_hits
        whole = _log_choose(self.cues + self.catches, fired)
        return sum(
            math.exp(_log_choose(self.cues, k) + _log_choose(self.catches, fired - k) - whole)
            for k in range(self.hits, min(fired, self.cues) + 1)
        )

    @property
    def beats_chance(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


class Totals:
    def __init__(self, sessions: Iterable[Session]) -> None:
        given = list(sessions)
        therapy = [session for session in given if session.kind == THERAPY]
        self.days = len({session.day for session in therapy if session.repetitions or session.cues})
        self.brain = sum(session.brain for session in given)
        self.assisted = sum(session.assisted for session in given)
        self.passive = sum(session.passive for session in given)
        self.unfinished = sum(session.unfinished for session in given)
        self.minutes = sum(session.seconds for session in therapy) / 60
        self.cued = Detection.of(therapy, BRAIN, ASSIST)
        # The brain answers to being moved, so these say little about effort.
        self.guided = Detection.of(therapy, GUIDED)
        self.self_paced = Detection.of(therapy, SELF_PACED)
        still = [session for session in therapy if session.choice in (BRAIN, ASSIST)]
        self.opposite_db = _mean((s.opposite_db, s.rhythm_trials) for s in still)
        self.same_db = _mean((s.same_db, s.rhythm_trials) for s in still)
        self.chance_db = _mean((s.chance_db, s.rhythm_catches) for s in still)
        self.pain = max((s.pain for s in given if s.pain is not None), default=None)
        self.fatigue = max((s.fatigue for s in given if s.fatigue is not None), default=None)

    @property
    def lateralisation_db(self) -> float | None:
        """Above zero where the fall is deeper opposite the affected hand."""
        if self.same_db is None or self.opposite_db is None:
            return None
        return self.same_db - self.opposite_db


def _mean(weighted: Iterable[tuple[float | None, int]]) -> float | None:
    pairs = [(value, weight) for value, weight in weighted if value is not None and weight > 0]
    return sum(v * w for v, w in pairs) / sum(w for _, w in pairs) if pairs else None


@dataclass(frozen=True)
class Week:
    monday: date
    totals: Totals
    missed: int


class Progress:
    """The last `weeks` up to `today`, or with None all of them."""

    def __init__(
        self,
        sessions: Sequence[Session],
        prescriptions: Sequence[tuple[str, Prescription]],
        today: date,
        weeks: int | None,
    ) -> None:
        self.today = today
        self._by_day: dict[date, list[Session]] = defaultdict(list)
        for session in sessions:
            self._by_day[date.fromisoformat(session.day)].append(session)
        dated = sorted(((date.fromisoformat(d), p) for d, p in prescriptions), key=lambda x: x[0])
        self._changed_on, self._prescriptions = zip(*dated, strict=True)
        self._began = min(self._changed_on[0], today, *self._by_day)
        first = _monday(today) - timedelta(weeks=weeks - 1) if weeks else self._began
        self.first = max(first, self._began)
        mondays = range(_monday(self.first).toordinal(), today.toordinal() + 1, 7)
        self.weeks = [self._week(date.fromordinal(monday)) for monday in mondays]
        self.sessions = self._between(self.first, today)
        self.totals = Totals(self.sessions)
        self.missed = sum(week.missed for week in self.weeks)
        #: By a tablet whose date was wrong, then or now.
        self.dated_later = sum(len(own) for day, own in self._by_day.items() if day > today)

    def _between(self, first: date, last: date) -> list[Session]:
        days = _days(first, min(last, self.today))
        return [session for day in days for session in self._by_day.get(day, ())]

    def _week(self, monday: date) -> Week:
        """A day is missed once the week can no longer hold all that were prescribed."""
        first, sunday = max(monday, self._began), monday + timedelta(6)
        totals = Totals(self._between(first, sunday))
        in_force = self._prescriptions[max(0, bisect_right(self._changed_on, first) - 1)]
        due = in_force.days_per_week * ((sunday - first).days + 1) // 7
        open_days = 0
        if self.today <= sunday:
            open_days = (sunday - self.today).days + (not self.day(self.today).days)
        return Week(monday, totals, max(0, due - totals.days - open_days))

    def day(self, day: date) -> Totals:
        return Totals(self._by_day.get(day, ()))

    @property
    def is_daily(self) -> bool:
        """Whether there is too little yet to plot by the week."""
        return (self.today - self.first).days < _DAILY_UP_TO

    def points(self) -> list[tuple[date, Totals]]:
        if self.is_daily:
            return [(day, self.day(day)) for day in _days(self.first, self.today)]
        return [(week.monday, week.totals) for week in self.weeks]


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _days(first: date, last: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]
