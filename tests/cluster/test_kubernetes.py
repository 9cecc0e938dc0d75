"""Pods get enforced parts of GPUs, under the chart's own RBAC on a real control plane."""

import collections
import contextlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import GIB, MIB, wait_until
from kubernetes_rig import Kubernetes, pod

# One control plane serves them all.
pytestmark = pytest.mark.xdist_group("kubernetes")
NAMESPACES = ("default", "vision", "speech")
NODES = {"n1": "a100:2", "n2": "v100:2"}


@pytest.fixture(scope="module")
def plane(prefix, conda_env):
    with contextlib.closing(Kubernetes(prefix, conda_env("kubernetes"))) as cluster:
        cluster.start_api_server()
        cluster.install()
        cluster.start_scheduler()
        for name in NAMESPACES[1:]:
            cluster.api("POST", "namespaces", {"metadata": {"name": name}})
        for node, gpus in NODES.items():
            cluster.add_node(node, gpus)
        cluster.controller = cluster.start_controller()
        yield cluster


@pytest.fixture
def cluster(plane):
    yield plane
    for process in plane.processes:
        if process.name.endswith("fairslice"):
            print(process.transcript())
    for name in NAMESPACES:
        plane.clear(name)


def create(cluster, manifest, namespace="default"):
    return cluster.api("POST", f"namespaces/{namespace}/pods", manifest)


def when_bound(cluster, name):
    return wait_until(lambda: [one for one in cluster.bound("default")
                               if one["metadata"]["name"] == name])[0]


def guests(cluster, node):
    return json.loads(cluster.run("fairslice", "ps", "--json",
                                  env={"FAIRSLICE_SOCKET": str(cluster.socket(node))}).stdout)


def run_as_kubelet(cluster, bound):
    """Runs the pod's command with its environment, where each mount is its path on the host."""
    node, [container] = bound["spec"]["nodeName"], bound["spec"]["containers"]
    about = bound["metadata"]
    fields = {"metadata.uid": about["uid"], **{
        f"metadata.annotations['{key}']": value for key, value in about["annotations"].items()}}
    env = {entry["name"]: entry.get("value") or fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
           for entry in container["env"]}
    volumes = {volume["name"]: volume["hostPath"]["path"] for volume in bound["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        path = volumes[mount["name"]].replace("/var/lib/fairslice", f"{cluster.folder}/{node}")
        if "subPathExpr" in mount:
            path += "/" + env[mount["subPathExpr"][2:-1]]
        env = {name: value.replace(mount["mountPath"], path) for name, value in env.items()}
    # What NVIDIA's runtime would add.
    env.update(LD_LIBRARY_PATH=str(cluster.private / "emulator"),
               FAIRSLICE_EMULATOR=str(cluster.folder / f"{node}-state" / "emulator"))
    return cluster.start(container["command"], env)


@pytest.mark.parametrize("notes, limits, cap_bytes", [
    ({"fairslice/gpu-mem": "3Gi", "fairslice/weight": "2"}, {}, 3 * GIB),
    ({}, {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "4000", "nvidia.com/gpucores": "30"},
     4000 * MIB),
    ({"gpu-fraction": "0.25", "fairslice/gpu-type": "v100"}, {}, 4032 * MIB),
], ids=["fairslice", "hami", "kai"])
def test_the_cap_holds_in_each_dialect(cluster, notes, limits, cap_bytes):
    spin = [str(cluster.private / "examples" / "spin"), "--fill", "--kernel-us", "20000"]
    create(cluster, pod("filler", notes, limits, spin))
    bound = when_bound(cluster, "filler")
    node = bound["spec"]["nodeName"]
    assert not bound["spec"]["containers"][0]["resources"].get("limits")
    process = run_as_kubelet(cluster, bound)
    [job] = wait_until(lambda: [job for job in guests(cluster, node) if job["gpu_time_s"] > 0])
    assert job["name"] == "default/filler" and job["gpu_mem_bytes"] == cap_bytes
    assert cap_bytes - 64 * MIB < job["gpu_mem_peak_bytes"] <= cap_bytes
    cluster.stop(process)
    cluster.api("PATCH", "namespaces/default/pods/filler/status",
                {"status": {"phase": "Succeeded"}})
    wait_until(lambda: not guests(cluster, node))


def test_200_pods_at_once_and_a_crash_overbook_no_gpu(cluster):
    def expect_full():
        wait_until(lambda: len(cluster.bound("default")) >= 2 * 39 + 2 * 15)
        counts = collections.Counter(one["metadata"]["annotations"]["fairslice/placed"]
                                     for one in cluster.bound("default"))
        assert counts == {gpu["uuid"]: gpu["mem_usable_bytes"] // GIB
                          for node in NODES for gpu in cluster.gpus(node)}

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda i: create(cluster, pod(f"p{i}", {"fairslice/gpu-mem": "1G"})),
                      range(200)))
    expect_full()
    cluster.stop(cluster.controller, signal.SIGKILL)
    assert create(cluster, pod("plain"))["spec"]["schedulerName"] == "default-scheduler"
    cluster.api("PATCH", "namespaces/default/pods/p0", {"metadata": {"labels": {"a": "b"}}})
    for one in cluster.bound("default")[:10]:
        cluster.api("DELETE", f"namespaces/default/pods/{one['metadata']['name']}")
    cluster.controller = cluster.start_controller()
    expect_full()
    wait_until(lambda: sum(len(guests(cluster, node)) for node in NODES) == 108)


