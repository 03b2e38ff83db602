"""streameval export"""

from pathlib import Path

from streameval.config import Config
from streameval.outputs.prometheus import export


def main(config: Config) -> None:
    (directory,) = config.files
    export.write(Path(directory), config.page_url, overwrite=config.overwrite)
