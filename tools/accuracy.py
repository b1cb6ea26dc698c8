"""Decoding figures on PhysioNet's imagery runs, for each person and pooled.

    MUBRIDGE_DATA=FOLDER .venv/bin/python tools/accuracy.py [--model eegnet] [--shuffle]

Trains on two of runs 4, 8 and 12, replays the third, and rotates.
"""

from collections import Counter
from pathlib import Path

import click
import mne
import numpy as np
import onnxruntime
from joblib import Parallel, delayed

from mubridge.bundle import Bundle
from mubridge.intake import Intake
from mubridge.pipeline import Decision
from mubridge_host import replay, train
from mubridge_host.exports.onnx_models import onnx_model
from mubridge_host.models import MODELS
from mubridge_host.periods import find_periods
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch, score_trials

EVENTS = {"T0": "rest", "T1": "left", "T2": "right"}
RUNS = (4, 8, 12)


def float_decisions(bundle: Bundle, recording: Recording, fixed: list[Decision]) -> list[Decision]:
    """The same windows through the float ONNX model. Logits stand in for probabilities."""
    source, channels = recording.source(bundle.channels), bundle.channels
    intake = Intake(
        source.info, channels, bundle.biquads.real, np.eye(len(channels)), bundle.rate_hz
    )
    hops = [hop[1].astype(np.float32) for chunk in source.chunks() for hop in intake.push(chunk)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_model(bundle), options)

    def logits(end: int) -> list[float]:
        window = np.concatenate(hops[end - bundle.window_hops : end]).T[None]
        return np.asarray(session.run(None, {"signal": window})[0])[0].tolist()

    return [
        decision._replace(probabilities=logits(end)) if decision.probabilities else decision
        for end, decision in enumerate(fixed, 1)
    ]


def _shuffled(path: Path, seed: int) -> mne.io.BaseRaw:
    raw = mne.io.read_raw(path, verbose="ERROR")
    notes = raw.annotations
    labels = np.array(notes.description)
    labels[labels != "T0"] = np.random.default_rng(seed).permutation(labels[labels != "T0"])
    return raw.set_annotations(
        mne.Annotations(notes.onset, notes.duration, labels), verbose="ERROR"
    )


def evaluate(person: Path, model: str, shuffle: bool) -> Counter[str]:
    paths = [person / f"{person.name}R{run:02d}.edf" for run in RUNS]
    runs = [_shuffled(p, int(p.stem[1:].replace("R", ""))) for p in paths] if shuffle else paths
    totals: Counter[str] = Counter()
    for tested in runs:
        bundle = train([run for run in runs if run is not tested], EVENTS, model=model)
        result, recording = replay(bundle, tested, EVENTS), Recording(tested)
        floats = float_decisions(bundle, recording, result.decisions)
        float_score = score_trials(
            [Stretch(floats, find_periods(recording, EVENTS))], bundle.classes
        )
        assert float_score
        totals.update(
            trials=result.summary["trials"]["trials"],
            correct=result.summary["trials"]["correct"],
            float_correct=float_score["correct"],
            predicted_trials=bundle.training["held_out"]["trials"],
            predicted_correct=bundle.training["held_out"]["correct"],
            hits=result.summary["control"]["hits"],
            unwanted=result.summary["control"]["unwanted"],
            seconds=round(recording.seconds),
            windows=result.summary["valid_hops"],
            agreeing=sum(
                int(np.argmax(one.probabilities) == np.argmax(other.probabilities))
                for one, other in zip(result.decisions, floats, strict=True)
                if one.probabilities and other.probabilities
            ),
        )
    return totals


def _row(name: str, n: Counter[str]) -> str:
    shares = [
        n["correct"] / n["trials"],
        n["predicted_correct"] / n["predicted_trials"],
        n["float_correct"] / n["trials"],
        n["agreeing"] / n["windows"],
        n["hits"] / n["trials"],
    ]
    cells = [
        name,
        *(f"{share:.1%}" for share in shares),
        f"{60 * n['unwanted'] / n['seconds']:.2f}",
    ]
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.option("--data", envvar="MUBRIDGE_DATA", required=True, type=click.Path(path_type=Path))
@click.option("--model", type=click.Choice(list(MODELS)), default="csp-lda")
@click.option(
    "--shuffle", is_flag=True, help="Shuffle left and right: a leak would score above 50%."
)
def main(data: Path, model: str, shuffle: bool) -> None:
    people = [
        person
        for person in sorted((data / "eegmmidb").glob("S*"))
        if all((person / f"{person.name}R{run:02d}.edf").exists() for run in RUNS)
    ]
    if not people:
        raise click.ClickException(f"{data} has no eegmmidb/S001/S001R04.edf or its like.")
    click.echo(
        "| Person | Accuracy | As `train` predicted | In float | Windows agreeing with float "
        "| Cues hit | Unwanted a minute |\n" + "|---" * 7 + "|"
    )
    pooled: Counter[str] = Counter()
    results = Parallel(-1, return_as="generator")(
        delayed(evaluate)(p, model, shuffle) for p in people
    )
    for person, totals in zip(people, results, strict=True):
        assert totals
        pooled.update(totals)
        click.echo(_row(person.name, totals))
    click.echo(_row("Pooled", pooled))


if __name__ == "__main__":
    main()
