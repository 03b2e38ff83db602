// What needs attention, most important first. Each finding links to its series and its period.

const moment = (text) => instant(Date.parse(text));

// `calm` is said if there are none.
function showFindings(findings, calm, more = 0) {
  byId("findings-card").dataset.severity = findings[0]?.severity ?? "none";
  byId("findings-part").hidden = !findings.length;
  fill(byId("calm"), ...(findings.length ? [] : calm));
  fill(byId("more-findings"), more > 0 && `${amount(more)} less important findings are left out.`);

  const when = ({ since, until }) =>
    until ? `${moment(since)} to ${moment(until)} UTC` : `since ${moment(since)} UTC`;
  const path = ({ monitor }) => (monitor ? `monitors/${monitor}/` : "");
  const link = (finding) =>
    element(
      "span",
      {},
      finding.monitor && element("b", {}, `${finding.monitor}: `),
      element("a", { href: path(finding) + addressOfFinding(finding) }, finding.summary),
      " ",
      element("small", {}, when(finding)),
    );
  const badge = ({ severity }) => element("span", { class: `severity ${severity}` }, severity);
  const plain = (name, more) => ({ title: capitalised(name), value: (finding) => finding[name], ...more });
  const columns = [
    plain("severity", { cell: badge, kind: "narrow" }),
    ...(findings[0]?.monitor ? [plain("monitor", { only: "csv" })] : []),
    { title: "Finding", value: ({ summary }) => summary, cell: link, kind: "text" },
    ...["kind", "window", "value", "baseline", "since", "until"].map((name) => plain(name, { only: "csv" })),
  ];
  const key = (finding) => `${finding.kind} ${path(finding)}${addressOfFinding(finding)}`;
  showTable("findings", columns, findings, { key });
}

const nothingWrong = () => [
  element("b", { class: "good" }, "Nothing is wrong."),
  ` No ${given.content?.bounds_ms.length ? "one step" : "recent window"} shows a series to be worse than its usual level,`,
  " its floor or its champion. A fault in a small series may show only over longer times.",
];
