"""Running `plimsoll check` in this process, and manifests to run it on."""

import json
from pathlib import Path

from click.testing import CliRunner

from webhook.cli.main import main

ROOT = Path(__file__).parents[2]
SHOP = Path(__file__).with_name("shop")
"""An application's manifests, each in another style, that need every kind of fix."""
FOLDERS = [SHOP, *ROOT.parent.glob("shared/manifests")]
"""Other projects' manifests are tried as well, if they are beside the repository."""

UNEQUAL = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    spec:
      containers:
        - name: app
          image: api:1
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 1Gi
"""
GOOD = UNEQUAL.replace("256Mi", "1Gi") + "              ephemeral-storage: 1Gi\n"
BARE = UNEQUAL[: UNEQUAL.index("          resources")]


def check(*arguments, input=None):
    command = ["check", *map(str, arguments)]
    return CliRunner().invoke(main, command, input=input, catch_exceptions=False)


def json_report(text, *arguments):
    """The JSON report for text, bytes or objects on standard input."""
    if isinstance(text, list):
        text = "\n".join(map(json.dumps, text))
    return json.loads(check("-", "--format=json", *arguments, input=text).stdout)


def copy_of(folder, to):
    """A writable copy of a folder's manifests."""
    for file in (*folder.glob("*.yaml"), *folder.glob("*.json")):
        (to / file.name).write_bytes(file.read_bytes())
    return to
