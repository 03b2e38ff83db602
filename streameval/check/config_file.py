"""The TOML file for `run`. A client's setting is written only if it is known to be no secret."""

import re
from collections.abc import Iterator

from streameval.check.advice import kept_by
from streameval.check.guesses import LABEL, MODEL, SCORE, TIME
from streameval.check.inspection import Inspection
from streameval.config.options import OPTIONS, key_of
from streameval.config.sources import PREFIX
from streameval.events.schemas import without_login

_HARMLESS = re.compile(
    r"security\.protocol|sasl\.mechanisms?|client\.(id|rack)|timeout|max\.retries"
    r"|.*\.(location|ms|bytes|kbytes|algorithm|verification|method|family|source|cluster|pool\.id)"
)


def lines(found: Inspection) -> Iterator[str]:
    config = found.dry_run.config
    suggested = {"group": [f"streameval-{config.topic[0]}"[:200]]}
    suggested |= {name: [name] for name in (SCORE, LABEL) if name in found.trial.survey.fields}
    guessed = {guess.option for guess in found.trial.guesses}
    for name in OPTIONS:
        if (texts := config.as_given(name) or suggested.get(name)) is None or name == "sample":
            continue
        if name in ("kafka", "registry"):
            pairs = getattr(config, name)
            texts = [f"{key}={value}" for key, value in pairs if _HARMLESS.fullmatch(key)]
            for key in dict.fromkeys(key for key, _ in pairs if not _HARMLESS.fullmatch(key)):
                yield _left_out(name, key)
            if not texts:
                continue
        if name == "schema_registry" and texts != (texts := list(map(without_login, texts))):
            yield _left_out("registry", "basic.auth.user.info")
        yield _line(name, texts) + ("  # guessed" if name in guessed else "")
    for question in found.trial.questions:
        yield from (f"# {_line(name, texts)}" for name, texts in question.options.items())
    if models := found.unmapped(MODEL)[:4]:
        yield "# " + _line("by", [*kept_by(found), *models])
    if (times := found.unmapped(TIME)) and not any(found.dry_run.texts(found.dry_run.fields.time)):
        yield "# " + _line("time", times[:1])


def _left_out(client: str, key: str) -> str:
    variable = re.sub(r"[^A-Z0-9]", "_", f"{client}_{key}".upper())
    return f"# Left out, since it may be a secret: set {PREFIX}{variable}"


def _line(name: str, texts: list[str]) -> str:
    is_list = len(texts) > 1 if name == SCORE else OPTIONS[name].repeatable
    value = f"[{', '.join(map(_quoted, texts))}]" if is_list else _quoted(texts[-1])
    return f"{key_of(name)} = {value}"


def _quoted(text: str) -> str:
    return '"' + "".join(f"\\{c}" if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in text) + '"'
