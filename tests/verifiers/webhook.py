"""Verifies one webhook message with the Standard Webhooks library."""

import json
import sys
from pathlib import Path

from standardwebhooks import Webhook

given = json.loads(Path(sys.argv[1]).read_text())
print(Webhook(given["secret"]).verify(given["body"], given["headers"])["type"])
