"""The `mubridge` command. Subcommands import their work only when they run."""

import sys
from typing import Any

import click

from mubridge.commands.bench import bench
from mubridge.commands.doctor import doctor
from mubridge.commands.run import run
from mubridge.commands.service import service
from mubridge.errors import MubridgeError

_PACKAGES_OF = {
    "host": "aiohttp cryptography h5py joblib matplotlib mne mpremote mpy_cross pymatreader "
    "pyriemann pywt pyxdf scipy segno sklearn threadpoolctl tqdm uv",
    "deep": "onnx torch",
    "cluster": "dask distributed",
    "lsl": "pylsl",
    "onnx": "onnxruntime",
}
_EXTRA_OF = {package: extra for extra, names in _PACKAGES_OF.items() for package in names.split()}


def _plugins() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="mubridge.commands")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_plugins().names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        return next((plugin.load() for plugin in _plugins().select(name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MubridgeError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            package = (error.name or "").partition(".")[0]
            if package not in _EXTRA_OF:
                raise
            extra = _EXTRA_OF[package]
            raise click.ClickException(
                f"This needs {package}, which comes with mubridge[{extra}]. In mubridge's folder, "
                f"run: {sys.executable} -m pip install '.[{extra}]'"
            ) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{where}.") from error


@click.group(cls=_Commands, commands=[bench, doctor, run, service])
@click.version_option(package_name="mubridge")
def main() -> None:
    """Turn imagined movement into real movement. Start with `mubridge demo`."""
