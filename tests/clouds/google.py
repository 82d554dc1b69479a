"""Compute Engine, Cloud Storage, the billing catalogue and the token service."""

import base64
import json
import re
import threading
import time
from datetime import datetime, timezone
from functools import cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from werkzeug.wrappers import Response

from helixbox.cloudburst.providers.google import permissions
from tests.clouds import google_description
from tests.clouds.fake import Fake, page, refuse, reply, route
from tests.clouds.signatures import check_form, check_link, storage_error

PROJECT = "/compute/v1/projects/lab-project"
ZONE = f"{PROJECT}/zones/<zone>"
BUCKET = "/storage/v1/b/<bucket>"
ZONES = ["us-central1-a", "us-central1-b"]
# Cores, MiB and GPUs.
TYPES = {
    "e2-micro": (2, 1024, 0),
    "n2d-standard-2": (2, 8192, 0),
    "n2d-standard-32": (32, 131072, 0),
    "t2a-standard-4": (4, 16384, 0),
    "g2-standard-4": (4, 16384, 1),
}
SKUS = {
    "N2D AMD Instance Core": 0.03,
    "N2D AMD Instance Ram": 0.005,
    "N2D AMD Custom Instance Core": 0.9,
    "T2A Arm Instance Core": 0.025,
    "T2A Arm Instance Ram": 0.004,
    "G2 Instance Core": 0.025,
    "G2 Instance Ram": 0.003,
    "Nvidia L4 GPU": 1.5,
}
_TO_LAUNCH = "instances.create instances.setLabels instances.setMetadata disks.create"
_TO_LAUNCH += " disks.setLabels images.useReadOnly subnetworks.use subnetworks.useExternalIp"


@cache
def _key():
    return rsa.generate_private_key(65537, 2048)


def _error(status, reason, message):
    errors = [{"reason": reason, "message": message}]
    return reply({"error": {"code": status, "message": message, "errors": errors}}, status)


def _missing(name):
    refuse(_error(404, "notFound", f"The resource '{name}' was not found"), 404)


def _signed(text, _, signature):
    try:
        signature = bytes.fromhex(signature)
        _key().public_key().verify(signature, text.encode(), padding.PKCS1v15(), hashes.SHA256())
    except (InvalidSignature, ValueError):
        return False
    return True