def test_gpus_that_come_free_go_to_the_namespace_that_lacks_its_share(cluster):
    for i in range(8):
        create(cluster, pod(f"p{i}", {"fairslice/gpus": "1"}), "vision")
    first = wait_until(lambda: len(cluster.bound("vision")) == 4 and cluster.bound("vision"))
    for i in range(4):
        create(cluster, pod(f"p{i}", {"fairslice/gpus": "1"}), "speech")
    wait_until(lambda: all("conditions" in one["status"] for one in cluster.pods("speech")))
    for node in NODES:
        name = next(one["metadata"]["name"] for one in first if one["spec"]["nodeName"] == node)
        cluster.api("DELETE", f"namespaces/vision/pods/{name}")
    wait_until(lambda: len(cluster.bound("speech")) == 2)
    assert len(cluster.bound("vision")) == 2


@pytest.mark.parametrize("notes, limits, words", [
    ({"fairslice/gpu-mem": "lots"}, {}, "fairslice/gpu-mem"),
    ({"fairslice/gpu-mem": "64G"}, {}, "no GPU has that much"),
    ({"fairslice/gpus": "3"}, {}, "no node has that many"),
    ({"fairslice/gpus": "1", "fairslice/gpu-type": "h100"}, {}, "no GPU is of that type"),
    ({"gpu-fraction": "1.5"}, {}, "between 0 and 1"),
    ({"gpu-memory": "-4"}, {}, "gpu-memory"),
    ({}, {"nvidia.com/gpumem": "10"}, "too little"),
])
def test_a_bad_request_is_refused_with_the_reason(cluster, notes, limits, words):
    status, reply = cluster.request("POST", "/api/v1/namespaces/default/pods",
                                    pod("bad", notes, limits))
    assert status == 400 and words in reply["message"]


def test_a_pod_can_neither_choose_its_gpu_nor_raise_its_cap(cluster):
    made = create(cluster, pod("sly", {"fairslice/gpu-mem": "1G", "fairslice/placed": "GPU-0"}))
    assert "fairslice/placed" not in made["metadata"]["annotations"]
    when_bound(cluster, "sly")
    for change in ({"annotations": {"fairslice/request": "{}"}},
                   {"labels": {"fairslice/managed": None}}):
        status, reply = cluster.request("PATCH", "/api/v1/namespaces/default/pods/sly",
                                        {"metadata": change})
        assert status == 403 and "cannot be changed" in reply["message"]
    pinned, labelled = pod("pinned", {"fairslice/gpu-mem": "1G"}), pod("labelled")
    pinned["spec"]["nodeName"] = "n1"
    labelled["metadata"]["labels"] = {"fairslice/managed": "true"}
    for manifest, words in ((pinned, "nodeName"), (labelled, "not for users")):
        status, reply = cluster.request("POST", "/api/v1/namespaces/default/pods", manifest)
        assert status == 400 and words in reply["message"]
