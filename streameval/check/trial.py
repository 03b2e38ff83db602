"""The guesses so far, each tried on the sample, and the questions that the sample cannot answer."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from streameval.check.dry_run import DryRun
from streameval.check.guesses import Guess
from streameval.check.survey import Survey
from streameval.config import Config
from streameval.config.settings import Texts
from streameval.errors import UsageError


class Question(NamedTuple):
    text: str
    options: Texts  # What to set if the answer is yes.


@dataclass(frozen=True)
class Trial:
    given: Config
    survey: Survey
    candidates: dict[str, dict[str, float]]
    dry_run: DryRun  # With the guesses.
    guesses: tuple[Guess, ...] = ()
    questions: tuple[Question, ...] = ()

    def trying(self, *guesses: Guess) -> Trial | None:
        """They replace earlier ones. None if they cannot go together, or one contradicts what the user gave."""
        if any(self.given.as_given(guess.option) not in (None, guess.texts) for guess in guesses):
            return None
        by_option = {guess.option: guess for guess in (*self.guesses, *guesses) if self.is_open(guess.option)}
        try:
            config = self.given.with_defaults({option: guess.texts for option, guess in by_option.items()})
            dry_run = DryRun(config, self.dry_run.records, self.dry_run.now_ms)
        except UsageError:
            return None
        return replace(self, dry_run=dry_run, guesses=tuple(by_option.values()))

    def asking(self, text: str, **options: list[str]) -> Trial:
        return replace(self, questions=(*self.questions, Question(text, options)))

    def is_open(self, *options: str) -> bool:
        """Whether the user has given none of these."""
        return all(self.given.as_given(option) is None for option in options)

    def has_guessed(self, option: str) -> bool:
        return any(guess.option == option for guess in self.guesses)

    def without_candidates(self, unwanted: set[str]) -> Trial:
        kept = {role: {n: m for n, m in found.items() if n not in unwanted} for role, found in self.candidates.items()}
        return replace(self, candidates=kept)
