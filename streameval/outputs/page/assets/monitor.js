// Where the live page gets its content. file.js does the same for a report.

const PATIENCE_MS = 20_000;

// Null if there is no answer.
function ask(path, query = {}, signal = new AbortController().signal) {
  const pairs = Object.entries(query).filter(([, value]) => value != null);
  return fetch(`${path}?${new URLSearchParams(pairs)}`, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  })
    .then((response) => response.json())
    .catch(() => null);
}

const fromMonitor = {
  content(choices, signal) {
    const { model, segment, window, period, threshold } = choices;
    const when = period ? { period: periodName(choices), compare: comparedBy(choices) } : { window };
    return ask("api/page", { model, segment, ...when, threshold }, signal);
  },

  track({ model, segment }, _window, { span, back_ms }) {
    return ask("api/timeline", { model, segment, range: span?.join("..") ?? Math.min(back_ms, 1e13) });
  },
};
