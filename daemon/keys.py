"""What master and boards must do alike: keys, a board's id and proof, and the terms of TLS."""

import hashlib
import ssl
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from helixbox.tasks.durable import replacing
from helixbox.tasks.errors import DiskFullError, HelixboxError, InputError, is_disk_full

_SIGNATURE = ec.ECDSA(hashes.SHA256())


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())


def load_key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem, password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic-curve key")
    return key


def public_der(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def fingerprint(der: bytes) -> str:
    """128 bits of SHA-256, in hexadecimal."""
    return hashlib.sha256(der).hexdigest()[:32]


def board_id(key: ec.EllipticCurvePublicKey) -> str:
    return fingerprint(public_der(key))[:24]


def prove(key: ec.EllipticCurvePrivateKey, master_fingerprint: str) -> str:
    """Shows one master that we hold the key. No other master accepts it, so none can pass it on."""
    return key.sign(_statement(master_fingerprint), _SIGNATURE).hex()


def proven_key(public_key: str, proof: str, master_fingerprint: str) -> ec.EllipticCurvePublicKey:
    try:
        key = serialization.load_der_public_key(bytes.fromhex(public_key))
        if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
            key.verify(bytes.fromhex(proof), _statement(master_fingerprint), _SIGNATURE)
            return key
    except (ValueError, InvalidSignature, UnsupportedAlgorithm):
        pass
    raise InputError("the request does not prove that its sender holds the key")


def tls_context(*, server: bool) -> ssl.SSLContext:
    """Demands a certificate and trusts none yet. Addresses change, so names are not checked."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    if server:
        context.num_tickets = 0  # a resumed session would skip the check for revocation
    return context


def write_private(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError(f"{path} cannot be written: the disk is full") from error
        raise HelixboxError(f"{path} cannot be written: {error.strerror}") from error


def _statement(master_fingerprint: str) -> bytes:
    return f"Helixbox board joins {master_fingerprint}".encode()
