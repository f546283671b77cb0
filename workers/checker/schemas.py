"""Runs the `schema` check. Schemas come from the job's stored files, never the disk or the network."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from coordination.rules import links
from coordination.rules.patterns import load_schema
from coordination.rules.text import elided
from workers.checker.subject import SHOWN, Failure, Subject, listed
from workers.checker.texts import search, too_slow

FILES = "file:///"
INLINE = "(inline)"


class BadSchema(Exception):
    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"The schema {path} {why}.")
        self.path = path


class Compiled(NamedTuple):
    kind: Any  # of validator
    resource: Resource[Any]
    validator: Any  # None if the schema has references, which each order's own files must answer


class Schema:
    def __init__(self, given: str | Mapping[str, Any], subject: Subject) -> None:
        self._subject = subject
        self._given = given
        self._path = posixpath.normpath(given) if isinstance(given, str) else INLINE
        self._loaded: dict[str, Compiled] = {}

    def faults(self) -> Iterator[Failure]:
        """Yields what is wrong with the schema itself."""
        try:
            self._load(self._path)
        except BadSchema as error:
            yield self._blame(error)

    def check(self, path: str, text: str) -> Iterator[Failure]:
        try:
            errors = list(islice(self._errors(path, text), SHOWN + 1))
        except BadSchema as error:
            yield self._blame(error)
        except TimeoutError:
            yield too_slow(path)
        except RecursionError:
            yield Failure(
                "The output is nested too deeply", f"{path} is nested too deeply, or its schema loops."
            )
        except (ValueError, OverflowError) as error:
            yield Failure("The output is not valid JSON", f"{path} is not valid JSON: {error}")
        else:
            if errors:
                shown = listed(errors[:SHOWN]) + ("\n- and more" if len(errors) > SHOWN else "")
                yield Failure(
                    "The output does not match the schema", f"{path} does not match the schema:{shown}"
                )

    def _errors(self, path: str, text: str) -> Iterator[str]:
        kind, resource, validator = self._load(self._path)
        if not validator:
            uri = FILES + quote(self._path)
            registry: Registry[Any] = Registry(retrieve=self._retrieve)  # type: ignore[call-arg]
            validator = kind({"$ref": uri}, registry=registry.with_resource(uri, resource))
        for place, document in _documents(path, text):
            try:
                for error in validator.iter_errors(document):
                    closest = best_match([error])
                    yield f"{place}{elided(closest.json_path, 200)}: {elided(closest.message, 300)}"
            except Unresolvable as error:
                raise _bad_reference(self._path, error) from None
            except (ValueError, TypeError, AttributeError, re.error) as error:  # a `$ref` can lead anywhere
                raise BadSchema(self._path, f"cannot be applied: {error}") from None

    def _retrieve(self, uri: str) -> Resource[Any]:
        # A relative reference in a schema with an `$id` comes here as an address beside that id.
        home = (self._load(self._path).resource.id() or FILES).rpartition("/")[0] + "/"
        if uri.startswith("file:"):  # past the root, Python 3.13 joins a path without the slashes
            return self._load(unquote(uri.removeprefix(FILES).removeprefix("file:"))).resource
        if uri.startswith(home):
            return self._load(
                posixpath.join(posixpath.dirname(self._path), unquote(uri[len(home) :]))
            ).resource
        raise BadSchema(self._path, f"refers to {uri}, and nothing is fetched: refer to a copy beside it")

    def _load(self, path: str) -> Compiled:
        if path not in self._loaded:
            self._loaded[path] = self._load_file(path)
        return self._loaded[path]

    def _load_file(self, path: str) -> Compiled:
        subject = self._subject
        if path == INLINE:
            data = json.dumps(self._given, default=str).encode()
        # A glob does not let an order loosen the schema that it is checked against.
        elif file := links.follow(path, subject.after if self._is_own(path) else subject.before):
            data = subject.read(file.digest)
        else:
            raise BadSchema(path, "is not among the order's files")
        try:
            return _compile(data)
        except SchemaError as error:
            why = f"is not valid at {error.json_path}: {elided(error.message, 300)}"
            raise BadSchema(path, why) from None
        except (ValueError, RecursionError) as error:
            raise BadSchema(path, f"is not valid JSON: {error}") from None

    def _is_own(self, path: str) -> bool:
        cell = self._subject.cell
        return path != INLINE and (cell.names(path) or (cell.covers(path) and not self._subject.before(path)))

    def _blame(self, error: BadSchema) -> Failure:
        if self._is_own(error.path):
            return Failure("Wrote no valid schema", str(error))
        reason = f"{error} Fix the schema or its path in the plan, and run the plan again."
        return Failure("The schema is missing or not valid", reason, broken=True)


def _bad_reference(path: str, error: Unresolvable) -> BadSchema:
    cause: BaseException | None = error
    while cause and not isinstance(cause, BadSchema):
        cause = cause.__cause__
    if isinstance(cause, BadSchema):
        return cause
    return BadSchema(path, f"refers to {error.ref}, which does not exist")


def _documents(path: str, text: str) -> Iterator[tuple[str, Any]]:
    if not path.endswith((".jsonl", ".ndjson")):
        yield "", json.loads(text, parse_constant=_refuse_constant)
        return
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}, ", json.loads(line, parse_constant=_refuse_constant)
        except ValueError as error:
            raise ValueError(f"line {number}: {getattr(error, 'msg', error)}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


@lru_cache(maxsize=64)
def _compile(data: bytes) -> Compiled:
    schema = load_schema(data)
    declares = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    kind: Any = validators.validator_for(schema if declares else {}, Draft202012Validator)
    kind.check_schema(schema, format_checker=None)  # it would judge patterns by `re`, which lacks \p{L}
    if declares:
        del schema["$schema"]  # on meeting it, jsonschema goes back to its own class
    dialect = specification_with(kind.ID_OF(kind.META_SCHEMA) or "")
    kind, refers = _with_timed_patterns(kind), re.search(r'"\$\w*[Rr]ef"', json.dumps(schema))
    validator = None if refers else kind(schema, registry=Registry())
    return Compiled(kind, dialect.create_resource(schema), validator)


@cache
def _with_timed_patterns(kind: Any) -> Any:
    """Returns a validator class whose patterns time out.

    jsonschema matches with `re`, which no timeout can stop.
    """

    def pattern(validator: Any, wanted: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not search(wanted, instance):
            yield ValidationError(f"{instance!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, rules: Any, instance: Any, schema: Any) -> Iterator[Any]:
        for wanted, rule in rules.items():
            for key in instance if isinstance(instance, dict) else ():
                if search(wanted, key):
                    yield from validator.descend(instance[key], rule, path=key, schema_path=wanted)

    def additional_properties(validator: Any, rule: Any, instance: Any, schema: Any) -> Any:
        patterns = schema.get("patternProperties", ()) if isinstance(instance, dict) else ()
        matched = {key: True for wanted in patterns for key in instance if search(wanted, key)}
        known = {"properties": matched | schema.get("properties", {})}
        return kind.VALIDATORS["additionalProperties"](validator, rule, instance, known)

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    return validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
