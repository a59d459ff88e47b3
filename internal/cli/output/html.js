"use strict";
// Filters the findings. It reads the page, and writes only text and the attribute "hidden".
(() => {
  const filter = document.getElementById("filter");
  if (!filter) return;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

  function apply() {
    const severities = all("input:checked", filter).map((box) => box.value);
    const namespace = document.getElementById("namespace").value;
    let total = 0, shown = 0, hiddenBlockers = 0;
    for (const alike of all(".alike")) {
      const { severity } = alike.dataset;
      for (const finding of all("li", alike)) {
        const matches = severities.includes(severity) && (!namespace || finding.dataset.namespace === namespace);
        finding.toggleAttribute("hidden", !matches);
        total++;
        if (matches) shown++;
        else if (severity === "blocker") hiddenBlockers++;
      }
    }
    for (const holder of all("#findings :is(ul, .alike, .card)")) {
      holder.toggleAttribute("hidden", !holder.querySelector("li:not([hidden])"));
    }
    const caveat = hiddenBlockers ? ` The filter hides ${count(hiddenBlockers, "blocker")}.` : "";
    document.getElementById("showing").textContent = `Showing ${shown} of ${count(total, "finding")}.${caveat}`;
  }

  filter.addEventListener("change", apply);
  filter.addEventListener("submit", (event) => event.preventDefault());
  // A link to some findings must not lead to what the filter hides.
  document.addEventListener("click", (event) => {
    if (!event.target.closest('a[href^="#findings"]')) return;
    filter.reset();
    apply();
  });
  apply();
  filter.hidden = false;
})();
