// The events that a model got most wrong, and where to find each record.

function showMistakes(mistakes = []) {
  byId("mistakes-card").hidden = !mistakes.length;
  const columns = content.mistake_columns.map((name, at) => ({
    title: name === "time" ? "Time (UTC)" : capitalised(name),
    value: (line) => (name === "time" && line[at] != null ? new Date(line[at]).toISOString() : line[at]),
    ...(name === "time" && { write: defined((text) => text.slice(0, -1).replace("T", " ")) }),
    ...(["score", "line", "partition", "offset"].includes(name) && { write: asText }),
  }));
  const filled = columns.filter(({ value }) => mistakes.some((line) => value(line) != null));
  showTable("mistakes", filled, mistakes, { key: (line) => JSON.stringify(line) });
}
