// The body of the filter form's input handler.
const {outcome, stop, agent, text, count} = this.elements;
const fold = words => words.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim();
const all = [...this.parentNode.querySelectorAll('.ev-question')];
const said = ':is(.rg-is-action, .rg-is-observation) .rg-text, .rg-markdown';
for (const row of all)
  row.words ??= fold([row.dataset.text, ...[...row.querySelectorAll(said)].map(e => e.textContent)].join(' '));
// The text as typed. Only if no row has that, its words in any order.
const phrase = fold(text.value);
const wanted = all.some(row => row.words.includes(phrase)) ? [phrase] : phrase.split(' ');
for (const row of all)
  row.hidden = !(
    (!outcome.value || row.dataset.outcomes.split(' ').includes(outcome.value))
    && (!stop.value || row.dataset.stop === stop.value)
    && (!agent?.value || row.dataset.agent === agent.value)
    && wanted.every(part => row.words.includes(part)));
count.value = `${all.filter(row => !row.hidden).length} of ${all.length}`;
const address = new window.URL(location);  // in a handler, URL alone is document.URL
address.search = new URLSearchParams([...new FormData(this)].filter(([, value]) => value));
try { history.replaceState(null, '', address); } catch { /* in a notebook's frame there is none */ }
