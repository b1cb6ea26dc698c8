"""The fixed-point coefficients, and any network, as one C99 header."""

import textwrap
from collections.abc import Iterable

from mubridge.bundle import Bundle
from mubridge.decoders.csp_lda import LDA_FILE, lda_weights
from mubridge.decoders.ensemble import VOTES_FILE, vote_weights
from mubridge.decoders.network import STREAMING_FILE
from mubridge.decoders.riemann import RIEMANN_FILE, RiemannModel
from mubridge.fixed_point import FixedPoint
from mubridge_host import band_pass


def _string(text: str) -> str:
    """Escapes all but letters and digits, so that no name can end the literal."""
    plain = (chr(b) if bytes([b]).isalnum() else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _array(declaration: str, items: Iterable[object]) -> str:
    lines = textwrap.wrap(", ".join(map(str, items)), 96, break_long_words=False)
    return f"static const {declaration} = {{\n    " + "\n    ".join(lines) + "\n};"


def _matrix(name: str, comment: str, matrix: FixedPoint) -> str:
    return f"/* {comment} */\n#define MUBRIDGE_{name.upper()}_SHIFT ({matrix.shift})\n" + _array(
        f"int32_t mubridge_{name}[{matrix.q31.size}]", matrix.q31.ravel().tolist()
    )


def _riemann(model: RiemannModel) -> list[str]:
    bands, taps = model.bank.shape
    matrices = {
        "bank": ("[BANDS][TAPS]: FIR filters on each component.", model.bank),
        "reference": ("[BANDS][COMPONENTS][COMPONENTS]: mean covariances.", model.reference),
        "tangent_weights": ("[CLASSES][BANDS][COMPONENTS][COMPONENTS].", model.weights),
        "tangent_bias": ("[CLASSES].", model.bias),
    }
    return [
        f"#define MUBRIDGE_BANDS {bands}\n#define MUBRIDGE_TAPS {taps}",
        *(
            _matrix(name, text, FixedPoint.quantise(real))
            for name, (text, real) in matrices.items()
        ),
    ]


def c_header(bundle: Bundle) -> str:
    sizes = {
        "RATE_HZ": bundle.rate_hz,
        "HOP_SAMPLES": bundle.hop_samples,
        "WINDOW_SAMPLES": bundle.window_samples,
        "CHANNELS": len(bundle.channels),
        "COMPONENTS": bundle.components,
        "CLASSES": len(bundle.classes),
        "BIQUAD_STAGES": len(bundle.biquads.q31),
        "COUNTS_PER_UV": band_pass.COUNTS_PER_UV,
        "INPUT_LIMIT_UV": band_pass.INPUT_LIMIT_UV,
    }
    parts = [
        f"/* A {bundle.model} decoder, written by `mubridge export`.\n"
        " * Matrices are row-major, and an entry stands for value * 2^(SHIFT - 31). */\n"
        "#ifndef MUBRIDGE_MODEL_H\n#define MUBRIDGE_MODEL_H",
        "#include <stdint.h>",
        "\n".join(f"#define MUBRIDGE_{name} {value}" for name, value in sizes.items()),
        _array("char *const mubridge_channels[MUBRIDGE_CHANNELS]", map(_string, bundle.channels)),
        _array("char *const mubridge_classes[MUBRIDGE_CLASSES]", map(_string, bundle.classes)),
        _matrix(
            "biquads",
            "For arm_biquad_cascade_df1_init_q31, with the shift as postShift. The input is\n"
            " * DC-free, at RATE_HZ, in COUNTS_PER_UV, and within INPUT_LIMIT_UV.",
            bundle.biquads,
        ),
        _matrix(
            "spatial", "[CHANNELS][COMPONENTS], applied to filtered microvolts.", bundle.spatial
        ),
    ]
    if LDA_FILE in bundle.files:
        comment = (
            "[CLASSES][COMPONENTS + 1]: weights on ln(mean square over the window), then bias."
        )
        parts.append(_matrix("lda", comment, lda_weights(bundle)))
    if VOTES_FILE in bundle.files:
        comment = "[stages][2]: the weights of EEGNet's and ShallowConvNet's probabilities."
        parts.append(_matrix("votes", comment, vote_weights(bundle)))
    if RIEMANN_FILE in bundle.files:
        parts += _riemann(RiemannModel.of(bundle))
    if network := bundle.files.get(STREAMING_FILE):
        declaration = f"uint8_t mubridge_tflite[{len(network)}] __attribute__((aligned(16)))"
        parts.append("/* The streaming int8 network. */\n" + _array(declaration, network))
    return "\n\n".join([*parts, "#endif\n"])
