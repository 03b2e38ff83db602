"""streameval evaluate"""

from streameval.config import Config
from streameval.events.files.reading import REASONS
from streameval.offline.files import count_files
from streameval.offline.history import History
from streameval.offline.results import deliver


def main(config: Config) -> None:
    with History(config) as history:
        count_files(history, config)
        deliver(history, config, REASONS)
