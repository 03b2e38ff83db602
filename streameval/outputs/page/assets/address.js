// The user's choices as the page's address, and back. Alerts link to it, so its keys must last; docs/page.md has them.

const UNITS_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const VIEW = ["model", "segment", "window", "period", "compare", "range"];

// Each of these gives NaN for text that it cannot read.
function durationIn(text) {
  const [, count, unit] = /^([1-9]\d{0,3})([smhdw])$/.exec(text) ?? [];
  return count * UNITS_MS[unit];
}
// Seconds since 1970, or ISO 8601, which is in UTC unless it names a zone.
function instantIn(text) {
  if (/^\d{1,11}(\.\d+)?$/.test(text)) return Math.round(text * 1000);
  return /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text.replace(/T[\d:.]+$/, "$&Z").replace(" ", "+")) : NaN;
}
const iso = (ms) => new Date(ms).toISOString().replace(/(:00)?\.000Z/, "Z");

// How far the time chart reaches: { back_ms } or { span }.
function rangeIn(text) {
  if (text === "all") return { back_ms: Infinity };
  const span = text.split("/").map(instantIn);
  return span.length === 2 && span[0] < span[1] ? { span } : durationIn(text) ? { back_ms: durationIn(text) } : null;
}

// With `by.` before it, a field cannot be taken for one of the page's own keys.
const keyOf = (field) => (["model", "target"].includes(field) ? field : `by.${field}`);
const encoded = (pairs) => `#${new URLSearchParams(pairs)}`.replace(/%3A|%2F|%2C|%40/g, decodeURIComponent);
const segmentPairs = ([field, value]) => Object.entries({ segment: field, value });

// Without a model's own field, an address would leave the choice of model open.
const modelPairs = (pairs) => (pairs.length ? pairs.map(([field, value]) => [keyOf(field), value]) : [["model", ""]]);

function addressOf({ model, segment, window, period, compare, range, threshold, ...goals }) {
  const [from, to] = (period ?? []).map((ms) => (ms == null ? null : iso(ms)));
  const rest = { window, from, to, compare, range, threshold: threshold == null ? null : turned(threshold), ...goals };
  return encoded([
    ...(model && given.fields.length ? modelPairs(JSON.parse(model)) : []),
    ...(segment ? segmentPairs(JSON.parse(segment)) : []),
    ...Object.entries(rest).flatMap(([key, value]) => (value == null ? [] : [[key.replace("_", "-"), value]])),
  ]);
}

// A report of one moment has no periods, so there it names the finding's window.
function addressOfFinding({ group, target, segment, window, since, until }) {
  const when = given.content?.bounds_ms.length === 0 ? { window } : { from: since, ...(until && { to: until }) };
  return encoded([
    ...modelPairs(Object.entries({ ...group, ...(target != null && { target }) })),
    ...Object.entries(segment ?? {}).flatMap(segmentPairs),
    ...Object.entries(when),
  ]);
}

// Every choice, which is null if it is left open; and the pairs that could not be read.
function choicesIn(address) {
  const pairs = new URLSearchParams(address.slice(1));
  const flaws = [];
  const read = (key, parse, isValid = Number.isFinite) => {
    if (!pairs.has(key)) return null;
    const value = parse(pairs.get(key));
    if (isValid(value)) return value;
    flaws.push(`${key}=${pairs.get(key)}`);
    return null;
  };
  const fields = given.fields.map(([field, label]) => [field, pairs.get(keyOf(field)) ?? pairs.get(keyOf(label))]);
  const namesModel = pairs.has("model") || fields.some(([, value]) => value != null);
  const from = read(pairs.has("from") ? "from" : "since", instantIn);
  const to = read("to", instantIn, (ms) => from != null && ms > from);
  const goalIn = ([name, { most }]) => [name, read(name.replace("_", "-"), numberIn, (v) => v >= 0 && v <= most)];
  const choices = {
    model: namesModel ? JSON.stringify(fields.filter(([, value]) => value)) : null,
    segment: pairs.get("segment") ? JSON.stringify([pairs.get("segment"), pairs.get("value") ?? ""]) : "",
    window: pairs.get("window") || null,
    period: from == null ? null : [from, to],
    compare: read("compare", String, (text) => from != null && (text === "previous" || durationIn(text))),
    range: read("range", String, rangeIn),
    threshold: read("threshold", (text) => turned(numberIn(text))),
    ...Object.fromEntries(Object.entries(GOALS).map(goalIn)),
  };
  return { choices, flaws };
}
