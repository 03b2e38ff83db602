"""One set of options describes both a join and the monitor of its output. These take them apart."""

from dataclasses import replace

from streameval.config import Config
from streameval.config.options import INPUT, JOIN, MAPPING, names_in
from streameval.config.settings import Texts
from streameval.events.fields import KEY, MappedFields, path_text


def has_join(config: Config) -> bool:
    """A monitor that is told to read the output topic only shares a file of options with a join."""
    return bool(config.label_topic) and config.output_topic not in config.topic


def join_group(config: Config) -> str:
    return str(config.join_group or config.group)


def own_output_topic(config: Config) -> str:
    return f"{join_group(config)}-joined"


def for_join(config: Config) -> Config:
    output_topic = config.output_topic or own_output_topic(config)
    return _with(config, config.given | {"group": [join_group(config)], "output_topic": [output_topic]})


def for_monitor(config: Config) -> Config:
    """Where there is a join, the options that read the input are the join's, and the monitor reads what that writes."""
    joined_id = {"id": [KEY.text]} if config.id and config.label_topic else {}  # The join's output is keyed by it.
    if not has_join(config):
        return _with(config, config.given | joined_id) if joined_id else config
    of_the_join = {*names_in(MAPPING, INPUT, JOIN), "start"}
    kept = {name: texts for name, texts in config.given.items() if name not in of_the_join}
    return _with(config, kept | joined_id | monitor_options(for_join(config)))


def monitor_options(join: Config) -> Texts:
    """Those that read this join's output. Groups have stored them, so their spelling must never change."""
    mapping = MappedFields.of(join.mapping)
    by = () if list(mapping.by) == ["model"] else mapping.by or [""]
    fields = {"by": list(map(_field, by)), "segment": list(map(_field, mapping.segments))}
    fields["score"] = [f"{name}={path_text(['score', name])}" for name in mapping.models]
    fields |= {name: join.given[name] for name in ("classes", "positive_when") if name in join.given}
    return {"topic": [str(join.output_topic)], **{name: texts for name, texts in fields.items() if texts}}


def _field(name: str) -> str:
    if not set(name) & set(".[]:"):
        return name
    return f"{name}=['{name}']" if '"' in name else f'{name}=["{name}"]'


def _with(config: Config, given: Texts) -> Config:
    return replace(Config.of(given, config.files), asked=config.asked & given.keys())
