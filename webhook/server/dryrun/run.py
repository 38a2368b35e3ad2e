"""One dry run, from the request's body to the response's."""

from collections.abc import Callable, Iterable, Mapping

from webhook.check.files import ManifestFiles
from webhook.check.inputs import Inputs
from webhook.errors import InputError, TooLargeError
from webhook.kube.namespace import Namespace, is_namespace_name
from webhook.manifests.splices import Splice
from webhook.policy.policy import Policy
from webhook.server.dryrun.batches import check_in_batches
from webhook.server.dryrun.candidate import read_policy_among_documents, read_sent_policy
from webhook.server.dryrun.fixing import FixedManifest, FixPlan, plan_fix
from webhook.server.dryrun.form import Body
from webhook.server.dryrun.job import MAX_NAMESPACES, MAX_WORKLOADS, Job
from webhook.server.dryrun.response import JsonPolicy, fix_pieces, report_pieces

Write = Callable[[Iterable[bytes]], None]

_ONLY_ONE_POLICY = "only one policy can be tried at a time"


def run(
    job: Job,
    body: Body,
    live_policy: Policy,
    find_namespaces: Callable[[set[str]], Mapping[str, Namespace]],
    write: Write,
) -> list[InputError]:
    """Write the response, and return the errors in it. Raises InputError if there is no report."""
    inputs = _read(body.manifest, read_sent_policy(body.policy), live_policy, job.namespace)
    policy, live = inputs.policy, find_namespaces(_namespace_names(inputs))

    plan, unfixed, is_fixed = FixPlan(), [], False
    if job.fix:
        try:
            plan = plan_fix(inputs, live, strict=job.strict)
            if plan.splices:
                _write_fix(job, body, plan.splices, write)
                is_fixed = True
        except InputError as error:
            plan, unfixed = FixPlan(), [error]
        del inputs
        inputs = _load(body.manifest, policy, job.namespace)

    report = check_in_batches(inputs, live, strict=job.strict, warnings=plan.guesses)
    report.fix_requested, report.unfixed = job.fix, unfixed
    used = JsonPolicy("live" if policy is live_policy else "request", policy.preset, policy.digest)
    write(report_pieces(job, report, used, after_fix=is_fixed))
    return report.errors


def _write_fix(job: Job, body: Body, splices: list[Splice], write: Write) -> None:
    """Replaces the body's manifest, since there is not enough memory to keep the original too."""
    fixed = FixedManifest(body.manifest, splices)
    splices.clear()
    body.manifest = b""
    write(fix_pieces(job, fixed.pieces(), fixed.diff()))
    body.manifest = fixed.encode()


def _read(manifest: bytes, sent: Policy | None, live: Policy, namespace: str) -> Inputs:
    inputs = _load(manifest, sent or live, namespace)
    if not inputs.policies:
        return inputs
    first, *others = inputs.policies
    if sent or others:
        raise (first if sent else others[0]).place.error((), _ONLY_ONE_POLICY)
    # Which objects hold a pod depends on the policy, so they are read again.
    del inputs
    return _load(manifest, read_policy_among_documents(first), namespace)


def _load(manifest: bytes, policy: Policy, namespace: str) -> Inputs:
    inputs = ManifestFiles.from_bytes(manifest).load(policy, namespace)
    if len(inputs.workloads) > MAX_WORKLOADS:
        cause = f"a dry run takes at most {MAX_WORKLOADS:,} workloads; `plimsoll check` takes more"
        raise TooLargeError(cause)
    return inputs


def _namespace_names(inputs: Inputs) -> set[str]:
    names = set(filter(is_namespace_name, {each.namespace for each in inputs.workloads}))
    if len(names) > MAX_NAMESPACES:
        raise TooLargeError(f"a dry run may name at most {MAX_NAMESPACES:,} namespaces")
    return names
