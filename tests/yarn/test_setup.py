"""Reaching a ResourceManager, and checking one that has Hadoop's default settings."""

import subprocess

from cluster import HOST, Cluster, eventually, free_addresses, write_settings
from planner import Planner

PASSWORD = "only-for-this-test"


def serve_https(directory):
    """Gives a ResourceManager a certificate, and returns that in PEM."""
    directory.mkdir(parents=True)
    store = ["-keystore", directory / "keys.p12", "-storepass", PASSWORD, "-alias", "rm"]
    subject = ["-dname", "CN=rm", "-ext", f"san=ip:{HOST}", "-keyalg", "EC"]
    subprocess.run(["keytool", "-genkeypair", *store, *subject], check=True)
    settings = {"location": directory / "keys.p12", "password": PASSWORD, "type": "pkcs12"}
    settings = {f"ssl.server.keystore.{key}": value for key, value in settings.items()}
    write_settings(directory / "ssl-server.xml", settings)
    return subprocess.check_output(["keytool", "-exportcert", "-rfc", *store], text=True)


def standby(directory, version):
    """A ResourceManager of a pair that nothing ever makes active."""
    manager, addresses = "yarn.resourcemanager.", iter(free_addresses(12))
    site = {"ha.enabled": "true", "ha.rm-ids": "a,b", "ha.id": "a", "cluster-id": "pair"}
    site |= {"ha.automatic-failover.enabled": "false", "recovery.enabled": "false"}
    for service in ["", "scheduler.", "resource-tracker.", "admin.", "webapp.", "webapp.https."]:
        site |= {f"{service}address.{which}": next(addresses) for which in "ab"}
    site = {manager + key: value for key, value in site.items()}
    cluster = Cluster(directory, [], version=version, site=site)
    cluster.url = f"http://{site[f'{manager}webapp.address.a']}"
    return cluster


def test_check_finds_the_active_one_over_https_and_names_what_it_lacks(tmp_path, version):
    [secure, dead] = free_addresses(2)
    site = {
        "yarn.http.policy": "HTTPS_ONLY",
        "yarn.resourcemanager.webapp.https.address": secure,
        "yarn.scheduler.configuration.store.class": "file",
        "yarn.resourcemanager.scheduler.monitor.enable": "false",
    }
    active = Cluster(tmp_path / "active", [], version=version, site=site)
    passive = standby(tmp_path / "standby", version)
    table = f"""
        [yarn]
        resource_managers = ["http://{dead}", "{passive.url}", "https://{secure}"]
        plan_queues = {{ default = "root.booked" }}
    """
    trusting = Planner(tmp_path / "trusting", table + 'ca_file = "ca.pem"')
    (trusting.home / "ca.pem").write_text(serve_https(active.directory / "manager"))
    try:
        active.start_manager()
        passive.start_manager()
        eventually(lambda: passive.call("info")["clusterInfo"]["haState"] == "STANDBY", "standby")
        eventually(lambda: "The cluster lacks" in trusting.check()[1], "the check")
        code, report = trusting.check()
        _, refusal = Planner(tmp_path / "wary", table).check()
    finally:
        active.stop()
        passive.stop()
    assert code == 1
    assert report.startswith(f"Hadoop {version} at https://{secure}")
    assert "Set yarn.scheduler.configuration.store.class to `leveldb`" in report
    assert "Set yarn.scheduler.configuration.store.class to `file`" in report
    assert "Lacking: preemption is off" in report
    assert f"{passive.url} is `STANDBY`" in refusal
    assert "invalid peer certificate" in refusal
