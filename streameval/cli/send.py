"""streameval send"""

from streameval.config import Config
from streameval.offline.send import send


def main(config: Config) -> None:
    send(config.send)
