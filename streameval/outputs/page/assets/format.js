// How figures are written. Undefined is null, and is shown as a dash.

const given = JSON.parse(document.getElementById("given").textContent);

const defined = (write) => (value) => (value == null ? "–" : write(value));
const tiny = (value, limit) => value !== 0 && Math.abs(value) < limit;

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const amount = defined((v) => (tiny(v, 1) ? String(+v.toPrecision(3)) : grouped.format(v)));
// Rounding must not make a figure look like exactly 0 or 1.
const moreDigits = (v) => (tiny(1 - v, 0.0005) ? 2 : 0);
const decimal = defined((v) => (tiny(v, 0.0005) ? v.toExponential(1) : v.toFixed(3 + moreDigits(v))).replace("-", "−"));
const signed = defined((v) => (v < 0 ? "−" : "+") + Math.abs(v).toFixed(3));
const percent = defined((v) => `${tiny(v, 0.001) ? (100 * v).toPrecision(2) : (100 * v).toFixed(1 + moreDigits(v))}%`);
const roundPercent = (v) => `${+(100 * v).toPrecision(6)}%`;
const times = defined((v) => `${v.toFixed(2)}×`);
// Where low scores are positive, the page is given them negated. This turns one kind into the other.
const lowIsPositive = given.goals.positive_when_low;
const turned = (value) => (lowIsPositive ? 0 - value : value);
const score = defined((v) => String(turned(v))); // A threshold keeps every digit.
const instant = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

// The first pattern that matches a metric's name says how it is written.
const FORMATS = [
  [/threshold/, score],
  [/positives|negatives|events|cost/, amount],
  [/difference/, signed],
  [/lift/, times],
  [/psi/, defined((v) => v.toFixed(3))],
  [/average_precision/, decimal],
  [/precision|recall|specificity|accuracy|_rate|share|coverage/, percent],
  [/./, decimal],
];
const written = (name, value) => FORMATS.find(([pattern]) => pattern.test(name))[1](value);

const titleOf = (name) => given.metrics[name].title;
const helpOf = (name) => `${given.metrics[name].help}\n${given.metrics[name].formula}`;

// A difference from the champion is coloured only if its interval leaves out zero.
const verdict = (values) =>
  values.roc_auc_difference_high < 0 ? "bad" : values.roc_auc_difference_low > 0 ? "good" : "";
