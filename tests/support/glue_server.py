"""Moto's Glue on loopback, behind a proxy that holds clients to the rules of the real one."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import boto3
import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import ParamValidator

import http_proxy
from s3_server import KEY_ID, SECRET
from server_process import free_port, is_listening, running

REGION, ACCOUNT = "eu-west-1", "123456789012"
MODEL = botocore.session.get_session().get_service_model("glue")

# Each batch action's list in a request, and the fields that name a partition in an item and in an error.
BATCHES = {
    "BatchCreatePartition": ("PartitionInputList", "Values", "PartitionValues"),
    "BatchUpdatePartition": ("Entries", "PartitionValueList", "PartitionValueList"),
    "BatchDeletePartition": ("PartitionsToDelete", "Values", "PartitionValues"),
    "BatchGetPartition": ("PartitionsToGet", "Values", None),
}


def error(code, message="injected", status=400):
    return answer({"__type": code, "Message": message}, status)


def answer(body, status=200):
    return http_proxy.Reply(status, {"content-type": "application/x-amz-json-1.1"}, json.dumps(body).encode())


def is_signed(request):
    """Whether botocore comes to the same signature."""
    fields = dict(part.strip(",").split("=") for part in request.headers["authorization"].split()[1:])
    key_id, _, region, service, _ = fields["Credential"].split("/")
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    copy = AWSRequest("POST", f"http://{headers['host']}{request.path}", headers, request.body)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), "glue", region)
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    return (key_id, service, fields["Signature"]) == (KEY_ID, "glue", signer.signature(text, copy))


def faults(action, body):
    """What AWS's own description of the service has against a request."""
    shape = MODEL.operation_model(action).input_shape
    found = ParamValidator().validate(body, shape).generate_report().splitlines()
    for name, value in body.items():
        most = shape.members[name].metadata.get("max") if name in shape.members else None
        if most and (value if isinstance(value, int) else len(value)) > most:
            found.append(f"{name} is over {most}")
    return found


@dataclass
class Rules:
    """What the proxy adds to moto. Tests set the first four to inject faults."""

    # Gets an action and its request, and may give a reply in moto's place.
    before: object = lambda action, body: None
    # Gets an action that moto has carried out. If it gives true, the reply is lost.
    loses_reply: object = lambda action: False
    # Gets a batch action and an item's values, and may give the code with which that item fails.
    item_error: object = lambda action, values: None
    page_size: int = 1000
    calls: list = field(default_factory=list)  # actions, each with its request
    # The columns that have statistics, by table and partition values. Moto cannot delete a partition's.
    statistics: dict = field(default_factory=dict)
    lock: object = field(default_factory=threading.Lock)

    def sizes(self, action):
        return [len(body[BATCHES[action][0]]) for called, body in self.calls if called == action]

    def count(self, action):
        return sum(called == action for called, _ in self.calls)

    def serve(self, request, forward):
        def ask(action, body):
            content = json.dumps(body).encode()
            headers = request.headers | {"x-amz-target": f"AWSGlue.{action}", "content-length": str(len(content))}
            reply = forward(http_proxy.Request("POST", "/", headers, content))
            return reply.status, json.loads(reply.body or "{}")

        action, body = request.headers["x-amz-target"].removeprefix("AWSGlue."), json.loads(request.body)
        if not is_signed(request):
            return error("InvalidSignatureException", f"The signature does not match.\n\nIt was: {request.headers}")
        if found := faults(action, body):
            return error("ValidationException", "; ".join(found))
        with self.lock:
            self.calls.append((action, body))
            reply = self.before(action, body) or self.carry_out(action, body, ask)
            return None if self.loses_reply(action) else reply

    def carry_out(self, action, body, ask):
        if action in BATCHES:
            return self.batch(action, body, ask)
        if "ColumnStatistics" in action:
            return self.column_statistics(action, body)
        if action == "UpdateTable" and "VersionId" in body:
            _, now = ask("GetTable", {"DatabaseName": body["DatabaseName"], "Name": body["TableInput"]["Name"]})
            if now["Table"]["VersionId"] != body["VersionId"]:
                return error("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
        if action == "GetPartitions":
            body = body | {"MaxResults": min(self.page_size, body.get("MaxResults", 1000))}
        status, reply = ask(action, body)
        return answer(reply, status)

    def batch(self, action, body, ask):
        items, in_item, in_error = BATCHES[action]
        codes = [(item, self.item_error(action, item[in_item])) for item in body[items]]
        status, reply = ask(action, body | {items: [item for item, code in codes if not code]})
        for item, code in codes:
            if code and in_error:
                detail = {"ErrorCode": code, "ErrorMessage": "injected"}
                reply.setdefault("Errors", []).append({in_error: item[in_item], "ErrorDetail": detail})
            elif code:
                reply.setdefault("UnprocessedKeys", []).append(item)
        return answer(reply, status)

    def column_statistics(self, action, body):
        columns = self.statistics.get((body["TableName"], *body.get("PartitionValues", [])), set())
        if action.startswith("Get"):
            found = [{"ColumnName": name} for name in body["ColumnNames"] if name in columns]
            return answer({"ColumnStatisticsList": found})
        columns.discard(body["ColumnName"])
        return answer({})


@dataclass(frozen=True)
class Glue:
    port: int  # moto's own
    version = "glue"

    def client(self, region=REGION):
        """It goes straight to moto."""
        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        return boto3.client("glue", region, endpoint_url=f"http://127.0.0.1:{self.port}", **keys)

    @contextmanager
    def guarded(self):
        """A proxy's rules, and the variables with which no client looks further than that proxy."""
        rules = Rules()
        with http_proxy.start(self.port, rules.serve) as proxy:
            env = {
                "AWS_ACCESS_KEY_ID": KEY_ID,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_REGION": REGION,
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}",
                "AWS_ENDPOINT_URL_GLUE": f"http://127.0.0.1:{proxy.server_port}",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
            yield rules, env


@contextmanager
def start(folder):
    """With the database `default`."""
    server = Glue(free_port())
    env = {"PATH": os.environ["PATH"], "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(server.port)]
    with running(command, folder, lambda: is_listening(server.port), env):
        server.client().create_database(DatabaseInput={"Name": "default"})
        yield server
