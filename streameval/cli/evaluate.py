"""streameval evaluate"""

from streameval.config import Config, unused
from streameval.offline.files import evaluate


def main(config: Config) -> None:
    unused.warn_for_period(config)
    evaluate(config.file_input, config.period, config.outputs)
