"""Checking SSH and PGP signatures against the given keys alone: this machine's keyrings play no part."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from gitsync.model.errors import GitsyncError
from gitsync.sources.git.command import configured
from gitsync.sources.git.failures import Damaged
from gitsync.sources.git.mirror import Mirror
from gitsync.tools.process import private_folder, run

_SSH_KEY = re.compile(rb"(ssh-|ecdsa-|sk-)\S+ AAAA")
_GPG_CONFIG = "no-autostart\nno-auto-key-retrieve\nno-auto-check-trustdb\ntrust-model always\n"
_IMPORT_SECONDS = 30


def why_unverified(mirror: Mirror, commit: str, tag: str, tag_id: str, signers: Mapping[str, bytes]) -> str:
    """Empty if one of `signers` signed the commit, or the annotated tag that names it."""
    with mirror.opened() as repository:
        commit_object, tag_object = repository.find(commit), repository.find(tag_id)
    if not commit_object or not tag_object:
        raise Damaged(f"commit {commit[:12]} is no longer in {mirror.connection.location.address}")
    signed = []
    if re.search(rb"^gpgsig(-sha256)? ", commit_object.content.partition(b"\n\n")[0], re.M):
        signed.append(("verify-commit", commit, commit_object.content))
    # The name inside the signature must be the ref's, or an old release could be replayed as a new one.
    named = b"tag " + os.fsencode(tag) in tag_object.content.split(b"\n")[:3]
    if tag_id != commit and named and b"\n-----BEGIN " in tag_object.content:
        signed.append(("verify-tag", tag_id, tag_object.content))

    what = f"tag {tag} (commit {commit[:12]})" if tag else f"commit {commit[:12]}"
    if not signed:
        return f"{what} is not signed; sign it with a key that is in verifySecret"
    with private_folder() as folder:
        variables = _keyrings(folder, signers, pgp=any(b"-----BEGIN PGP" in content for _, _, content in signed))
        if any(mirror.run(command, id, variables=variables).status == 0 for command, id, _ in signed):
            return ""
    return f"{what} has no valid signature by a key in verifySecret; add the signer's public key, or sign it again"


def _keyrings(folder: Path, signers: Mapping[str, bytes], *, pgp: bool) -> dict[str, str]:
    """Write the keys into `folder`, and return the environment that makes git use them."""
    allowed: list[bytes] = []
    pgp_keys: list[bytes] = []
    for data in signers.values():
        if b"-----BEGIN PGP" in data or data[:1] >= b"\x80":
            pgp_keys.append(data)
        else:  # a plain .pub file lacks the principal that allowed_signers starts with
            allowed += [b"* " + line if _SSH_KEY.match(line) else line for line in map(bytes.strip, data.splitlines())]
    (folder / "allowed_signers").write_bytes(b"\n".join(allowed) + b"\n")
    (folder / "gpg.conf").write_text(_GPG_CONFIG)

    program = "gpg" if pgp and pgp_keys else "ssh-keygen"
    if not shutil.which(program):
        raise GitsyncError(f"checking the signature needs {program} on the PATH; install it", reason="Unverified")
    for key in pgp_keys if pgp else ():
        run(["gpg", "--homedir", str(folder), "--batch", "--import"], stdin=key, timeout=_IMPORT_SECONDS)
    settings = [("gpg.ssh.allowedSignersFile", str(folder / "allowed_signers")), ("gpg.x509.program", "false")]
    return configured({"GNUPGHOME": str(folder)}, settings)
