from tests.support.kube_objects import config_map


def test_status_says_what_needs_a_person_and_watch_follows_it(gitsync, kube, repo, ns, secret, marker):
    here = ("-n", ns, "--trusted-namespace", ns)
    assert f"gitsync sync NAME --repo URL -n {ns}" in gitsync("status", *here, expect=0).stdout
    watching = gitsync.start("status", "shop", "--watch", *here)
    watching.wait_for("There is no Sync")

    first = repo.commit({"web.yaml": config_map(ns, "web", A="base"), "db.yaml": secret("db", key=f"{marker}-1")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    watching.wait_for("shop: Synced")

    kube.set_data(f"ConfigMap/{ns}/web", {"A": "hot\x1b[2Jfix"})
    kube.set_data(f"Secret/{ns}/db", {"key": f"{marker}-2"})
    repo.commit({"web.yaml": config_map(ns, "web", A="next"), "gitsync.yaml": {"version": "2.0.0"}}, "Odd \x1b[2J one")
    synced = gitsync("sync", "shop", "-o", "json", *here, expect=3)
    assert gitsync("status", "shop", "-o", "json", *here, expect=3).json == synced.json

    one = gitsync("status", "shop", *here, expect=3).stdout
    assert ["base", "next", "hot\\x1b[2Jfix"] in [line.split() for line in one.splitlines()]
    assert all(part in one for part in ("web.yaml:1", "data.key", "kubectl-edit", f"ConfigMap/{ns}/web --take git"))
    overview = gitsync("status", *here, expect=0).stdout
    assert overview.startswith("1 Sync needs a person")
    assert all(part in overview for part in (f"2.0.0 ({repo.head[:7]})", f"gitsync status shop -n {ns}"))
    everywhere = gitsync("status", "-A", "-o", "json", expect=0).json["syncs"]
    assert [sync["state"] for sync in everywhere if sync["namespace"] == ns] == ["Conflict"]
    history = gitsync("history", "shop", *here, expect=0).stdout
    assert history.index("Odd") < history.index(first[:7])

    watching.wait_for("shop: Conflict")
    watched = watching.stop()
    assert watched.status == 0
    everything = one + overview + history + watched.output
    assert "\x1b" not in everything
    assert not marker.is_in(everything)

    typed = {"_GITSYNC_COMPLETE": "bash_complete", "COMP_WORDS": f"gitsync status -n {ns} sh", "COMP_CWORD": "4"}
    assert gitsync(env=typed).stdout == "plain,shop\n"
