"""Make the fixed part of the OpenAPI document: build.py OUTPUT DOCUMENT.json FILE.replies...

It adds the files' schemas to the document's components, and a response for each operation, named
as that is. The server adds the operations' paths, from their table. A file is a list of schemas:

    Name: Its description
      answers OPERATION...        It is the reply of these.
      includes Name...            It has the members of these too.
      member: TYPE - Description  It always has this member,
      member?: TYPE - Description and this one only where it applies.
      one of WORD...              Or else it is a string with these values.

A TYPE is string, integer, number, boolean, true, false, time, object, a Name, [TYPE] for a list or
{TYPE} for an object with any keys; or several of them, or null, with | between.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

SCHEMAS = "#/components/schemas/"
TYPES: dict[str, Schema] = {
    "string": {"type": "string"},
    "integer": {"type": "integer", "format": "int64"},
    "number": {"type": "number", "format": "double"},
    "boolean": {"type": "boolean"},
    "true": {"type": "boolean", "enum": [True]},
    "false": {"type": "boolean", "enum": [False]},
    "time": {"type": "string", "format": "date-time"},
    "object": {"type": "object", "additionalProperties": True},
}


def reference(name: str) -> Schema:
    return {"$ref": SCHEMAS + name}


def schema_of(text: str) -> Schema:
    if text[0] + text[-1] == "[]":
        return {"type": "array", "items": schema_of(text[1:-1])}
    if text[0] + text[-1] == "{}":
        return {"type": "object", "additionalProperties": schema_of(text[1:-1])}
    if text in TYPES:
        return dict(TYPES[text])
    if not re.fullmatch(r"[A-Z]\w+", text):
        raise ValueError(f"{text} is no type")
    return reference(text)


def member_of(text: str, description: str) -> Schema:
    """What stands beside a $ref is ignored, so one goes inside an allOf."""
    names = text.split("|")
    choices = [schema_of(name) for name in names if name != "null"]
    choices = [{"allOf": [choice]} if "$ref" in choice else choice for choice in choices]
    if "null" in names:
        choices[0]["nullable"] = True
    return {"description": description, **(choices[0] if len(choices) == 1 else {"oneOf": choices})}


def add_line(line: str, components: Schema) -> None:
    schemas = components["schemas"]
    if heading := re.fullmatch(r"([A-Z]\w+): (.+)", line):
        if heading[1] in schemas:
            raise ValueError(f"there is a {heading[1]} already")
        schemas[heading[1]] = {"description": heading[2], "type": "object"}
        return
    name, schema = next(reversed(schemas.items()))
    words = line.split()
    if member := re.fullmatch(r"  (\w+)(\??): (\S+) - (.+)", line):
        schema.setdefault("properties", {})[member[1]] = member_of(member[3], member[4])
        if not member[2]:
            schema.setdefault("required", []).append(member[1])
    elif words[0] == "includes":
        schema["allOf"] = [reference(word) for word in words[1:]]
    elif words[0] == "answers":
        for operation in words[1:]:
            components["responses"][operation] = {
                "description": schema["description"],
                "content": {"application/json": {"schema": reference(name)}}}
    elif words[:2] == ["one", "of"]:
        schema.update(type="string", enum=schema.get("enum", []) + words[2:])
    else:
        raise ValueError("it is no heading, member, 'includes', 'answers' or 'one of'")


def parts_of(schema: Schema, schemas: Schema) -> list[Schema]:
    return [schemas[part["$ref"].removeprefix(SCHEMAS)] for part in schema.get("allOf", [])]


def allow_null(schema: Schema, schemas: Schema) -> None:
    """In OpenAPI 3.0, null must pass each schema of an allOf."""
    schema["nullable"] = True
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    for part in parts_of(schema, schemas):
        allow_null(part, schemas)


def finish(schemas: Schema) -> None:
    unknown = set(re.findall(rf"{SCHEMAS}(\w+)", json.dumps(schemas))) - schemas.keys()
    if unknown:
        sys.exit(f"there is no schema named {' or '.join(sorted(unknown))}")
    members = [member for schema in schemas.values()
               for member in schema.get("properties", {}).values()]
    for member in members:
        if member.get("nullable"):
            allow_null(member, schemas)
    # Only beside a type is null let in or kept out. Elsewhere one would hide an enum's values.
    for member in members:
        for part in parts_of(member, schemas):
            if part.get("nullable"):
                member["type"] = part["type"]
    # Generators of clients take a schema's own members from the end of its allOf.
    for schema in schemas.values():
        own = {key: schema.pop(key) for key in ("required", "properties")
               if key in schema and "allOf" in schema}
        if own:
            nullable: Schema = {"nullable": True} if schema.get("nullable") else {}
            schema["allOf"].append({"type": "object", **nullable, **own})


def main(output: str, base: str, *paths: str) -> None:
    document = json.loads(Path(base).read_text(encoding="utf-8"))
    for path in paths:
        for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1):
            try:
                if line and not line.startswith("#"):
                    add_line(line, document["components"])
            except ValueError as error:
                sys.exit(f"{path}:{number}: {error}")
    finish(document["components"]["schemas"])
    Path(output).write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
