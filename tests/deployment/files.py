"""The deployment files, as their own tools render them."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

from hazegrid.cli.serve import ServiceName
from hazegrid.http.settings import WebsiteSettings

ROOT = Path(__file__).parents[2]
SERVICES = [name.value for name in ServiceName]
KUSTOMIZATIONS = ["base", *sorted(f"overlays/{p.name}" for p in (ROOT / "k8s/overlays").iterdir())]
CLEAN = {"PATH": os.environ["PATH"]}  # Compose would prefer the shell's variables to .env


def program(name):
    return shutil.which(name) or pytest.skip(f"needs `{name}` on the PATH")


def attempt(*command, **options):
    return subprocess.run(
        [*map(str, command)], capture_output=True, text=True, timeout=300, **options
    )


def output(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clone(folder):
    """What Compose reads of a fresh clone."""
    shutil.copytree(ROOT / "docker", folder / "docker")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    return folder


def composed(folder, *city):
    """Compose's services, after `docker/setup`."""
    output(clone(folder) / "docker/setup", *city)
    config = output(program("docker-compose"), "config", "--format=json", cwd=folder, env=CLEAN)
    return json.loads(config)["services"]


def routes(file="Caddyfile"):
    """A proxy's configuration."""
    adapt = [program("caddy"), "adapt", "--adapter", "caddyfile"]
    return json.loads(output(*adapt, "--config", ROOT / "docker" / file))


@cache
def rendered(kustomization):
    return [
        *yaml.safe_load_all(output(program("kustomize"), "build", ROOT / "k8s" / kustomization))
    ]


def named(kustomization, *kinds):
    return {r["metadata"]["name"]: r for r in rendered(kustomization) if r["kind"] in kinds}


def pod(kustomization, name):
    return named(kustomization, "Deployment", "Job")[name]["spec"]["template"]["spec"]


def container(kustomization, name):
    (only,) = pod(kustomization, name)["containers"]
    return only


def variables(kustomization, name, secrets):
    """What the kubelet would set, given the operator's Secrets."""
    found, spec = {}, container(kustomization, name)
    for source in spec["envFrom"]:
        if "secretRef" in source:
            found |= secrets[source["secretRef"]["name"]]
        else:
            found |= named(kustomization, "ConfigMap")[source["configMapRef"]["name"]]["data"]
    for each in spec.get("env", []):
        ref = each.get("valueFrom", {}).get("secretKeyRef")
        if ref and ref.get("optional") and ref["key"] not in secrets.get(ref["name"], {}):
            continue
        found[each["name"]] = secrets[ref["name"]][ref["key"]] if ref else each["value"]
    return found


def secrets_of(store, token):
    """Those that docs/deploying.md has the operator make."""
    return {
        "hazegrid-store": store,
        "hazegrid-operator": {"token": token},
        "hazegrid-kafka": {"password": "only-in-tests"},
    }


def unread(names):
    """The HAZEGRID_* variables that are no setting, and so would be ignored in silence."""
    known = {f"HAZEGRID_{name.upper()}" for name in WebsiteSettings.model_fields}
    return {name for name in names if name.startswith("HAZEGRID_")} - known
