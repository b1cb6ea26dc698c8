"""The station's own certificate. A headset's browser offers WebXR only over HTTPS."""

import ssl
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mubridge.atomic import atomic_write
from mubridge.computer import local_name
from mubridge.errors import MubridgeError

# Fixed, since the kit may have no clock. Browsers ask once whether to trust it, whatever these are.
_VALID = datetime(2026, 1, 1), datetime(2099, 1, 1)


def tls_context(path: Path) -> ssl.SSLContext:
    """`path` holds a key and its certificate, and is made if it is missing."""
    if not path.exists():
        with atomic_write(path) as file:
            file.write(_self_signed())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(path)
    except ssl.SSLError as error:
        raise MubridgeError(
            f"{path} does not hold a key and its certificate. Delete it to have them made again."
        ) from error
    return context


def _self_signed() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "mubridge station")])
    hosts = ("localhost", local_name())
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *_VALID)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return private + certificate.public_bytes(pem)
