"""Programs come from PATH, or from the tool cache, which is filled once."""

import os


def test_a_copy_on_path_is_preferred_but_never_for_a_pinned_name(offline, tmp_path):
    own = tmp_path / "helm"
    own.touch(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    found = offline("tools", "helm", "helm3", "-o", "json", env={"PATH": path}, expect=0).json["tools"]
    assert found["helm"] == str(own)
    assert found["helm3"].endswith("kubernetes-helm-3.19.0/bin/helm")


def test_an_interrupted_fetch_is_not_trusted_and_being_offline_says_what_to_do(offline, tmp_path):
    half_fetched = tmp_path / "cache/gitsync/tools/kustomize-5.8.1/bin/kustomize"
    half_fetched.parent.mkdir(parents=True)
    half_fetched.touch(0o755)
    nobody = f"http://{offline.free_address()}"
    proxies = {"HTTPS_PROXY": nobody, "https_proxy": nobody, "NO_PROXY": "", "no_proxy": ""}

    failed = offline("tools", "--pinned", "kustomize", env={"XDG_CACHE_HOME": str(tmp_path / "cache"), **proxies})

    assert failed.status == 1
    assert "cannot fetch kustomize 5.8.1 from conda-forge" in failed.stderr
    assert "put kustomize on PATH" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert not half_fetched.exists()
