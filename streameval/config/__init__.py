"""One typed configuration behind flags, environment and TOML. Light to import, so that `--help` is quick."""

from streameval.config.options import Config

__all__ = ["Config"]
