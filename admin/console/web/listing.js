// A page of records that can be filtered, sorted, exported and acted on.
import { call, mayAct } from './api.js';
import { saveCsv } from './csv.js';
import { perform } from './dialogs.js';
import { button, fill, html } from './dom.js';
import { filterForm, filterOf } from './filter.js';
import { capital, pluralize, number } from './format.js';
import { live, refreshPage } from './live.js';
import { changed, go, here } from './place.js';
import { Choice, table } from './table.js';

/** @typedef {import('./api.js').Row} Row */

const pageSize = 100, mostShown = 1000, mostExported = 50000;

/** @param {string} kind @param {Row} values */
export function exportButton(kind, values) {
  return button('Export CSV', () => perform(async () => {
    const rows = await call('GET', kind, { ...values, limit: mostExported });
    if (rows.length > 0) saveCsv(kind, rows);
    return { text: `Exported ${rows.length === mostExported ? 'the first ' : ''}${pluralize(rows.length, 'row')}.` };
  }));
}

/**
 * All that match must be asked for, or a command meant for a row that has just left would meet all the others.
 * @param {Choice} choice @param {string[]} verbs @param {string} all
 * @param {(verb: string, rows: Row[]) => void} command without rows, for all that match
 */
function toolbar(choice, verbs, all, command) {
  const everything = html('input', { type: 'checkbox', 'aria-label': all, change: () => choice.onChange() });
  const scope = html('span', { class: 'scope', 'aria-live': 'polite' });
  const buttons = verbs.map((verb) => button(capital(verb), () => command(verb, everything.checked ? [] : [...choice.rows.values()])));
  choice.onTick = () => { everything.checked = false; };
  choice.onChange = () => {
    fill(scope, !everything.checked && choice.rows.size > 0 && `${number(choice.rows.size)} selected`);
    for (const each of buttons) each.disabled = !everything.checked && choice.rows.size === 0;
  };
  choice.onChange();
  return [html('label', { class: 'inline' }, everything, all), ...buttons, scope];
}

/**
 * @param {object} list
 * @param {string} list.kind its route
 * @param {import('./table.js').Column[]} list.columns
 * @param {string} list.example of a filter
 * @param {string} list.sort unless the user has chosen another
 * @param {(filtered: boolean) => Node} list.empty
 * @param {Row} [list.values]
 * @param {string[]} [list.verbs]
 * @param {(verb: string, rows: Row[], filter: string) => void} [list.command]
 */
export function listing({ kind, columns, example, sort: usual, empty, values = {}, verbs = [], command }) {
  const { filter = '', sort = usual, limit: asked } = here().values;
  let limit = Math.min(Math.max(Number(asked) || pageSize, 1), mostShown);
  const keyOf = (/** @type {Row} */ row) => `${row.id} ${row.queue} ${row.recipients?.[0]?.address}`;
  const choice = command && mayAct() ? new Choice(keyOf) : undefined;
  const form = filterForm(kind, filter, example, (text) => go(changed({ filter: text, limit: null })));

  // The page is not made anew, so that it keeps its place and its ticks.
  function showMore() {
    limit = Math.min(limit * 3, mostShown);
    history.replaceState(null, '', changed({ limit }));
    refreshPage();
  }

  /**
   * All that match means the filter that the user sees, even if it has not been submitted.
   * @param {string} verb @param {Row[]} rows
   */
  async function act(verb, rows) {
    const typed = rows.length > 0 ? filter : await filterOf(kind, /** @type {HTMLInputElement} */ (form.querySelector('input')).value);
    if (typed !== filter) go(changed({ filter: typed, limit: null }));
    if (command) command(verb, rows, typed);
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {Row[]} */
    const rows = await call('GET', kind, { ...values, filter, sort, limit: limit + 1 }, signal);
    const { count } = rows.length > limit ? await call('GET', 'count', { of: kind, ...values, filter }, signal) : { count: rows.length };
    return { rows: rows.slice(0, limit), count };
  }

  /** @param {{rows: Row[], count: number}} found */
  function draw({ rows, count }) {
    if (choice) choice.keepTo(rows);
    if (rows.length === 0) return [empty(filter !== '')];
    const all = pluralize(count, kind.slice(0, -1)), more = count > rows.length;
    return [table(columns, rows, { sort, choice }), html('footer', {}, more ? `The first ${number(rows.length)} of ${all}. ` : `${all}. `,
      more && (limit < mostShown ? button('Show more', showMore) : 'A filter finds the rest.'))];
  }

  return [
    form,
    html('section', { class: 'card flush' },
      html('div', { class: 'toolbar' }, choice && toolbar(choice, verbs, 'All that match', act),
        html('span', { class: 'gap' }), exportButton(kind, { ...values, filter, sort })),
      live(load, draw)),
  ];
}
