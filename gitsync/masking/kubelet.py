"""What may be shown of the messages in a pod's status and Events.

They can quote a probe's output, a command line, a variable, a mount's options or a signed URL, and nothing says which
of those are secret. So only the phrases that Kubernetes and the container runtimes are known to write are kept.
"""

import re

from gitsync.masking.text import without_credentials

# The messages of these are made of names and numbers alone.
_HARMLESS_REASONS = frozenset(
    {"Unschedulable", "FailedScheduling", "SchedulingGated", "Evicted", "Preempted", "NodeNotReady"}
    | {"BackoffLimitExceeded", "DeadlineExceeded", "TooManyMissedTimes"}
)
_NAME = r"[\w.-]{1,253}"
_PHRASES = (
    rf'(secrets?|configmaps?|persistentvolumeclaims?|serviceaccounts?) "{_NAME}" not found',
    rf"couldn't find key {_NAME} in (Secret|ConfigMap) {_NAME}/{_NAME}",
    r"container has runAsNonRoot and image (will run as root|has non-numeric user)",
    rf'(MountVolume|AttachVolume)\.\w+ failed for volume "{_NAME}"',
    r"Unable to attach or mount volumes|Multi-Attach error|Failed to create pod sandbox",
    r'(Back-off pulling|Failed to pull) image( "[\w./:-]{1,300}(@sha256:[0-9a-f]{64})?")?',
    rf"Back-off restarting failed container( {_NAME})?",
    r"(Liveness|Readiness|Startup) probe (failed|errored)|HTTP probe failed with statuscode: \d{3}",
    r"ErrImagePull|ImagePullBackOff|InvalidImageName|invalid reference format|no match for platform",
    r"manifest unknown|pull access denied|401 Unauthorized|403 Forbidden|429 Too Many Requests|toomanyrequests",
    r"executable file not found|not found|no such file or directory|permission denied|no space left on device",
    r"no such host|connection refused|i/o timeout|context deadline exceeded|certificate signed by unknown authority",
    rf'(exceeded|failed) quota: {_NAME}|violates PodSecurity "[\w:.]{{1,40}}"|admission webhook "{_NAME}" denied',
)
_KNOWN = re.compile("|".join(_PHRASES))
_LONGEST_READ = 4000
_LONGEST = 400


def harmless_part(reason: str, message: str) -> str:
    """Empty if no part of the message is known to be harmless."""
    message = " ".join(message[:_LONGEST_READ].split())
    if reason not in _HARMLESS_REASONS:
        message = ": ".join(dict.fromkeys(found[0] for found in _KNOWN.finditer(message) if found[0] != reason))
    return without_credentials(message)[:_LONGEST].rstrip(". ")
