"""The stack's own authority, and the certificate that it gives NATS. Nobody has to renew either."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from domo_cli.stack.home import write_private

_AUTHORITY = "Maggiordomo"
_LIFETIME = timedelta(days=30 * 365)
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, False, False, False)


class Authority:
    """Kept in `file`, and made the first time."""

    def __init__(self, file: Path) -> None:
        if not file.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            draft = _draft(_AUTHORITY, key, key, is_authority=True).add_extension(_SIGNS_CERTIFICATES, critical=True)
            write_private(file, _pem(draft.sign(key, hashes.SHA256())) + _key_pem(key))
        kept = serialization.load_pem_private_key(file.read_bytes(), None)
        assert isinstance(kept, ec.EllipticCurvePrivateKey)
        self._key = kept
        self.certificate = _pem(x509.load_pem_x509_certificate(file.read_bytes()))

    def issue(self, hosts: Iterable[str]) -> str:
        """A server's certificate and its key, in one text."""
        key = ec.generate_private_key(ec.SECP256R1())
        draft = (
            _draft("NATS", key, self._key, is_authority=False)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        return _pem(draft.sign(self._key, hashes.SHA256())) + _key_pem(key)


def _draft(
    name: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey, *, is_authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, _AUTHORITY)]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # Another machine's clock may be behind.
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        # From 3.13 on, Python refuses a chain without these two.
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _key_pem(key: ec.EllipticCurvePrivateKey) -> str:
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
