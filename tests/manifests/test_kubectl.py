"""The reader against real kubectl, on seeded texts of which about half are invalid."""

import json
import random
import subprocess

from tests.manifests.texts import PIECES, SAMPLE
from tests.support.programs import require
from webhook.errors import InputError
from webhook.manifests.reader import read_documents

FRAMES = ["a: %s", "a: [%s]", "a: {%s}", "a: [b%s]", "a: {b: c%s}", 'a: "%s"', "a: |\n  %s"]
WORDS = [piece for piece in PIECES if "---" not in piece] + ["a", "b", "\nb: ", ":]", ":,", "\\'"]
SPEC = SAMPLE[SAMPLE.index("spec:") :]


def generate(count, seed):
    rng = random.Random(seed)
    for number in range(count):
        if number % 3:
            body = rng.choice(FRAMES) % "".join(rng.choices(WORDS, k=rng.randint(1, 5)))
        else:
            at = rng.randrange(len(SPEC))
            body = SPEC[:at] + rng.choice(WORDS) + SPEC[at + rng.randint(0, 2) :]
        metadata = f"{{name: n{number}, labels: {{a: b}}}}"
        yield f"n{number}", f"apiVersion: v1\nkind: Anything\nmetadata: {metadata}\n{body}\n"


def read_by_kubectl(texts, folder):
    """The objects that kubectl accepts, by name. It goes on past a file that it rejects."""
    kubectl = require("kubectl", "conda-forge has it as kubernetes-client")
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_bytes(text.encode())
    command = [kubectl, "label", "--local", "--overwrite", "-f", folder, "a=b", "-o", "json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    objects = json.loads("[" + printed.replace("\n}\n{", "\n},\n{") + "]")
    return {each["metadata"]["name"]: each for each in objects}


def read_by_us(text):
    try:
        return read_documents(text.encode(), "f")[0].value
    except InputError:
        return "rejected"


def test_the_reader_accepts_rejects_and_reads_as_kubectl_does(tmp_path):
    texts = dict(generate(3000, seed=1))

    accepted = read_by_kubectl(texts, tmp_path)

    assert 1000 < len(accepted) < 2000
    for name, text in texts.items():
        assert read_by_us(text) == accepted.get(name, "rejected"), text
