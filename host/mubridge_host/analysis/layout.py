"""Which electrodes an analysis reads, and what stands in for those that were not recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge_host.analysis.people import some
from mubridge_host.cleaning.reference import AVERAGE, reference_names

AS_RECORDED = "none"
MASTOIDS = ("TP9", "TP10")
MIDLINE = "FCz"
DENSE_CHANNELS = 19  # with fewer, the average of the electrodes is mostly the signal itself
_NEAR_MASTOIDS = (MASTOIDS, ("M1", "M2"), ("A1", "A2"), ("T9", "T10"), ("P9", "P10"))
_HAND_SITES = (("C3", "C4"), ("CP3", "CP4"), ("FC3", "FC4"), ("C1", "C2"), ("C5", "C6"))
_AROUND_MIDLINE = ("Fz", "FC1", "FC2", "Cz")


@dataclass(frozen=True)
class Layout:
    read: tuple[str, ...]  #: from each recording; one that it lacks is interpolated
    reference: tuple[str, ...]  #: empty to keep the recording's own
    shown: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def mirror(self) -> list[int]:
        """For each shown channel, its twin across the midline."""
        places = [electrodes.position(name) or (0, 0) for name in self.shown]
        return [places.index((-x, y)) for x, y in places]

    @property
    def hand_sites(self) -> tuple[str, str]:
        return _hand_sites(self.shown)


def _hand_sites(channels: Sequence[str]) -> tuple[str, str]:
    if pair := next((pair for pair in _HAND_SITES if electrodes.has_all(pair, channels)), None):
        return pair
    raise MubridgeError(
        f"This needs an electrode over each hand's cortex, such as C3 and C4, and there are "
        f"{some(channels, 16) or 'none with a name'}. Name the channels with --montage."
    )


def for_movement(channels: Sequence[str], reference: str | Sequence[str] | None) -> Layout:
    """Referred to the mastoids by default, and symmetrical, so that trials can be mirrored."""
    read, notes = list(channels), []
    pair = _hand_sites(read)
    if pair != _HAND_SITES[0]:
        notes.append(f"There is no C3 and C4, so {' and '.join(pair)} stand in for them.")
    if MIDLINE not in read and electrodes.has_all(_AROUND_MIDLINE, read):
        read.append(MIDLINE)  # often the amplifier's reference, and so not stored
        notes.append(f"There is no {MIDLINE}, so it is interpolated from the others.")
    if reference is None:
        near = next((each for each in _NEAR_MASTOIDS if electrodes.has_all(each, read)), None)
        reference = near or _average_if_dense(read)
        if near != MASTOIDS:
            instead = {AVERAGE: "the average of all electrodes", AS_RECORDED: "the recording's own"}
            used = " and ".join(near) if near else instead[str(reference)]
            notes.append(f"There is no {' and '.join(MASTOIDS)}, so the reference is {used}.")
    places = {name: place for name in read if (place := electrodes.position(name))}
    shown = [name for name, (x, y) in places.items() if (-x, y) in places.values()]
    if lone := [name for name in places if name not in shown]:
        notes.append(f"Not shown, since they have no twin on the other side: {some(lone)}.")
    chosen = _layout(read, reference, shown, notes)
    if not electrodes.has_all(pair, chosen.shown):
        raise MubridgeError(f"{chosen.reference[0]} is measured here. Give another --reference.")
    return chosen


def for_maps(channels: Sequence[str], reference: str | Sequence[str] | None) -> Layout:
    """Referred to the average by default."""
    shown = [name for name in channels if electrodes.position(name)]
    if len(shown) < 3:
        raise MubridgeError(
            f"Scalp maps need three or more named electrodes, and the channels are "
            f"{some(channels, 16)}. Name them with --montage."
        )
    notes = []
    if reference is None and (reference := _average_if_dense(shown)) == AS_RECORDED:
        notes.append(f"With only {len(shown)} electrodes, the reference is the recording's own.")
    return _layout(list(channels), reference, shown, notes)


def _average_if_dense(channels: Sequence[str]) -> str:
    named = [name for name in channels if electrodes.position(name)]
    return AVERAGE if len(named) >= DENSE_CHANNELS else AS_RECORDED


def _layout(
    channels: list[str], reference: str | Sequence[str], shown: list[str], notes: list[str]
) -> Layout:
    names = reference_names(reference) or [name for name in channels if electrodes.position(name)]
    names = [] if [name.lower() for name in names] == [AS_RECORDED] else names
    referred = tuple(channels[pick] for pick in electrodes.pick(names, channels, "The cohort"))
    read = tuple(name for name in channels if electrodes.position(name) or name in referred)
    if len(referred) == 1:  # it would be flat
        shown = [name for name in shown if not _is_twin(name, referred[0])]
    return Layout(read, referred, tuple(shown), tuple(notes))


def _is_twin(name: str, other: str) -> bool:
    (x, y), place = electrodes.position(name) or (0, 0), electrodes.position(other)
    return place in ((x, y), (-x, y))
