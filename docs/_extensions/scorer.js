// Sphinx's weights for search results. Its ties would go by the alphabet, so `score` breaks them.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,

  // A heading that holds the query comes first, and guides come before the pages that mention everything.
  score: ([page, title, anchor, description, score]) => {
    const plain = (text) => text.toLowerCase().replace(/[\s-]+/g, " ").trim();
    const query = plain(new URLSearchParams(location.search).get("q"));
    if (/^(benchmarks|changelog|architecture|extending|contributing|reference\/\w+\/index)$/.test(page)) return score - 12;
    if (page.startsWith("reference/")) return score - 2;
    if (plain(page) === query) return score + 15;
    return score + (plain(title).includes(query) ? 10 : 0) - (page.startsWith("studies/") ? 1 : 0);
  },
};
