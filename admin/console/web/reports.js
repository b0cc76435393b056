// Totals for a period: a chart of its days, and a table by device, login, sender, domain or connector.
import { call, session } from './api.js';
import { barChart } from './chart.js';
import { saveCsv } from './csv.js';
import { button, emptyState, html } from './dom.js';
import { segments } from './entries.js';
import { duration, foreign, number, size } from './format.js';
import { field } from './forms.js';
import { live } from './live.js';
import { changed, go, here, linkTo } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

const mostShown = 200, oneDay = 86400000;
/** @type {[string, string][]} */
const kinds = [['client', 'Device'], ['login', 'Login'], ['sender', 'Sender'], ['domain', 'Domain'], ['connector', 'Connector']];

/** @param {number} time */
const dateOf = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {number} later months after this one @param {number} day where zero is the last of the month before */
function dayOfMonth(later, day) {
  const today = new Date(session.today);
  return dateOf(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + later, day));
}

/** @param {string} since @param {string} until */
function periodForm(since, until) {
  const bounds = { type: 'date', required: true, min: dayOfMonth(-13, 1) };
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const values = new FormData(/** @type {HTMLFormElement} */ (event.target));
    go(changed({ since: String(values.get('since')), until: String(values.get('until')) }));
  };
  /** @param {string} label @param {string | null} first @param {string | null} last */
  const preset = (label, first, last) =>
    html('a', { class: 'button', href: changed({ since: first, until: last }), 'data-key': label }, label);
  return html('form', { class: 'toolbar period', submit }, field('From', 'since', { ...bounds, value: since }),
    field('To', 'until', { ...bounds, value: until }), html('button', { 'data-key': 'Show' }, 'Show'), html('span', { class: 'gap' }),
    preset('This month', null, null), preset('Last month', dayOfMonth(-1, 1), dayOfMonth(0, 0)),
    preset('12 months', dayOfMonth(-11, 1), null));
}

/** @param {Row[]} rows @param {string} since @param {string} until */
function charts(rows, since, until) {
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const days = [], last = Math.min(Date.parse(until), Date.parse(session.today));
  for (let time = Math.max(Date.parse(since), Date.parse(dayOfMonth(-13, 1))); time <= last; time += oneDay) {
    days.push(byDay.get(dateOf(time)) || { day: dateOf(time) });
  }
  return days.length > 0 && html('div', { class: 'charts' },
    barChart('Messages a day', days, [{ field: 'message_count', label: 'Accepted', tone: 'accent' }]),
    barChart('Trouble a day', days, [{ field: 'refusal_count', label: 'Refusals', tone: 'warn' },
      { field: 'failure_count', label: 'Failed recipients', tone: 'bad' }]));
}

/** @param {string} by @param {string} title @param {Row[]} rows @param {string} sort */
function totals(by, title, rows, sort) {
  const key = sort.replace('-', ''), sign = sort.startsWith('-') ? -1 : 1;
  const sorted = [...rows].sort((a, b) => sign * (key === by ? a[by].localeCompare(b[by]) : (a[key] || 0) - (b[key] || 0)));
  const most = rows.reduce((largest, row) => Math.max(largest, row.message_count), 1);
  /** @param {string} name @param {string} of @returns {import('./table.js').Column} */
  const column = (name, of, show = number) => ({ title: name, sort: of, look: 'number', cell: (row) => row[of] !== null && show(row[of]) });
  return html('section', { class: 'card flush' },
    html('div', { class: 'toolbar' }, segments('Totals by', 'by', kinds), html('span', { class: 'gap' }),
      button('Export CSV', () => saveCsv(`report-by-${by}`, sorted), { disabled: rows.length === 0 })),
    rows.length === 0 ? emptyState('There was no such mail in that period') : table([
      { title, sort: by, look: 'cut wide', cell: (row) => foreign(row[by]) },
      { title: 'Share', cell: (row) => html('meter', { value: row.message_count, max: most, 'aria-label': 'Beside the busiest' }) },
      column('Messages', 'message_count'), column('Recipients', 'recipient_count'), column('Size', 'size', size),
      column('Refusals', 'refusal_count'), column('Failures', 'failure_count'), column('No TLS', 'without_tls_count'),
      column('Mean delay', 'mean_delay', duration)], sorted.slice(0, mostShown), { sort }),
    rows.length > mostShown && html('footer', {}, `The first ${mostShown} of ${number(rows.length)}. The CSV file has them all.`));
}

export function reportsPage() {
  const { since = dayOfMonth(0, 1), until, by: asked, sort = '-message_count' } = here().values;
  const [by, title] = kinds.find(([each]) => each === asked) || kinds[0];
  /** @param {AbortSignal} signal */
  const load = (signal) => Promise.all(['day', by].map((each) => call('GET', 'report', { by: each, since, until }, signal)));
  /** @param {string} only @param {string} label */
  const devices = (only, label) => html('a', { class: 'button', href: linkTo('devices', { only }) }, label);
  return {
    title: 'Reports',
    tools: [html('div', { class: 'buttons' }, devices('unseen', 'Never sent'), devices('silent', 'Gone silent'),
      devices('without_tls', 'Without TLS'))],
    content: [html('section', { class: 'card flush' }, periodForm(since, until || session.today)),
      live(load, ([days, rows]) => [charts(days, since, until || session.today), totals(by, title, rows, sort)], 0)],
  };
}
