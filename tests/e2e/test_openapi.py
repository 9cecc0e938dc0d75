"""docs/openapi.yaml against the daemon: its routes, and a real reply to each."""

import json
import re
import time
from pathlib import Path

import jsonschema
import yaml

from harness import GIB, wait_until
from moving import Stage

CHECKOUT = Path(__file__).resolve().parents[2]
SPEC = yaml.safe_load((CHECKOUT / "docs" / "openapi.yaml").read_text())
OPERATIONS = {(method, path) for path, item in SPEC["paths"].items()
              for method in item if method != "parameters"}
# The file allows for keys that are added later. Today, none may be missing from it.
CLOSED = {name: {**schema, "additionalProperties": False} if "properties" in schema else schema
          for name, schema in SPEC["components"]["schemas"].items()}


def validate(value, part):
    if "$ref" in part:
        part = SPEC["components"]["responses"][part["$ref"].rpartition("/")[2]]
    [content] = part["content"].values()
    jsonschema.Draft202012Validator(
        {**content["schema"], "components": {"schemas": CLOSED}}).validate(value)


class Caller:
    def __init__(self, fs):
        self.fs = fs
        self.called = set()

    def __call__(self, path, body=None, fails=False):
        route, _, query = path.partition("?")
        method, route = "get" if body is None else "post", re.sub(r"/\d+", "/{id}", f"/v1/{route}")
        operation = SPEC["paths"][route][method]
        if body:
            validate(body, operation["requestBody"])
        assert set(re.findall(r"(\w+)=", query)) \
            <= {parameter["name"] for parameter in operation.get("parameters", [])}
        status, text = self.fs.api(path, body)
        assert (status >= 400) == fails, text
        reply = json.loads(text)
        validate(reply, operation["responses"]["default" if fails else "2XX"])
        self.called.add((method, route))
        return reply


def test_it_has_the_daemons_routes():
    routes = re.findall(r'EVHTTP_REQ_(\w+), "([^"]+)"',
                        (CHECKOUT / "src" / "daemon" / "api" / "server.c").read_text())
    assert {(method.lower(), path.replace("#", "{id}")) for method, path in routes} == OPERATIONS


def test_each_reply_fits_it(sandbox):
    stage, call = Stage(sandbox, "v100:3"), Caller(sandbox)
    job, _ = stage.submit()
    for verb, body, state in (("suspend", {}, "suspended"), ("resume", {}, "running"),
                              ("migrate", {"to": "2"}, "running")):
        call(f"jobs/{job}/{verb}", body)
        stage.at_rest(job, state)
    call(f"jobs/{job}/enter", {"env": ["A=b"]})
    array = call("jobs", {"name": {"base64": "/w=="}, "array": "1-3", "request": {"n_gpus": 3},
                          "program": {"argv": ["/bin/true"], "cwd": "/"}})["id"]
    for verb, body in (("hold", {}), ("update", {"request": {"priority": 2}}), ("release", {})):
        call(f"jobs/{array}/{verb}", body)
    guest = call("guests", {"key": "a", "name": "b", "gpus": ["1"],
                            "request": {"gpu_mem_bytes": GIB}})["id"]
    booking = call("reservations", {"user": "root", "gpus": ["2"], "reason": "a deadline",
                                    "starts_at": time.time() + 600, "duration_s": 60})["id"]
    call("drain", {"gpu": "0", "reason": "a fan"})
    wait_until(lambda: any(gpu["processes"] for gpu in call("gpus")))
    for path in (f"jobs/{job}", f"jobs/{array}?task=2", f"jobs/{array}", f"jobs/{job}/why",
                 f"jobs/{array}/why", "jobs?all=1", "jobs?brief=1", "guests", "reservations",
                 "usage?since=0", "overview?limit=5", "timeline?span_s=60", "daemon", "doctor"):
        call(path)
    for path, body in (("undrain", {"gpu": "0"}), ("reservations/cancel", {"id": booking}),
                       (f"jobs/{guest}/end", {}), (f"jobs/{array}/cancel", {}),
                       (f"jobs/{job}/interrupt", {}), ("wait", {"ids": [job]}),
                       (f"jobs/{job}/watch", None), (f"jobs/{job}/rerun", {"hold": True}),
                       ("overview", None), ("timeline", None), ("clean", {"logs_only": True}),
                       ("reload", {}), ("doctor/reset", {})):
        call(path, body)
    call("slurm", {"job": 1}, fails=True)
    assert call.called == OPERATIONS
