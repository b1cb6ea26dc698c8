#!/bin/sh
# Installs or updates a mubridge kit, with no network: sudo sh install
set -eu
cd "$(dirname "$0")"
# The installer is inside the wheel, and checks the other files against the manifest.
sha256sum --check --quiet <<'SUMS' || {
@SUMS@
SUMS
    echo "Error: The archive is damaged, and nothing was changed. Copy it again." >&2
    exit 1
}
python=/usr/bin/python@PYTHON@
[ -x "$python" ] || python=/usr/bin/python3
[ -x "$python" ] || { echo "Error: A kit needs Python. Install the package python3." >&2; exit 1; }
exec "$python" -I -c 'import os, sys; sys.path.insert(0, os.path.abspath("@WHEEL@"))
from mubridge.installer.main import main; main()' install . "$@"
