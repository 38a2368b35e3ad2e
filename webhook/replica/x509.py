"""Certificate authorities and serving certificates, as PEM. No I/O: the time is an argument."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import Literal, NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

BACKDATE = timedelta(hours=1)
"""Certificates start this long ago, so that a peer whose clock is behind accepts them."""


class KeyPair(NamedTuple):
    """A certificate and its private key."""

    certificate: bytes
    key: bytes


def make_authority(now: datetime, lifetime: timedelta) -> KeyPair:
    """A new self-signed CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    # A unique name lets a verifier tell it from the other CAs in a bundle.
    name = _name(f"plimsoll-ca-{x509.random_serial_number() % 16**8:08x}")
    builder = _builder(name, key, now, lifetime, authority=True).issuer_name(name)
    return _pair(builder.sign(key, hashes.SHA256()), key)


def make_serving(
    authority: KeyPair, hosts: Sequence[str], now: datetime, lifetime: timedelta
) -> KeyPair:
    """A new certificate for these DNS names and IP addresses, signed by the authority."""
    signer = serialization.load_pem_private_key(authority.key, None)
    if not isinstance(signer, ec.EllipticCurvePrivateKey):
        raise ValueError("the CA's key is not an elliptic-curve key")
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _builder(_name("plimsoll"), key, now, lifetime, authority=False)
        .issuer_name(x509.load_pem_x509_certificate(authority.certificate).subject)
        .add_extension(x509.SubjectAlternativeName([_host(host) for host in hosts]), False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
        .sign(signer, hashes.SHA256())
    )
    return _pair(certificate, key)


def expiry(certificate: bytes) -> datetime:
    """When the first certificate in this PEM expires. ValueError if there is none."""
    return x509.load_pem_x509_certificate(certificate).not_valid_after_utc


def lifetime_of(certificate: bytes) -> timedelta:
    """The lifetime that was asked for when we issued it."""
    parsed = x509.load_pem_x509_certificate(certificate)
    return parsed.not_valid_after_utc - parsed.not_valid_before_utc - BACKDATE


def split_bundle(bundle: bytes) -> list[bytes]:
    """Each certificate in a bundle, re-encoded so that they compare. Empty if any is corrupted."""
    return [each.public_bytes(serialization.Encoding.PEM) for each in _parse(bundle)]


def _parse(bundle: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(bundle)
    except ValueError:
        return []


def find_problem(pair: KeyPair, now: datetime) -> Literal["corrupted", "expired"] | None:
    """Why this pair cannot be used, or None if it can."""
    try:
        certificate = x509.load_pem_x509_certificate(pair.certificate)
        # Validating an RSA key is slow enough to stall reviews, and we sign nothing with it.
        key = serialization.load_pem_private_key(
            pair.key, None, unsafe_skip_rsa_key_validation=True
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return "corrupted"
    if key.public_key() != certificate.public_key():
        return "corrupted"
    valid = certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc
    return None if valid else "expired"


def is_trusted(bundle: bytes, chain: bytes, host: str) -> bool:
    """Whether a CA in the bundle issued this chain, and the chain names the host.

    The library's verifier applies the web's rules, which are stricter than the API server's.
    """
    certificates = _parse(chain)
    names = [
        name
        for leaf in certificates[:1]
        for extension in leaf.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value.get_values_for_type(x509.DNSName)
    ]
    return (host in names or f"*.{host.partition('.')[2]}" in names) and any(
        each == authority or _is_issued_by(each, authority)
        for each in certificates
        for authority in _parse(bundle)
    )


def _is_issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _builder(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    now: datetime,
    lifetime: timedelta,
    *,
    authority: bool,
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), True)
        .add_extension(usage, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pair(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> KeyPair:
    pem = serialization.Encoding.PEM
    return KeyPair(
        certificate.public_bytes(pem),
        # The traditional format, which every reader of a kubernetes.io/tls Secret accepts.
        key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ),
    )
