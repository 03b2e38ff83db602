"""All that `check` learns from a sample."""

from dataclasses import dataclass

from streameval.check import guesses, shapes, survey
from streameval.check.dry_run import DryRun
from streameval.check.sample import Sample
from streameval.check.trial import Trial
from streameval.config import Config


@dataclass(frozen=True)
class Inspection:
    sample: Sample
    as_given: DryRun
    trial: Trial

    @classmethod
    def of(cls, config: Config, sample: Sample, now_ms: int) -> Inspection:
        as_given = DryRun(config, sample.records, now_ms)
        found = survey.of(config.input.decoding, sample.records)
        return cls(sample, as_given, shapes.recognised(Trial(config, found, guesses.candidates(found), as_given)))

    @property
    def dry_run(self) -> DryRun:
        """With the guesses."""
        return self.trial.dry_run

    @property
    def uses(self) -> dict[str, str]:
        """The option that maps each field."""
        mapping = self.dry_run.fields
        by_option = {
            "where": mapping.where, "segment": mapping.segments.values(), "by": mapping.by.values(),
            "weight": filter(None, [mapping.weight]), "time": [mapping.time], "label": [mapping.label],
            "predicted": filter(None, [mapping.predicted]), "score": mapping.scores,
        }  # fmt: skip
        return {field.text.removeprefix("[*]."): option for option, fields in by_option.items() for field in fields}

    def unmapped(self, role: str) -> list[str]:
        """The fields that could play this role and play none, best first."""
        return [name for name in self.trial.candidates[role] if name not in self.uses]