class Cloud(Fake):
    kind, region = "google", "us-central1"
    policy = frozenset(permissions.NEEDED)

    def __init__(self, host, boards):
        self.servers, self.disks, self.shared, self.operations = {}, {}, {}, {}
        self.bucket_settings, self._timers = {}, []
        super().__init__(host, boards)
        self.buckets[self.users_bucket] = {}

    def settings(self):
        return {"endpoint": self.url}

    def credentials(self, key=None):
        pem = (key or _key()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        parts = {
            "type": "service_account",
            "project_id": "lab-project",
            "private_key": pem.decode(),
        }
        parts |= {"client_email": "helixbox@lab-project.example", "token_uri": f"{self.url}/token"}
        return json.dumps(parts)

    def wrong_account(self):
        return self.account(key=self.credentials(rsa.generate_private_key(65537, 1024)))

    def everything(self):
        return sorted([*(f"machine {n}" for n in self.servers), *(f"disk {n}" for n in self.disks)])

    def open_ports(self, name):
        subnet = self.servers[name]["networkInterfaces"][0]["subnetwork"].rpartition("/")[2]
        network = self.shared["subnetworks", subnet]["network"]
        return {
            (allowed["IPProtocol"], port, source)
            for (kind, _), rule in self.shared.items()
            if kind == "firewalls" and rule["network"] == network
            for allowed in rule["allowed"]
            for port in allowed["ports"]
            for source in rule["sourceRanges"]
        }

    def destroy(self, name):
        if self.servers[name]["disks"][0].get("autoDelete"):
            del self.disks[name]
        self.strand(name)

    def strand(self, name):
        del self.servers[name]
        self.disks.get(name, {}).pop("users", None)
        self.unplug(name)

    def reclaim(self, name):
        """By default Google only stops a machine."""
        with self.lock:
            terms = self.servers.get(name, {}).get("scheduling", {})
            if terms.get("instanceTerminationAction") == "DELETE" and self.instances[name].on:
                self.destroy(name)
            else:
                self.powered_off(name)

    def close(self):
        for timer in self._timers:
            timer.cancel()
        super().close()

    def forbidden(self, permission):
        return _error(403, "forbidden", f"Required '{permission}' permission for 'lab-project'")

    def admit(self, request):
        is_api = request.path.startswith(("/compute/", "/storage/", "/v1/"))
        if is_api and request.headers.get("Authorization") != "Bearer token":
            refuse(_error(401, "authError", "Invalid Credentials"), 401)

    def compare_with_description(self, request, answer):
        if request.authorization and answer.status_code < 300:
            bodies = (json.loads(data or "null") for data in (request.data, answer.data))
            path = request.environ["RAW_URI"].partition("?")[0]
            google_description.compare(request.method, path, request.args, *bodies)

    def metadata(self, request, machine):
        assert request.path == "/computeMetadata/v1/instance/preempted"
        assert request.headers["Metadata-Flavor"] == "Google"
        return Response("TRUE" if machine.noticed else "FALSE")

    @route("POST", "/token")
    def token(self, request):
        text, _, signature = request.form["assertion"].rpartition(".")
        if not _signed(text, None, base64.urlsafe_b64decode(signature + "==").hex()):
            refuse({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, 400)
        return {"access_token": "token", "expires_in": 3600}

    @route("POST", "/v1/projects/lab-project:testIamPermissions")
    def test_permissions(self, request):
        return {"permissions": sorted(self.allowed & {*request.json["permissions"]})}

    @route("GET", "/v1/services/6F81-5844-456A/skus")
    def list_skus(self, request):
        if not self.lists_prices:
            refuse(_error(403, "accessNotConfigured", "Cloud Billing API has not been used"), 403)
        skus = []
        for title, price in SKUS.items():
            spot = f"{title} attached to Spot Preemptible VMs" if "GPU" in title else None
            for name, usage, region, dollars in (
                (title, "OnDemand", self.region, price),
                (spot or f"Spot Preemptible {title}", "Preemptible", self.region, price / 4),
                (title, "OnDemand", "asia-east1", price * 2),
            ):
                money = {"units": str(int(dollars)), "nanos": round(dollars % 1 * 1e9)}
                sku = {"description": f"{name} running in Americas", "serviceRegions": [region]}
                rates = {"pricingExpression": {"tieredRates": [{"unitPrice": money}]}}
                skus.append(sku | {"category": {"usageType": usage}, "pricingInfo": [rates]})
        return self._page(request, skus, "skus", 15)

    @route("GET", f"{PROJECT}/regions/<region>", "compute.regions.get")
    def get_region(self, request, region):
        if region != self.region:
            _missing(region)
        return {"name": region, "zones": [f"{PROJECT}/zones/{zone}" for zone in ZONES]}

    @route("GET", f"{ZONE}/machineTypes", "compute.machineTypes.list")
    def list_types(self, request, zone):
        types = []
        for name, (cores, memory, gpus) in TYPES.items():
            cards = [{"guestAcceleratorType": "nvidia-l4", "guestAcceleratorCount": gpus}]
            shape = {"name": name, "zone": zone, "guestCpus": cores, "memoryMb": memory}
            types.append(shape | ({"accelerators": cards} if gpus else {}))
        return self._page(request, types, size=3)

    @route("GET", f"{PROJECT}/global/<any(networks,firewalls):kind>/<name>")
    @route("GET", f"{PROJECT}/regions/us-central1/<any(subnetworks):kind>/<name>")
    def get_shared(self, request, kind, name):
        self.need(f"compute.{kind}.get")
        return self.shared.get((kind, name)) or _missing(name)

    @route("POST", f"{PROJECT}/global/<any(networks,firewalls):kind>")
    @route("POST", f"{PROJECT}/regions/us-central1/<any(subnetworks):kind>")
    def insert_shared(self, request, kind):
        self.need(f"compute.{kind}.create")
        if network := request.json.get("network"):
            self.need("compute.networks.updatePolicy")
            assert ("networks", network.rpartition("/")[2]) in self.shared
        if self.shared.setdefault((kind, request.json["name"]), request.json) is not request.json:
            refuse(_error(409, "alreadyExists", "The resource already exists"), 409)
        return self._operation(**({"region": self.region} if kind == "subnetworks" else {}))

    @route("PATCH", f"{PROJECT}/global/firewalls/<name>", "compute.firewalls.update")
    def patch_firewall(self, request, name):
        self.shared["firewalls", name] |= request.json
        return self._operation()

    @route("POST", f"{PROJECT}/global/operations/<name>/wait", "compute.globalOperations.get")
    @route(
        "POST", f"{PROJECT}/regions/<zone>/operations/<name>/wait", "compute.regionOperations.get"
    )
    @route("POST", f"{ZONE}/operations/<name>/wait", "compute.zoneOperations.get")
    def wait(self, request, name, zone=None):
        return self.operations[name] | {"status": "DONE"}

    @route(
        "POST", f"{ZONE}/instances", *(f"compute.{n}" for n in _TO_LAUNCH.split()), does="launch"
    )
    def insert_instance(self, request, zone):
        body, token = request.json, f"operation-{request.args.get('requestId') or self.number()}"
        if token in self.operations:
            return self.operations[token] | {"status": "DONE"}
        name, terms, kind = body["name"], body["scheduling"], body["machineType"].split("/")[-1]
        if name in self.servers:
            refuse(_error(409, "alreadyExists", "The resource already exists"), 409)
        assert kind in TYPES
        assert not body.get("serviceAccounts")
        assert all(re.fullmatch(r"[a-z0-9_-]{0,63}", text) for text in body["labels"].values())
        spot = terms["provisioningModel"] == "SPOT"
        assert terms["onHostMaintenance"] == "TERMINATE" or not (spot or TYPES[kind][2])
        if why := self.refusal(zone=zone, type=kind, spot=spot):
            code = "QUOTA_EXCEEDED" if why == "quota" else "ZONE_RESOURCE_POOL_EXHAUSTED"
            return self._operation(token, [{"code": code, "message": f"no {why}"}], zone=zone)
        items = {item["key"]: item["value"] for item in body["metadata"]["items"]}
        address = self.plug_in(name, items["startup-script"], spot)
        body["networkInterfaces"][0]["accessConfigs"][0]["natIP"] = address
        place = {"name": name, "zone": f"{PROJECT}/zones/{zone}"}
        self.servers[name] = body | place
        labels = body["disks"][0]["initializeParams"].get("labels", {})
        self.disks[name] = place | {"labels": labels, "users": [name], "status": "READY"}
        if "terminationTime" in terms:
            left = datetime.fromisoformat(terms["terminationTime"]).timestamp() - time.time()
            self._timers.append(threading.Timer(left, self.reclaim, [name]))
            self._timers[-1].start()
        return self._operation(token, zone=zone)

    @route("GET", f"{ZONE}/<any(instances,disks):kind>")
    def list_in_zone(self, request, zone, kind):
        self.need(f"compute.{kind}.list")
        for name, server in self.servers.items():
            server["status"] = "RUNNING" if self.instances[name].on else "TERMINATED"
        form = r'\(?labels\.(\S+) = "([^"]*)"(?:\) \(name = "([^"]*)"\))?'
        label, value, name = re.fullmatch(form, request.args["filter"]).groups()
        things = (self.servers if kind == "instances" else self.disks).values()
        fitting = [
            each
            for each in things
            if each["zone"].endswith(zone)
            and each["labels"].get(label) == value
            and name in (None, each["name"])
        ]
        return self._page(request, fitting)

    @route("DELETE", f"{ZONE}/instances/<name>", "compute.instances.delete", does="delete")
    def delete_instance(self, request, zone, name):
        self.destroy(name) if name in self.servers else _missing(name)
        return self._operation(zone=zone)

    @route("DELETE", f"{ZONE}/disks/<name>", "compute.disks.delete")
    def delete_disk(self, request, zone, name):
        assert "users" not in (self.disks.pop(name, None) or _missing(name))
        return self._operation(zone=zone)

    @route("GET", BUCKET, "storage.buckets.get")
    def get_bucket(self, request, bucket):
        self._held(bucket)
        return {"name": bucket}

    @route("POST", "/storage/v1/b", "storage.buckets.create")
    def insert_bucket(self, request):
        self.buckets.setdefault(request.json["name"], {})
        self.bucket_settings[request.json["name"]] = request.json
        return request.json

    @route("GET", f"{BUCKET}/o", "storage.objects.list")
    def list_objects(self, request, bucket):
        keys = [key for key in self._held(bucket) if key.startswith(request.args.get("prefix", ""))]
        return self._page(request, [self._object(bucket, key) for key in sorted(keys)])

    @route("DELETE", f"{BUCKET}/o/<path:key>", "storage.objects.delete")
    def delete_object(self, request, bucket, key):
        return reply(None, 204) if self._held(bucket).pop(key, None) else _missing(key)

    @route(
        "POST", f"{BUCKET}/o/<path:key>/compose", "storage.objects.create", "storage.objects.get"
    )
    def compose(self, request, bucket, key):
        held, sources = self._held(bucket), request.json["sourceObjects"]
        assert len(sources) <= 32
        generation = self._object(bucket, key)["generation"] if key in held else "0"
        if request.args.get("ifGenerationMatch", generation) != generation:
            refuse(_error(412, "conditionNotMet", "Precondition Failed"), 412)
        parts = [held.get(source["name"]) or _missing(source["name"]) for source in sources]
        held[key] = b"".join(data for data, _ in parts), time.time()
        return self._object(bucket, key)

    @route("POST", f"{BUCKET}/o/<path:key>/rewriteTo/b/<target>/o/<path:name>")
    def rewrite(self, request, bucket, key, target, name):
        data = self._held(bucket)[key][0]
        sizes = {"totalBytesRewritten": str(len(data)), "objectSize": str(len(data))}
        if "rewriteToken" not in request.args:
            return sizes | {"done": False, "rewriteToken": "more"}
        self._held(target)[name] = data, time.time()
        return sizes | {"done": True, "resource": self._object(target, name)}

    @route("GET", "/<bucket>/<path:key>", "storage.objects.get", does="transfer")
    def download(self, request, bucket, key):
        check_link(request, "Goog", _signed)
        found = self._held(bucket).get(key) or storage_error("NoSuchKey", 404)
        return self.send_object(request, found[0])

    @route("POST", "/<bucket>/", "storage.objects.create", does="transfer")
    def upload(self, request, bucket):
        self.keep_object(bucket, *check_form(request, bucket, "goog", _signed))
        return reply(None, 204)

    def _held(self, bucket):
        return self.buckets[bucket] if bucket in self.buckets else _missing(bucket)

    def _object(self, bucket, key):
        data, moment = self.buckets[bucket][key]
        updated = f"{datetime.fromtimestamp(moment, timezone.utc):%Y-%m-%dT%H:%M:%S.000Z}"
        generation = str(int(moment * 1e6))
        return {"name": key, "size": str(len(data)), "updated": updated, "generation": generation}

    def _operation(self, name=None, errors=None, **place):
        """An error shows only to one who waits."""
        name = name or str(self.number())
        begun = {"name": name, "status": "RUNNING", **place}
        self.operations[name] = begun | ({"error": {"errors": errors}} if errors else {})
        return begun

    def _page(self, request, things, field="items", size=2):
        some, more = page(things, request.args.get("pageToken"), size)
        return ({field: some} if some else {}) | ({"nextPageToken": str(more)} if more else {})
