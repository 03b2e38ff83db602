// What the page says about its own figures: how to read them, and why they may be wrong.

const PSI_SHIFT = 0.1;
const PSI_LARGE = 0.25;

// Over ten buckets, chance gives a PSI of chi-square with 9 degrees of freedom times k, and passes 21.7 k one time in 100.
function psiInWords({ values: { score_psi: psi, drift_events }, drift }) {
  if (psi == null) return "";
  if (psi < PSI_SHIFT) return "little or no shift";
  if (psi < 21.7 * (1 / drift_events + 1 / drift.reference_events)) return "may be chance";
  return psi < PSI_LARGE ? "a shift" : "a large shift";
}

function explainDrift({ drift }) {
  fill(
    byId("drift-note"),
    `The reference is ${given.reference}, with ${amount(drift.reference_events)} events. `,
    `By custom, a PSI over ${PSI_SHIFT} is a shift and over ${PSI_LARGE} a large one.`,
  );
}

function showScope(health) {
  const rejected = health ? health.rejected : given.rejected;
  const causes = Object.entries(rejected ?? {})
    .filter(([, count]) => count > 0)
    .map(([reason, count]) => `${amount(count)} as ${reason}: ${given.reasons[reason] ?? "see the log"}`);
  const facts = { ...given.facts, ...(rejected && { Rejected: causes.join("\n") || "none" }) };
  const fact = ([name, text]) => {
    const kind = name === "Rejected" && causes.length ? "long" : "";
    return element("div", { class: kind }, element("dt", {}, name), element("dd", {}, text));
  };
  fill(byId("scope"), ...Object.entries(facts).map(fact));
}

function showRemarks({ doubts = [] }, summary) {
  const remarks = [...doubts, isSmall(summary) && smallNote(summary)].filter(Boolean);
  fill(byId("remarks"), ...remarks.map((text) => element("p", {}, text)));
}
