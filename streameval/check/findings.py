"""All that `check` learns from a sample."""

from dataclasses import dataclass

from streameval.check import guesses, survey
from streameval.check.sample import Sample
from streameval.check.trial import Trial
from streameval.config import Config
from streameval.errors import UsageError


@dataclass(frozen=True)
class Findings:
    sample: Sample
    survey: survey.Survey
    candidates: dict[str, dict[str, float]]
    guesses: list[guesses.Guess]
    as_given: Trial
    trial: Trial  # With the guesses.

    @classmethod
    def of(cls, config: Config, sample: Sample, now_ms: int) -> "Findings":
        trial = as_given = Trial(config, sample.records, now_ms)
        found = survey.of(config, sample.records)
        candidates = guesses.candidates(found)
        made = guesses.for_fields(config, found, candidates)
        try:
            trial = Trial(guesses.applied(config, made), sample.records, now_ms) if made else trial
        except UsageError:  # The guesses cannot go together.
            made = []
        if "unknown_label" in trial.rejects and (classes := guesses.for_classes(config, trial.scores_by_label())):
            made += classes
            trial = Trial(guesses.applied(config, made), sample.records, now_ms)
        return cls(sample, found, candidates, made, as_given, trial)

    @property
    def uses(self) -> dict[str, str]:
        """The option that maps each field."""
        mapping = self.trial.mapping
        parts = {
            "where": mapping.where, "segment": mapping.segments.values(), "by": mapping.by.values(),
            "weight": filter(None, [mapping.weight]), "time": [mapping.time], "label": [mapping.label],
            "score": [mapping.score],
        }  # fmt: skip
        return {field.text.removeprefix("[*]."): option for option, fields in parts.items() for field in fields}

    def unmapped(self, part: str) -> list[str]:
        """The fields that could play this part and play none, best first."""
        return [name for name in self.candidates[part] if name not in self.uses]
