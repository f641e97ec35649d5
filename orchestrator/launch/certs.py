"""A team's certificate authority, and the bundles that it issues."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ogmarl.errors import BadInput
from ogmarl.runtime.credentials import FILES, Bundle
from ogmarl.runtime.storage import PRIVATE, write_atomically

LIFE = timedelta(days=5 * 365)
RENEW_WITHIN = timedelta(days=30)
AUTHORITY = "authority"
BROKER = "broker"


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _alternative(host: str) -> x509.SubjectAlternativeName:
    try:
        return x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    except ValueError:
        return x509.SubjectAlternativeName([x509.DNSName(host)])


def _builder(subject: str, key: ec.EllipticCurvePrivateKey, ends: datetime) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(_name(subject))
        .issuer_name(_name("ogmarl authority"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))  # a robot that has just booted may not know the date
        .not_valid_after(ends)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def new(cls) -> Authority:
        key = ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        builder = (
            _builder("ogmarl authority", key, datetime.now(UTC) + 6 * LIFE)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        return cls(builder.sign(key, hashes.SHA256()), key)

    @classmethod
    def kept_in(cls, tls: Path) -> Authority:
        """The folder's authority, which is made if the folder has no certificates yet."""
        if (tls / AUTHORITY).exists():
            bundle = Bundle.read(tls / AUTHORITY)
            with suppress(ValueError, TypeError):
                key = serialization.load_pem_private_key(bundle.key.encode(), None)
                if isinstance(key, ec.EllipticCurvePrivateKey):
                    return cls(x509.load_pem_x509_certificate(bundle.certificate.encode()), key)
            raise BadInput(f"{tls / AUTHORITY} is damaged; restore it, or remove {tls} and issue everything anew")
        if any(tls.glob(f"*/{FILES['certificate']}")):
            raise BadInput(f"{tls} holds certificates but no {AUTHORITY} folder; run this where they were made")
        authority = cls.new()
        _write(tls / AUTHORITY, authority._bundle(authority.certificate, authority.key))
        return authority

    def issue(self, identity: str, host: str | None = None, life: timedelta = LIFE) -> Bundle:
        """gRPC peers check the identity. MQTT clients check the broker's `host`."""
        key = ec.generate_private_key(ec.SECP256R1())
        uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        builder = (
            _builder(identity, key, datetime.now(UTC) + life)
            .add_extension(_alternative(host or identity), critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), critical=False)
            .add_extension(uses, critical=False)
        )
        return self._bundle(builder.sign(self.key, hashes.SHA256()), key)

    def provide(self, tls: Path, identity: str, host: str | None = None) -> bool:
        """Write a bundle unless a good one is there. Returns whether it did."""
        with suppress(BadInput, ValueError):  # missing or damaged
            present = x509.load_pem_x509_certificate(Bundle.read(tls / identity).certificate.encode())
            names = present.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            lasts = present.not_valid_after_utc > datetime.now(UTC) + RENEW_WITHIN
            if lasts and names == _alternative(host or identity):
                return False
        _write(tls / identity, self.issue(identity, host))
        return True

    def _bundle(self, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Bundle:
        pem = serialization.Encoding.PEM
        return Bundle(
            authority=self.certificate.public_bytes(pem).decode(),
            certificate=certificate.public_bytes(pem).decode(),
            key=key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        )


def _write(folder: Path, bundle: Bundle) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for field, name in FILES.items():
        write_atomically(folder / name, getattr(bundle, field).encode(), PRIVATE)
