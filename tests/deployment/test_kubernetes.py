import copy
import json
import secrets
from fnmatch import fnmatch

import pytest
import trustme
import yaml
from fastapi import FastAPI

from hazegrid.cli import wiring
from hazegrid.messages.topics import Topic
from hazegrid.runtime.settings import Settings
from tests.deployment.files import (
    KUSTOMIZATIONS,
    ROOT,
    SERVICES,
    attempt,
    container,
    named,
    pod,
    program,
    rendered,
    routes,
    secrets_of,
    unread,
    variables,
)
from tests.support.processes import eventually, free_ports, running

pytestmark = pytest.mark.deployment

CUSTOM = ("kafka.strimzi.io/", "keda.sh/")  # no registry serves their definitions
SECRETS = secrets_of({}, "a token")
everywhere = pytest.mark.parametrize("kustomization", KUSTOMIZATIONS)


@pytest.fixture(scope="module")
def dry_run(tmp_path_factory):
    """Offers resources to a real API server, in the namespace as the base labels it."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    client, peer, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca")
    issued.cert_chain_pems[0].write_to_path(folder / "cert")
    issued.private_key_pem.write_to_path(folder / "key")
    (folder / "tokens").write_text(f"{token},tests,1,system:masters\n")
    (folder / "kubeconfig").write_text("apiVersion: v1\nkind: Config\n")
    etcd = [
        *(program("etcd"), "--data-dir=etcd", f"--initial-cluster=default=http://{peer}"),
        *(f"--listen-client-urls=http://{client}", f"--advertise-client-urls=http://{client}"),
        *(f"--listen-peer-urls=http://{peer}", f"--initial-advertise-peer-urls=http://{peer}"),
    ]
    server = [
        *(program("kube-apiserver"), f"--etcd-servers=http://{client}", "--token-auth-file=tokens"),
        *("--bind-address=127.0.0.1", f"--secure-port={api.partition(':')[2]}"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--tls-cert-file=cert", "--tls-private-key-file=key"),
        *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
        *(f"--service-account-issuer=https://{api}", "--service-cluster-ip-range=192.0.2.0/24"),
    ]
    kubectl = [
        *(program("kubectl"), "--kubeconfig=kubeconfig", "--cache-dir=cache"),
        *(f"--server=https://{api}", "--certificate-authority=ca", f"--token={token}"),
    ]

    def apply(resources, *options):
        # Pod Security only warns of a workload's template; it would refuse the pods later.
        strictly = ["--server-side", "--validate=strict", "--warnings-as-errors", *options]
        text = yaml.safe_dump_all(resources)
        return attempt(*kubectl, "apply", *strictly, "-f", "-", input=text, cwd=folder)

    with (
        running(etcd, folder / "etcd.log", cwd=folder),
        running(server, folder / "apiserver.log", cwd=folder) as process,
    ):
        ready = [*kubectl, "get", "--raw=/readyz"]
        eventually(lambda: process.poll() or attempt(*ready, cwd=folder).returncode == 0)
        made = apply(named("base", "Namespace").values())
        assert made.returncode == 0, made.stderr
        yield lambda resources: apply(resources, "--dry-run=server")


@everywhere
def test_the_api_server_accepts_it(dry_run, kustomization):
    resources = [r for r in rendered(kustomization) if not r["apiVersion"].startswith(CUSTOM)]
    done = dry_run(resources)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("(server dry run)") == len(resources)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [({"hostPID": True}, 'PodSecurity "restricted'), ({"hostPid": False}, "hostPid")],
)
def test_the_api_server_would_refuse_a_fault(dry_run, fault, complaint):
    deployment = copy.deepcopy(named("base", "Deployment")["grid"])
    deployment["spec"]["template"]["spec"] |= fault
    done = dry_run([deployment])
    assert done.returncode
    assert complaint in done.stderr


@everywhere
def test_each_service_keeps_its_command_and_gets_only_settings(kustomization):
    assert not named(kustomization, "Secret")
    for name in (*SERVICES, "topics"):
        assert container(kustomization, name)["args"] == container("base", name)["args"]
        assert pod(kustomization, name)["enableServiceLinks"] is False
        given = variables(kustomization, name, SECRETS)
        assert not unread(given)
        assert given["HAZEGRID_REPLICATION"] == "3"
        assert (given.get("HAZEGRID_KAFKA_TLS") == "true") == (kustomization != "base")


@everywhere
def test_budgets_and_services_select_their_own_pods(kustomization):
    labels = {
        name: each["spec"]["template"]["metadata"]["labels"].items()
        for name, each in named(kustomization, "Deployment", "Job").items()
    }
    budgets = named(kustomization, "PodDisruptionBudget")
    headless = named(kustomization, "Service")
    for name in SERVICES:
        assert headless[name]["spec"]["clusterIP"] == "None"
        for selector in (
            budgets[name]["spec"]["selector"]["matchLabels"],
            headless[name]["spec"]["selector"],
        ):
            assert [each for each in labels if selector.items() <= labels[each]] == [name]


@everywhere
def test_one_thing_sets_each_replica_count(kustomization):
    scalers = [
        r["spec"]
        for r in rendered(kustomization)
        if r["kind"] in ("HorizontalPodAutoscaler", "ScaledObject")
    ]
    deployments = named(kustomization, "Deployment")
    fixed = [name for name in SERVICES if "replicas" in deployments[name]["spec"]]
    assert sorted([each["scaleTargetRef"]["name"] for each in scalers] + fixed) == sorted(SERVICES)
    partitions = int(variables(kustomization, "grid", SECRETS)["HAZEGRID_PARTITIONS"])
    assert max(each.get("maxReplicas") or each["maxReplicaCount"] for each in scalers) <= partitions


@everywhere
def test_ingest_has_room_for_more_cities_and_alone_gets_the_feeds_key(kustomization):
    given = SECRETS | {"hazegrid-feeds": {"openaq": "a key"}}
    keyed = [n for n in SERVICES if "a key" in variables(kustomization, n, given).values()]
    assert keyed == ["ingest"]
    env = variables(kustomization, "ingest", given)
    assert not unread(env)
    mounts = {m["name"]: m for m in container(kustomization, "ingest")["volumeMounts"]}
    volumes = pod(kustomization, "ingest")["volumes"]
    spare = [each["name"] for each in volumes if each.get("configMap", {}).get("optional")]
    assert spare
    for name in spare:
        assert mounts[name]["mountPath"] == f"{env['HAZEGRID_CITIES']}/{name}"
        assert "subPath" not in mounts[name]  # which is never refreshed
    policy = named(kustomization, "NetworkPolicy")["feeds"]["spec"]
    assert policy["podSelector"]["matchLabels"] == {"app.kubernetes.io/name": "ingest"}


@everywhere
def test_notify_alone_gets_the_addresses_and_may_reach_mail_servers(kustomization):
    given = SECRETS | {"hazegrid-notify": {"urls": "a secret", "routes": "council=town"}}
    told = [n for n in SERVICES if "a secret" in variables(kustomization, n, given).values()]
    assert told == ["notify"]
    assert not unread(variables(kustomization, "notify", given))
    policy = named(kustomization, "NetworkPolicy")["notices"]["spec"]
    assert policy["podSelector"]["matchLabels"] == {"app.kubernetes.io/name": "notify"}
    assert {"port": 587} in policy["egress"][0]["ports"]


def test_keda_watches_what_each_worker_reads():
    scaled = named("overlays/keda", "ScaledObject")
    assert set(scaled) == set(SERVICES) - {"ingest", "rebuild", "api", "notify"}
    for name, each in scaled.items():
        (trigger,) = each["spec"]["triggers"]
        watched = trigger["metadata"]
        assert watched["topic"] == wiring.service_named(name).topic
        assert watched["consumerGroup"] == f"hazegrid.{name}"
        assert watched["bootstrapServersFromEnv"] in variables("overlays/keda", name, SECRETS)


def test_each_kafka_user_reaches_only_what_it_needs():
    def topics(user, operation):
        acls = named("overlays/keda", "KafkaUser")[user]["spec"]["authorization"]["acls"]
        patterns = [
            resource["name"] + "*" * (resource["patternType"] == "prefix")
            for acl in acls
            if (resource := acl["resource"])["type"] == "topic" and operation in acl["operations"]
        ]
        return {t for t in (*Topic, "another.topic") if any(fnmatch(t, p) for p in patterns)}

    ours = variables("overlays/keda", "grid", SECRETS)["HAZEGRID_KAFKA_USER"]
    assert topics(ours, "Create") == topics(ours, "Read") == topics(ours, "Write") == set(Topic)
    assert topics("gateway", "Write") == {Topic.INGEST}
    assert topics("gateway", "Read") == {Topic.REJECTED}
    public = {Topic.INFERENCE, Topic.FORECAST, Topic.ALERTS, Topic.EVENTS}
    assert topics("dashboard", "Read") == public
    assert topics("dashboard", "Write") == topics("keda", "Read") == set()


def test_the_ingress_names_the_class_that_its_annotations_are_for():
    ingress = named("overlays/managed", "Ingress")["hazegrid"]
    controllers = {name.partition(".")[0] for name in ingress["metadata"]["annotations"]}
    assert controllers == {ingress["spec"]["ingressClassName"]}


def test_the_ingress_and_the_proxy_send_every_route_to_its_service():
    (rule,) = named("overlays/managed", "Ingress")["hazegrid"]["spec"]["rules"]
    services = named("overlays/managed", "Service")
    (server,) = routes()["apps"]["http"]["servers"].values()

    def by_ingress(path):
        def matches(entry):
            below = entry["pathType"] == "Prefix" and path.startswith(
                entry["path"].rstrip("/") + "/"
            )
            return below or path == entry["path"]

        entry = max(filter(matches, rule["http"]["paths"]), key=lambda each: len(each["path"]))
        selector = services[entry["backend"]["service"]["name"]]["spec"].get("selector", {})
        return selector.get("app.kubernetes.io/name")

    def by_proxy(path):
        for route in server["routes"]:
            patterns = route["match"][0]["path"] if "match" in route else ["*"]
            if any(fnmatch(path, pattern) for pattern in patterns):
                handler = route["handle"][0]["routes"][0]["handle"][0]
                return handler.get("dynamic_upstreams", {}).get("name")
        raise AssertionError(f"no route for {path}")

    with wiring.embedded(None) as (bus, store):
        settings, ingest = Settings.model_construct(), FastAPI()
        gate = wiring.ingest_gate(settings, bus, store)
        ingest.include_router(wiring.ingest_router(settings, gate))
    paths = json.loads((ROOT / "schemas/openapi.json").read_text())["paths"]
    owners = dict.fromkeys(paths, "api") | dict.fromkeys(ingest.openapi()["paths"], "ingest")
    owners |= {"/": "api", "/page/page.js": "api", "/metrics": None, "/metrics/": None}
    assert {path: by_ingress(path) for path in owners} == owners
    assert {path: by_proxy(path) for path in owners} == owners
