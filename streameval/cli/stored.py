"""A monitor's stored options as the defaults of a command that reads its group."""

import logging

from streameval import planning
from streameval.config import Config
from streameval.config.settings import Texts
from streameval.errors import UsageError

log = logging.getLogger(__name__)


def with_stored(asked: Config, stored: Texts) -> Config:
    """A monitor's stored settings as defaults. Its --reference may name a file that only its own host has."""
    config = asked.with_defaults(stored)
    if asked.reference is None:
        try:
            planning.load_reference(config.results)
        except UsageError:
            log.warning(
                "there is no drift in these results: the monitor's --reference %s cannot be read here; "
                "give --reference with a copy of it",
                config.reference,
            )
            return asked.with_defaults({name: texts for name, texts in stored.items() if name != "reference"})
    return config
