"""streameval evaluate"""

from streameval.config import Config
from streameval.events.files.reading import REASONS
from streameval.offline.files import count_files
from streameval.offline.panes import PastPanes
from streameval.offline.results import deliver


def main(config: Config) -> None:
    with PastPanes(config) as history:
        count_files(history, config)
        deliver(history, config, REASONS)
