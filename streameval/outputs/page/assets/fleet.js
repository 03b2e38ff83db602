// The front page of a fleet: the findings of all its monitors, and the way to each one's own page.

const content = null; // There are no charts to draw again for paper.

async function refresh() {
  const [monitors, found] = await Promise.all([ask("api/monitors"), ask("api/findings")]);
  const answered = Array.isArray(monitors) && found?.findings;
  document.querySelector("main").classList.toggle("stale", !answered);
  if (!answered) {
    fill(byId("calm"));
    return fill(byId("notice"), "Cannot reach the fleet; trying again.");
  }
  if (follow(monitors)) return;
  const { findings, unavailable } = found;
  const unknown = `There are no findings here, but this replica has no results of ${unavailable.join(", ")}.`;
  const unready = monitors.filter(({ ready }) => !ready).map(({ name }) => name);
  const behind = `There are no findings, but the results of ${unready.join(", ")} may be behind.`;
  showFindings(findings, unavailable.length ? [unknown] : unready.length ? [behind] : nothingWrong());
  showMonitors(monitors, found);
  document.querySelector("main").hidden = false;
}

// An alert's link names a monitor. True if the page is on its way there.
function follow(monitors) {
  const pairs = new URLSearchParams(location.hash.slice(1));
  const wanted = pairs.get("monitor");
  const monitor = monitors.find(({ name }) => name === wanted);
  const reason = !monitor ? "is not in this fleet" : monitor.role === "failed" ? "is not running" : "";
  fill(byId("notice"), wanted && reason && `The address names the monitor "${wanted}", which ${reason}.`);
  pairs.delete("monitor");
  if (!reason) location.replace(monitor.path + encoded(pairs));
  return !reason;
}

function showMonitors(monitors, { findings, unavailable }) {
  const count = ({ name }) => (unavailable.includes(name) ? null : findings.filter((f) => f.monitor === name).length);
  const link = ({ name, path }) => element("a", { href: path }, name);
  const state = ({ ready, status }) => element("span", { class: ready ? "" : "bad" }, status);
  const columns = [
    { title: "Monitor", value: ({ name }) => name, cell: link, kind: "text" },
    { title: "Findings", value: count, write: amount },
    { title: "Status", value: ({ status }) => status, cell: state, kind: "text" },
    { title: "This replica", value: ({ role }) => role, kind: "text roomy" },
    { title: "Topics", value: ({ topics }) => topics.join(", "), kind: "text roomy" },
  ];
  showTable("monitors", columns, monitors, { key: ({ name }) => name });
}

addEventListener("hashchange", refresh);
setInterval(() => document.hidden || refresh(), given.refresh_ms);
refresh();
