"""The trained decoder as users keep it: one zip, no pickle. docs/formats.md specifies it."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import mubridge_models
from mubridge import decoders
from mubridge.atomic import atomic_write
from mubridge.cleaning import Cleaning
from mubridge.decoders import DECODERS
from mubridge.decoders.wavelet import Wavelet
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.front_end import biquads
from mubridge.policy import PolicySettings
from mubridge.timing import HOP_SECONDS, HOPS_PER_SECOND, hops
from mubridge.zip_file import open_zip

FORMAT = "mubridge-bundle"
FORMAT_VERSION = 3
MANIFEST_FILE = "manifest.json"
FRONT_END_FILE = "front_end.json"
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_MANIFEST_BYTES = 4 * 2**20
MAX_CHANNELS = 512
BUILTIN = "builtin:"

REST = "rest"
USABLE, NEEDS_CALIBRATION, NO_CONTROL = "usable", "needs more calibration", "no control found"
# Class names go into CSV cells, C strings and terminals, and must stay plain text there.
CLASS_NAME = re.compile(r"\w[\w -]{0,39}")

_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, ArithmeticError, AttributeError,
    LookupError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def locate(name: str | Path) -> Path:
    """The file that a path or `builtin:NAME` stands for."""
    if not str(name).lower().startswith(BUILTIN):
        return Path(name)
    shipped = builtins()
    if path := shipped.get(BUILTIN + str(name)[len(BUILTIN) :].strip().lower()):
        return path
    raise MubridgeError(f"There is no model {name}. The shipped ones are {', '.join(shipped)}.")


def builtins() -> dict[str, Path]:
    folder = Path(mubridge_models.__file__).parent
    return {BUILTIN + path.stem: path for path in sorted(folder.glob("*.mubridge"))}


@dataclass(frozen=True, eq=False)
class Bundle:
    model: str
    classes: tuple[str, ...]  #: rest first
    channels: tuple[str, ...]
    rate_hz: int
    window_hops: int
    band_hz: tuple[float, float]
    biquads: FixedPoint  #: (sections, 5)
    spatial: FixedPoint  #: (channels, components), with any cleaning in it
    files: Mapping[str, bytes] = field(repr=False)  #: the model's own members of the zip
    quiet_uv: tuple[float, ...] = ()  #: each channel's band RMS when quiet in training, if known
    policy: PolicySettings = field(default_factory=PolicySettings)
    training: Mapping[str, Any] = field(default_factory=dict)  #: file hashes and measured scores
    cleaning: Cleaning | None = None
    wavelet: Wavelet | None = None

    def __post_init__(self) -> None:
        if self.model not in DECODERS:
            raise ValueError(f"its model {self.model!r} is unknown")
        if self.classes[0] != REST or not 2 <= len(set(self.classes)) == len(self.classes):
            raise ValueError("its classes must be rest, then one or more others")
        if not all(CLASS_NAME.fullmatch(name) for name in self.classes):
            raise ValueError("a class name is not plain text")
        if not all(name.isprintable() for name in self.channels):
            raise ValueError("a channel name is not plain text")
        if self.rate_hz not in range(100, 1001, HOPS_PER_SECOND):
            raise ValueError("its rate must be a multiple of 25 Hz from 100 to 1000")
        if self.window_hops not in range(1, hops(10) + 1):
            raise ValueError("its window must be at most 10 s")
        if (
            len(self.spatial.q31) != len(self.channels)
            or max(self.spatial.q31.shape) > MAX_CHANNELS
        ):
            raise ValueError("its spatial matrix does not fit its channels")
        if self.cleaning and self.cleaning.recorded != self.channels:
            raise ValueError("its cleaning does not fit its channels")
        if self.wavelet and len(self.wavelet.spatial.q31) != self.spatial.q31.shape[1]:
            raise ValueError("its wavelet's spatial matrix does not fit its channels")
        if max(len(self.model_channels), self.components) > MAX_CHANNELS:
            raise ValueError(f"it has more than {MAX_CHANNELS} channels")
        if len(self.quiet_uv) not in (0, len(self.channels)):
            raise ValueError("its signal levels do not fit its channels")
        sections = self.biquads.real
        if sections.shape[1] != 5 or len(sections) > 32 or not biquads.is_stable(sections):
            raise ValueError("its filter is not a stable biquad cascade")

    @property
    def verdict(self) -> str | None:
        """What its held-out trials showed. None if nobody was tested with it."""
        return (self.training.get("verdict") or {}).get("verdict")

    @property
    def model_channels(self) -> tuple[str, ...]:
        """What the model was trained on. Cleaning may read others to make these."""
        return self.cleaning.cleaned if self.cleaning else self.channels

    @property
    def components(self) -> int:
        return (self.wavelet or self).spatial.q31.shape[1]

    @property
    def hop_samples(self) -> int:
        return self.rate_hz // HOPS_PER_SECOND

    @property
    def window_samples(self) -> int:
        return self.window_hops * self.hop_samples

    def save(self, path: str | Path) -> None:
        with atomic_write(Path(path)) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        front_end = {"biquads": self.biquads.to_json(), "spatial": self.spatial.to_json()}
        if self.cleaning:
            front_end["cleaning"] = {
                "channels": self.cleaning.cleaned,
                "matrix": self.cleaning.matrix.to_json(),
                "quiet_uv": self.cleaning.quiet_uv,
            }
        if self.wavelet:
            front_end["wavelet"] = self.wavelet.to_json()
        # What older releases can run stays open to them.
        is_new = self.cleaning or self.wavelet or self.model == "csp-svm"
        members = {FRONT_END_FILE: json.dumps(front_end).encode(), **self.files}
        manifest = {
            "format": FORMAT,
            "version": FORMAT_VERSION if is_new else 2,
            "model": self.model,
            "classes": self.classes,
            "channels": self.channels,
            "rate_hz": self.rate_hz,
            "hop_s": HOP_SECONDS,
            "window_hops": self.window_hops,
            "band_hz": self.band_hz,
            "quiet_uv": self.quiet_uv,
            "policy": asdict(self.policy),
            "training": self.training,
            "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in members.items()},
        }
        members = {MANIFEST_FILE: json.dumps(manifest, indent=1).encode(), **members}
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, data in members.items():
                # ZipInfo's fixed date makes the same training give the same bytes.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    @classmethod
    def load(cls, path: str | Path) -> "Bundle":
        """Open a bundle, and check that it is whole and that its decoder starts."""
        if not locate(path).is_file():
            raise MubridgeError(
                f"There is no bundle {path}. Make one with `mubridge train`, or give a shipped "
                "one, such as builtin:hands-8."
            )
        with locate(path).open("rb") as file:
            try:
                with open_zip(file) as archive:
                    bundle = cls._unpack(archive, path)
                decoders.start(bundle)
            except _DAMAGE as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise MubridgeError(
                    f"{path} is corrupt or is not a mubridge bundle: {cause}. "
                    "Copy it again, or make a new one with `mubridge train`."
                ) from error
        return bundle

    @classmethod
    def _unpack(cls, archive: zipfile.ZipFile, path: str | Path) -> "Bundle":
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        if sum(sizes.values()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        if sizes[MANIFEST_FILE] > MAX_MANIFEST_BYTES:
            raise ValueError(f"its manifest is over {MAX_MANIFEST_BYTES >> 20} MiB")

        def read(name: str) -> bytes:
            size = sizes[name]  # reading no further than this bounds a member that lies about it
            with archive.open(name) as member:
                return member.read(size + 1)

        manifest = json.loads(read(MANIFEST_FILE))
        if manifest["format"] != FORMAT:
            raise ValueError("its manifest is of another format")
        if manifest["version"] > FORMAT_VERSION:
            raise MubridgeError(
                f"{path} has bundle format version {manifest['version']}, and this mubridge reads "
                f"up to version {FORMAT_VERSION}. Upgrade mubridge."
            )
        if manifest["hop_s"] != HOP_SECONDS:
            raise ValueError("its hop is not 40 ms")
        files = {name: read(name) for name in dict.keys(manifest["sha256"])}
        for name, data in files.items():
            if hashlib.sha256(data).hexdigest() != manifest["sha256"][name]:
                raise ValueError(f"{name} does not match its checksum")
        front_end = json.loads(files.pop(FRONT_END_FILE))
        low_hz, high_hz = map(float, manifest["band_hz"])
        channels, cleaning = tuple(manifest["channels"]), None
        if stored := front_end.get("cleaning"):
            matrix = FixedPoint.from_json(stored["matrix"])
            levels = tuple(map(float, stored.get("quiet_uv", ())))
            cleaning = Cleaning(channels, tuple(stored["channels"]), matrix, levels)
        return cls(
            model=manifest["model"],
            classes=tuple(manifest["classes"]),
            channels=channels,
            rate_hz=manifest["rate_hz"],
            window_hops=manifest["window_hops"],
            band_hz=(low_hz, high_hz),
            biquads=FixedPoint.from_json(front_end["biquads"]),
            spatial=FixedPoint.from_json(front_end["spatial"]),
            files=files,
            quiet_uv=tuple(map(float, manifest["quiet_uv"])),
            policy=PolicySettings(**manifest["policy"]),
            training=dict(manifest["training"]),
            cleaning=cleaning,
            wavelet=Wavelet.from_json(front_end["wavelet"]) if "wavelet" in front_end else None,
        )
