"""Downloads kept between runs. A cached directory is either complete or built again."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streameval"


def cached(name, recipe, build):
    """The directory that `build(directory)` fills, once per `recipe` text however many processes ask."""
    directory = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".complete").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            build(directory)
            (directory / ".complete").touch()
    return directory


def run(*command, cwd=None):
    """Run a set-up command quietly; if it fails, the error holds what it printed."""
    command = [str(word) for word in command]
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout[-4000:]}")


def maven_classpath(pom):
    """A Java class path with the dependencies of `pom`."""
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
    jars = cached(
        pom.parent.name,
        pom.read_text(),
        lambda directory: run("mvn", "-B", "-q", "-f", pom, goal, f"-DoutputDirectory={directory}"),
    )
    return os.pathsep.join(sorted(map(str, jars.glob("*.jar"))))
