"""One dry run: the report of `check` or `check --fix`, with the policy that was used."""

import json
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict, replace

from webhook.check.edited_files import EditedFile
from webhook.check.files import ManifestFiles
from webhook.check.fix import fix_to_policy
from webhook.check.formats import as_json, as_text
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, check_workloads
from webhook.errors import InputError, TooLargeError
from webhook.kube.namespace import Namespace, is_namespace_name
from webhook.manifests.reader import decode
from webhook.policy.policy import Policy
from webhook.server.dryrun.request import (
    MAX_NAMESPACES,
    MAX_WORKLOADS,
    Job,
    read_body,
    read_policy_among_documents,
)

_ONLY_ONE_POLICY = "only one policy can be tried at a time"


class JsonPolicy(Struct):
    """The policy that was used. `digest` is the one in logs, metrics and `policy validate`."""

    source: Literal["live", "request"]
    extends: str
    digest: str


class JsonFix(Struct):
    """The fixed manifest, and a unified diff that leads to it. The report is of this manifest."""

    manifest: str
    diff: str


class DryRunReport(as_json.JsonReport, kw_only=True):
    """`allowed` is true if all of the input was checked and nothing is denied.

    `policy` is null if the request was refused before any was used. `fix` is there if it was asked
    for and changes something.
    """

    policy: JsonPolicy | None
    fix: JsonFix | UnsetType = UNSET


def run(
    job: Job,
    body: bytes,
    live_policy: Policy,
    find_namespaces: Callable[[set[str]], Mapping[str, Namespace]],
) -> tuple[int, bytes]:
    """The status and the body of the response. Raises InputError if there is no report."""
    manifest, sent = read_body(body, job.content_type)
    files = ManifestFiles.from_bytes(manifest)
    inputs = _read(files, sent, live_policy, job.namespace)
    policy, live = inputs.policy, find_namespaces(_namespace_names(inputs))
    used = JsonPolicy("live" if policy is live_policy else "request", policy.preset, policy.digest)
    if job.fix:
        report, edited = fix_to_policy(files, inputs, live, strict=job.strict, write=True)
        report.fixed = []  # No file was rewritten.
    else:
        report, edited = check_workloads(inputs, live, strict=job.strict), []
    del inputs
    fixed = replace(edited.pop(), name="manifest", fixes=set()) if edited else None
    return _respond(job, report, used, fixed)


def refuse(job: Job, *errors: InputError) -> tuple[int, bytes]:
    """The status and the body of a response that has only errors."""
    return _respond(job, CheckReport([], list(errors)), None, None)


def _respond(
    job: Job, report: CheckReport, policy: JsonPolicy | None, fixed: EditedFile | None
) -> tuple[int, bytes]:
    status = 400 if report.errors else 200
    if any(isinstance(error, TooLargeError) for error in report.errors):
        status = 413
    return status, (_as_text if job.as_text else _as_json)(report, policy, fixed)


def _as_text(report: CheckReport, policy: JsonPolicy | None, fixed: EditedFile | None) -> bytes:
    text = BytesIO()
    if fixed:
        text.writelines([fixed.diff().encode(), b"\n"])
    text.writelines(f"{line}\n".encode() for line in as_text.TextWriter().report(report))
    if policy:
        which = "the live policy" if policy.source == "live" else "the policy in the request"
        text.write(f"Used {which} ({policy.digest}), which extends {policy.extends}.\n".encode())
    return text.getvalue()


def _as_json(report: CheckReport, policy: JsonPolicy | None, fixed: EditedFile | None) -> bytes:
    """Empties the report. Each large part is encoded as it is made, since JSON is far smaller."""
    whole = DryRunReport(**asdict(as_json.render(report)), policy=policy)
    report.results.clear()
    if fixed:
        whole.fix = JsonFix(_encoded(decode(fixed.after)), _encoded(fixed.diff()))
    return msgspec.json.Encoder().encode_lines([whole])


def _encoded(text: str) -> Any:
    # msgspec would first copy a string, into four bytes a character if it has an emoji.
    return msgspec.Raw(json.dumps(text))


def _read(files: ManifestFiles, sent: Policy | None, live: Policy, namespace: str) -> Inputs:
    inputs = _load(files, sent or live, namespace)
    if not inputs.policies:
        return inputs
    first, *others = inputs.policies
    if sent or others:
        raise (first if sent else others[0]).place.error((), _ONLY_ONE_POLICY)
    # Which objects hold a pod depends on the policy, so they are read again.
    del inputs
    return _load(files, read_policy_among_documents(first), namespace)


def _load(files: ManifestFiles, policy: Policy, namespace: str) -> Inputs:
    inputs = files.load(policy, namespace)
    if len(inputs.workloads) > MAX_WORKLOADS:
        cause = f"a dry run takes at most {MAX_WORKLOADS:,} workloads; `plimsoll check` takes more"
        raise TooLargeError(cause)
    return inputs


def _namespace_names(inputs: Inputs) -> set[str]:
    names = set(filter(is_namespace_name, {each.namespace for each in inputs.workloads}))
    if len(names) > MAX_NAMESPACES:
        raise TooLargeError(f"a dry run may name at most {MAX_NAMESPACES:,} namespaces")
    return names
