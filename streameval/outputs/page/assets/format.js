// How figures are written. Undefined is null, and is shown as a dash.

const given = JSON.parse(document.getElementById("given").textContent);

const defined = (write) => (value) => (value == null ? "–" : write(value));
const tiny = (value, limit) => value !== 0 && Math.abs(value) < limit;

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const amount = defined((v) => (tiny(v, 1) ? String(+v.toPrecision(3)) : grouped.format(v)));
// Rounding must not make a figure look like exactly 0 or 1.
const moreDigits = (v) => (tiny(1 - v, 0.0005) ? 2 : 0);
const decimal = defined((v) => (tiny(v, 0.0005) ? v.toExponential(1) : v.toFixed(3 + moreDigits(v))).replace("-", "−"));
const signed = defined((v) => (v < 0 ? "−" : "+") + Math.abs(v).toFixed(tiny(v, 0.001) ? 4 : 3));
// Three significant digits, of the share or of what it leaves, so that 1.04% does not pass for a goal of 1%.
const percentDecimals = (v) => (tiny(1 - v, 0.0005) ? 3 : tiny(1 - v, 0.01) ? 2 : 1);
const percent = defined((v) => `${tiny(v, 0.1) ? (100 * v).toPrecision(3) : (100 * v).toFixed(percentDecimals(v))}%`);
const asText = defined(String);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const roundPercent = (v) => `${+(100 * v).toPrecision(6)}%`;
const times = defined((v) => `${v.toFixed(2)}×`);
// Where low scores are positive, the page is given them negated. This turns one kind into the other.
const lowIsPositive = given.goals.positive_when_low;
const turned = (value) => (lowIsPositive ? 0 - value : value);
// A threshold keeps every digit. The grid's edge after 1 is the very next number, which is better put in words.
const justOverOne = lowIsPositive ? "below -1" : "above 1";
const score = defined((v) => (v === 1 + Number.EPSILON ? justOverOne : String(turned(v))));
const instant = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

// What a person may type for a number: 0.7, 0,7, 70%, −3 or 1,000. NaN for anything else.
function numberIn(text) {
  const plain = text.replace(/\s/g, "").replace("−", "-");
  const pointed = /^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(plain) ? plain.replaceAll(",", "") : plain.replace(",", ".");
  // Through the exponent, since 0.7 / 100 is not 0.007.
  const value = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+|%)?$/i.test(pointed) ? Number(pointed.replace("%", "e-2")) : NaN;
  return Number.isFinite(value) ? value : NaN;
}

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
