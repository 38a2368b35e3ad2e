"""What a kubelet writes in the status of a pod that was killed."""

import time

PATCHED = {"plimsoll.dev/patched": "app: limits.memory=512Mi, limits.ephemeral-storage=1Gi"}


def ago(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


def oom_killed(at, state="lastState"):
    ended = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": at}}
    status = {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 1}
    return {"phase": "Running", "containerStatuses": [status | {state: ended}]}


def evicted(at, limit="1Gi"):
    return {
        "phase": "Failed",
        "reason": "Evicted",
        "message": f'Container app exceeded its local ephemeral storage limit "{limit}". ',
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": at}],
    }
