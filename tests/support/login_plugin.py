"""An exec login plugin, for a test to name in a kubeconfig: `login_plugin.py DIRECTORY`.

It counts its runs in DIRECTORY/runs. If DIRECTORY/token exists it answers with that. Otherwise it signs a certificate
as DIRECTORY/settings.json says, and writes when that expires to DIRECTORY/expiry.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def certificate(directory):
    settings = json.loads((directory / "settings.json").read_text())
    signer = serialization.load_pem_private_key(Path(settings["key"]).read_bytes(), None)
    issuer = x509.load_pem_x509_certificate(Path(settings["certificate"]).read_bytes()).subject
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC).replace(microsecond=0)
    end = now + timedelta(seconds=settings["seconds"])
    subject = x509.Name.from_rfc4514_string("CN=ann")
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
    signed = builder.not_valid_before(now - timedelta(minutes=1)).not_valid_after(end).sign(signer, hashes.SHA256())
    (directory / "expiry").write_text(str(end.timestamp()))
    pem = serialization.Encoding.PEM
    return {
        "clientCertificateData": signed.public_bytes(pem).decode(),
        "clientKeyData": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode(),
        "expirationTimestamp": end.isoformat() if settings["announces"] else None,
    }


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    with (directory / "runs").open("a") as runs:
        runs.write(".")
    print("logging in", file=sys.stderr)
    token = directory / "token"
    status = {"token": token.read_text()} if token.exists() else certificate(directory)
    print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
