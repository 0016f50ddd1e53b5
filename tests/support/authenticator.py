"""A passkey in software, for tests that need no browser. Like most that sync, it keeps no counter."""

import hashlib
import json
import secrets

import cbor2
from cryptography.hazmat.primitives.asymmetric import ed25519
from webauthn.helpers import bytes_to_base64url as encoded

_PRESENT_AND_VERIFIED, _HAS_A_KEY = 0x05, 0x40


class Authenticator:
    def __init__(self, origin):
        self._origin, self._id, self._key = origin, secrets.token_bytes(16), ed25519.Ed25519PrivateKey.generate()

    def create(self, options):
        public = cbor2.dumps({1: 1, 3: -8, -1: 6, -2: self._key.public_key().public_bytes_raw()})
        attested = bytes(16) + len(self._id).to_bytes(2) + self._id + public
        data = _data(options["rp"]["id"], _PRESENT_AND_VERIFIED | _HAS_A_KEY) + attested
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return self._answer(clientDataJSON=self._client("create", options), attestationObject=attestation)

    def get(self, options):
        client, data = self._client("get", options), _data(options["rpId"], _PRESENT_AND_VERIFIED)
        signature = self._key.sign(data + hashlib.sha256(client).digest())
        return self._answer(clientDataJSON=client, authenticatorData=data, signature=signature)

    def _client(self, kind, options):
        client = {"type": f"webauthn.{kind}", "challenge": options["challenge"], "origin": self._origin}
        return json.dumps(client).encode()

    def _answer(self, **parts):
        response, name = {key: encoded(value) for key, value in parts.items()}, encoded(self._id)
        return json.dumps({"id": name, "rawId": name, "type": "public-key", "response": response})


def _data(site, flags):
    return hashlib.sha256(site.encode()).digest() + bytes([flags]) + bytes(4)
