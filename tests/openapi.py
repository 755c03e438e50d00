"""Holds replies to the OpenAPI document, more strictly than a validator would: the document allows
members that it doesn't describe, for later versions, and this does not.

    checker_for(program).check(request, reply)
"""

import functools
import re
import tempfile
from pathlib import Path

from harness import Site
from serving import Server

TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,),
         "array": (list,), "object": (dict,)}
STATUSES = {"invalid": 400, "denied": 403, "not_found": 404, "refused": 409, "unavailable": 503}
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


@functools.cache
def checker_for(program):
    """For the document that the program serves."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Site(Path(folder), program=program))
        with server.log_file, server:
            return Checker(server.request("GET", "/v1/openapi.json").json)


def name_of(reference):
    return reference["$ref"].rsplit("/", 1)[1]


class Checker:
    """It remembers which operations have succeeded, and which members it has met."""

    def __init__(self, document):
        self.document = document
        self.schemas = document["components"]["schemas"]
        self.members = {name: self.members_of(name) for name in self.schemas}
        self.required = {name: {key for key, (_, _, required) in members.items() if required}
                         for name, members in self.members.items()}
        self.succeeded, self.met = set(), set()

    def members_of(self, name):
        """For each member: a name such as Slot.cores, its schema, and whether it is required."""
        members = {}
        for part in self.schemas[name].get("allOf", [self.schemas[name]]):
            more = self.members_of(name_of(part)) if "$ref" in part else {
                key: (f"{name}.{key}", schema, key in part.get("required", []))
                for key, schema in part.get("properties", {}).items()}
            for key, member in more.items():
                assert members.setdefault(key, member) == member, f"{name} has {key} twice"
        return members

    def unmet(self):
        return sorted({where for members in self.members.values()
                       for where, _, _ in members.values()} - self.met)

    def faults_of_object(self, value, name):
        members = self.members[name]
        for key, item in value.items():
            if key in members:
                where, schema, _ = members[key]
                self.met.add(where)
                yield from self.faults_of(item, schema, where)
            else:
                yield f"{name} has no {key}"
        for key in sorted(self.required[name] - value.keys()):
            yield f"{name} lacks {key}"

    def faults_of(self, value, schema, where):
        name = name_of(schema) if "$ref" in schema else None
        schema = self.schemas[name] if name else schema
        if "oneOf" in schema:
            if sum(not any(self.faults_of(value, one, where)) for one in schema["oneOf"]) != 1:
                yield f"{where} is of none of its types"
        elif value is None:
            if name or not schema.get("nullable"):
                yield f"{where} is null"
        elif "allOf" in schema and not name:
            yield from self.faults_of(value, *schema["allOf"], where)
        elif type(value) not in TYPES[schema["type"]]:
            yield f"{where} is no {schema['type']}"
        elif "enum" in schema and value not in schema["enum"]:
            yield f"{where} is {value}"
        elif schema.get("format") == "date-time" and not TIME.fullmatch(value):
            yield f"{where} is no time"
        elif isinstance(value, list):
            for item in value:
                yield from self.faults_of(item, schema["items"], where)
        elif isinstance(value, dict) and name:
            yield from self.faults_of_object(value, name)
        elif isinstance(value, dict) and schema["additionalProperties"] is not True:
            for item in value.values():
                yield from self.faults_of(item, schema["additionalProperties"], where)

    def content_of(self, method, path, status):
        """By its media type."""
        responses = self.document["paths"][path][method.lower()]["responses"]
        response = responses.get(str(status)) or responses["default"]
        if "$ref" in response:
            response = self.document["components"]["responses"][name_of(response)]
        return response["content"]

    def faults_of_response(self, method, path, status, reply):
        schema = self.content_of(method, path, status)["application/json"]["schema"]
        return list(self.faults_of(reply, schema, "the reply"))

    def faults(self, request, reply):
        """A request that names no operation must fail as one for any other would."""
        op = request.get("op") if isinstance(request, dict) else None
        if not reply["ok"]:
            path = f"/v1/{op}" if f"/v1/{op}" in self.document["paths"] else "/v1/list"
            return self.faults_of_response("POST", path, STATUSES[reply["error"]], reply)
        self.succeeded.add(op)
        faults = self.faults_of_response("POST", f"/v1/{op}", 200, reply)
        if op == "atomic":
            for inner, answer in zip(request["requests"], reply["replies"], strict=True):
                faults += self.faults(inner, answer)
        return faults

    def check(self, request, reply):
        faults = self.faults(request, reply)
        assert not faults, f"{faults} by the OpenAPI document, in {reply} to {request}"
