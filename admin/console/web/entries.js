// What the lists of devices, logins and aliases share.
import { call } from './api.js';
import { button, emptyState, html, searchForm } from './dom.js';
import { foreign, moment, number } from './format.js';
import { askFor, outcomeOf } from './forms.js';
import { exportButton } from './listing.js';
import { live } from './live.js';
import { changed, go, here } from './place.js';
import { table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

const pageSize = 100, mostShown = 1000;

/** @param {string} label @param {string} key in the address @param {[string, string][]} options value and title */
export function segments(label, key, options) {
  const chosen = here().values[key] || options[0][0];
  return html('nav', { class: 'segments', 'aria-label': label }, options.map(([value, title]) => html('a', {
    href: changed({ [key]: value, limit: null, sort: null }), 'aria-current': value === chosen && 'true', 'data-key': title,
  }, title)));
}

/** @param {string} route @param {Row} row @param {string} effect */
function remove(route, { name, version }, effect) {
  askFor({
    title: `Remove ${name}?`, verb: 'Remove', grave: true, fields: [html('p', {}, effect)],
    act: async () => outcomeOf(await call('DELETE', route, { name, version })),
  });
}

/**
 * @param {object} list
 * @param {string} list.route
 * @param {import('./table.js').Column[]} list.columns after the name
 * @param {string} list.hint for the search
 * @param {string} list.empty
 * @param {string} list.removal its effect
 * @param {((row: Row) => void) | false} list.edit
 * @param {Row} [list.values]
 */
export function entryList({ route, columns, hint, empty, removal, edit, values = {} }) {
  const { text = '', sort = 'name', limit: asked } = here().values;
  const limit = Math.min(Number(asked) || pageSize, mostShown), search = { ...values, text };
  /** @param {string} label @param {Row} row @param {() => void} click */
  const action = (label, row, click) => button(label, click, { 'aria-label': `${label} ${row.name}`, 'data-key': `${label} ${row.name}` });
  /** @type {import('./table.js').Column[]} */
  const all = [
    { title: 'Name', sort: 'name', look: 'cut', cell: (row) => foreign(row.name) },
    ...columns,
    { title: 'Changed', sort: 'changed', look: 'wrap', cell: (row) => {
      if (row.problem) return html('p', { class: 'bad' }, `Not in force: ${row.problem}.`);
      return row.source === 'file' ? html('i', {}, 'in the file') : html('span', { title: row.changed_by }, moment(row.changed));
    } },
    { title: 'Actions', cell: (row) => edit && row.source === 'managed' && html('div', { class: 'actions' },
      action('Edit', row, () => edit(row)), action('Remove', row, () => remove(route, row, removal))) },
  ];

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {Row[]} */
    const rows = await call('GET', route, { ...search, sort, limit: limit + 1 }, signal);
    const { count } = rows.length > limit ? await call('GET', 'count', { of: route, ...search }, signal) : { count: rows.length };
    return { rows: rows.slice(0, limit), count };
  }

  /** @param {{rows: Row[], count: number}} found */
  function draw({ rows, count }) {
    if (count === 0) return [emptyState(text ? 'None matches' : empty)];
    const more = limit < mostShown ? button('Show more', () => go(changed({ limit: limit * 3 }))) : 'A search finds the rest.';
    return [table(edit ? all : all.slice(0, -1), rows, { sort }),
      html('footer', {},
        count > rows.length ? [`The first ${number(rows.length)} of ${number(count)}. `, more] : `${number(count)} in all.`)];
  }

  return html('section', { class: 'card flush' },
    html('div', { class: 'toolbar' },
      searchForm({ label: 'Search', hint, value: text, action: 'Search', submit: (next) => go(changed({ text: next, limit: null })) }),
      exportButton(route, { ...search, sort })),
    live(load, draw, 10));
}
