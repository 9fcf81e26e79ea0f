"""Verifies a release envelope with securesystemslib, and prints its subject."""

import base64
import json
import sys
from pathlib import Path

from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

given = json.loads(Path(sys.argv[1]).read_text())
_, key_id, encoded = given["key"].split("+", 2)
key = SSlibKey(key_id, "ed25519", "ed25519", {"public": base64.b64decode(encoded)[1:].hex()})
envelope = Envelope.from_dict(given["envelope"])
envelope.verify([key], 1)
print(json.loads(envelope.payload)["subject"][0]["name"])
