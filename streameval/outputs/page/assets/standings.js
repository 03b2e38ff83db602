// The tables of segments and models, ranked by evidence: a low AUC on a few events is no news.

const Z_95 = 1.96;
const SMALL_UNDER = 30; // Events of the rarer class.
const JUDGED_FROM = 5;
const GAP_THAT_MATTERS = 0.02;

const rarerClass = ({ positives, negatives, effective_positives, effective_negatives }) =>
  Math.min(effective_positives ?? positives, effective_negatives ?? negatives);
const isSmall = (summary) => summary.roc_auc != null && rarerClass(summary) < SMALL_UNDER;

// The AUC's interval, `z` standard errors each way. On few events DeLong's error is too small, and 0 if they happen to
// be ranked perfectly. But an AUC varies no more than a share of the rarer class does, so Wilson's interval is safe.
function intervalOf(summary, z = Z_95) {
  const auc = summary.roc_auc;
  if (auc == null) return [null, null];
  const ends = summary.interval.map((end) => auc + (((end ?? auc) - auc) * z) / Z_95);
  if (isSmall(summary)) {
    const pull = z ** 2 / rarerClass(summary);
    const half = Math.sqrt(pull * auc * (1 - auc) + pull ** 2 / 4);
    ends.push(...[-half, half].map((step) => (auc + pull / 2 + step) / (1 + pull)));
  }
  return [Math.max(Math.min(...ends), 0), Math.min(Math.max(...ends), 1)];
}

// How many standard errors are beyond chance, given that `count` segments have had that chance.
const beyondChance = (count) => Math.sqrt(2 * Math.log(20 * count));

function standsOut(summary, total, count) {
  if (summary.roc_auc == null || total?.roc_auc == null || rarerClass(summary) < JUDGED_FROM) return false;
  return intervalOf(summary, beyondChance(count))[1] < total.roc_auc - GAP_THAT_MATTERS;
}

// The colour of a difference from the champion: none, unless it is over `z` standard errors and the sample is not small.
function verdict(summary, z = Z_95) {
  const { roc_auc_difference: difference, roc_auc_difference_low: low, roc_auc_difference_high: high } = summary;
  if (low == null || isSmall(summary) || Math.abs(difference) <= ((high - low) / 2) * (z / Z_95)) return "";
  return difference < 0 ? "bad" : "good";
}

const totalOf = ({ model }, window) =>
  content.series.find((each) => each.model === model && !each.segment)?.summaries[window];

// Those that stand out, then the rest, then the small ones; each by the best that its AUC may be.
function worstFirst(series, window) {
  const present = series.filter((each) => each.summaries[window]);
  const total = present[0]?.segment ? totalOf(present[0], window) : null;
  const tier = (summary) => (standsOut(summary, total, present.length) ? 0 : isSmall(summary) ? 2 : 1);
  const rank = (summary) => (summary.roc_auc == null ? 6 : 2 * tier(summary) + intervalOf(summary)[1]);
  const ranks = new Map(present.map((each) => [each, rank(each.summaries[window])]));
  return present.sort((a, b) => ranks.get(a) - ranks.get(b));
}

const smallNote = (summary) =>
  `A small sample: its AUC rests on ${amount(Math.round(rarerClass(summary)))} of the rarer class, and may be far from the truth.`;

// `kind` is "model" or "segment".
function showStandings(kind, series, window, chosen) {
  const of = (each) => each.summaries[window];
  const segments = series.filter((each) => each.segment);
  const total = segments.length ? totalOf(segments[0], window) : null;
  const lowest = Math.min(0.5, ...series.map((each) => intervalOf(of(each))[0] ?? 1));
  const place = (auc) => `${(100 * (auc - lowest)) / (1 - lowest)}%`;
  const range = (summary, [low, high] = intervalOf(summary)) =>
    low != null &&
    element(
      "span",
      {
        class: "range",
        title: `${decimal(low)} to ${decimal(high)}`,
        style: `--from: ${place(low)}; --at: ${place(summary.roc_auc)}; --to: ${place(high)}`,
      },
      element("i"),
      element("b"),
    );

  // A field's name would crowd out the values, so it is written once if it can be, and otherwise small.
  const parts = (each) => (each.segment ? each.segment_name.split(/ = (.*)/s) : ["", each[`${kind}_name`]]);
  const fields = new Set(segments.map((each) => parts(each)[0]));
  const name = (each) => {
    const [field, value] = parts(each);
    const prefix = fields.size > 1 && field && element("small", { class: "field" }, `${field} `);
    const mark = isSmall(of(each)) && element("small", { class: "tag", title: smallNote(of(each)) }, "small");
    return element("button", { title: each[`${kind}_name`] }, prefix, element("bdi", {}, ...breakable(value)), mark);
  };
  const auc = (each) => {
    const behind = each.segment && standsOut(of(each), total, segments.length);
    const attributes = behind ? { class: "bad", title: "Lower than the total, beyond chance" } : {};
    return element("span", attributes, decimal(of(each).roc_auc));
  };
  const metric = (name, title, more) => ({
    title,
    help: helpOf(name),
    value: (each) => of(each)[name],
    write: (value) => written(name, value),
    ...more,
  });
  const coloured = (each) => {
    const kind = verdict(of(each), each.segment ? beyondChance(segments.length) : Z_95);
    return element("span", { class: kind }, signed(of(each).roc_auc_difference));
  };
  const extras = [metric("roc_auc_difference", "vs champion", { cell: coloured }), metric("score_psi", "PSI")];
  const saved = (title, value) => ({ title, value: (each) => value(of(each), each), only: "csv" });
  const columns = [
    ...(fields.size ? [saved("Field", (_, each) => parts(each)[0])] : []),
    {
      title: fields.size === 1 ? [...fields][0] : capitalised(kind),
      value: (each) => parts(each)[1],
      cell: name,
      kind: "text",
    },
    metric("roc_auc", "AUC", { cell: auc }),
    { title: "95% interval", value: () => null, cell: (each) => range(of(each)), only: "screen", kind: "roomy" },
    saved("95% low", (summary) => intervalOf(summary)[0]),
    saved("95% high", (summary) => intervalOf(summary)[1]),
    ...extras.filter(({ value }) => series.some((each) => value(each) != null)),
    { title: "Events", value: (each) => eventsOf(of(each)), write: amount },
    saved("Positives", (summary) => summary.positives),
    saved("Small", (summary) => +isSmall(summary)),
  ];
  const attributes = (each) => ({
    class: [each[kind] === chosen[kind] && "chosen", isSmall(of(each)) && "small"].filter(Boolean).join(" "),
    ...choosing({ [kind]: each[kind] }),
  });
  showTable(`${kind}s`, columns, series, { attributes, key: (each) => each[kind] });
}
