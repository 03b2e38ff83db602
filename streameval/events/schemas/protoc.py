"""Protobuf schemas, compiled to the descriptors of their files and linked."""

import base64
import importlib
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from streameval.events.schemas.transcoding import BadSchema

_GIVEN_PACKAGES = ("google.type", "confluent_kafka.schema_registry.confluent")
_ROOT = "streameval-root.proto"  # A registry has no file name for the schema itself.


@cache
def _given_files() -> dict[str, Any]:
    """Those that a schema may import without a reference, since registries take them as given."""
    importlib.import_module("confluent_kafka.schema_registry.protobuf")  # It loads those of google/protobuf.
    modules = (
        importlib.import_module(module.name)
        for package in _GIVEN_PACKAGES
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        if module.name.endswith("_pb2")
    )
    return {module.DESCRIPTOR.name: _unlinked(module.DESCRIPTOR) for module in modules}


def _unlinked(file: Any) -> Any:
    return FileDescriptorProto.FromString(file.serialized_pb)


def compile_file(file: Path, roots: Iterable[Path], compiled: Iterable[Any] = ()) -> bytes:
    """A descriptor set. Imports are sought under `roots`, and then among the files that are `compiled` already."""
    with tempfile.TemporaryDirectory() as directory:
        known, output = Path(directory, "known"), Path(directory, "output")
        files = _given_files() | {each.name: each for each in compiled}
        known.write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        options = [*(f"-I{root}" for root in roots), f"--descriptor_set_in={known}", "--include_imports", f"-o{output}"]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options, str(file)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise BadSchema("; ".join(done.stderr.splitlines()[:3]))
        return output.read_bytes()


def registered(source: str, references: Mapping[str, str]) -> Any:
    """The linked file of a registry's schema.

    Registries serve `.proto` text. One that keeps what it was sent may instead give a descriptor in base64.
    """
    texts, files = {}, []
    for name, content in {**references, _ROOT: source}.items():
        try:
            files.append(FileDescriptorProto.FromString(base64.b64decode(content, validate=True)))
            files[-1].name = name
        except ValueError, DecodeError:
            texts[name] = content
    files += _compile_texts(texts, files)
    return next(file for file in link(files) if file.name == _ROOT)


def _compile_texts(texts: Mapping[str, str], compiled: Sequence[Any]) -> list[Any]:
    found: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, text in texts.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise BadSchema(f"the name of its reference {name!r} is not a relative path")
            try:
                (path := Path(directory, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
            except OSError, ValueError:
                raise BadSchema(f"its file {name!r} cannot be saved for the compiler") from None
        for name in reversed(list(texts)):  # The last imports the others, so one run is usually enough.
            if name not in found:
                output = compile_file(Path(directory, name), [Path(directory)], compiled)
                found |= {file.name: file for file in FileDescriptorSet.FromString(output).file}
    return list(found.values())


def link(files: Iterable[Any]) -> list[Any]:
    """The FileDescriptor of each FileDescriptorProto."""
    own = {file.name: file for file in files}
    known, pool, added = _given_files() | own, descriptor_pool.DescriptorPool(), set()

    def add(name: str) -> Any:
        if name not in added:
            added.add(name)
            file = known.get(name) or _unlinked(descriptor_pool.Default().FindFileByName(name))
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)
        return pool.FindFileByName(name)

    try:
        return list(map(add, own))
    except (KeyError, TypeError) as error:
        raise BadSchema(f"it is incomplete or invalid ({str(error)[:200]})") from None
