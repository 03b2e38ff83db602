"""What a judge knows of a finding between looks. It is plain data, so that another judge can go on from it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streameval.core.findings.evidence import Check
from streameval.core.findings.finding import Finding
from streameval.core.findings.past import Measure
from streameval.core.windows.series import Series


class Lead(NamedTuple):
    """The symptom that names a fault, as it was when it became the lead."""

    series: Series  # With its class, even if the symptom is of all classes.
    check: Check
    length_ms: int  # Of its window.
    gap: float


@dataclass
class Fault:
    finding: Finding
    lead: Lead
    seen_ms: int  # When it was last not known to be mended.
    members: set[tuple[Series, Check]] = field(default_factory=set)  # By kin.
    outages: set[Measure] = field(default_factory=set)
