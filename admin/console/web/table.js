// Rows that can be sorted and chosen. On a narrow screen each becomes a card.
import { html } from './dom.js';
import { changed } from './place.js';

/** @typedef {import('./api.js').Row} Row */
/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import('./dom.js').Child | import('./dom.js').Child[]} cell
 * @property {string} [sort] its field
 * @property {string} [look] number, cut, wide or wrap
 */

export class Choice {
  /** @param {(row: Row) => string} keyOf */
  constructor(keyOf) {
    this.keyOf = keyOf;
    /** @type {Map<string, Row>} */
    this.rows = new Map();
    this.onTick = () => {};
    this.onChange = () => {};
  }

  /** @param {Row[]} rows @param {boolean} chosen */
  set(rows, chosen) {
    for (const row of rows) {
      if (chosen) this.rows.set(this.keyOf(row), row);
      else this.rows.delete(this.keyOf(row));
    }
    this.onChange();
  }

  /**
   * What is no longer shown must not be acted on.
   * @param {Row[]} rows
   */
  keepTo(rows) {
    const kept = rows.filter((row) => this.rows.has(this.keyOf(row)));
    this.rows.clear();
    this.set(kept, true);
  }
}

/** @param {Column} column @param {string} sort */
function heading({ title, sort: field, look }, sort) {
  const order = sort === field ? 'ascending' : sort === `-${field}` ? 'descending' : null;
  const downwards = order ? order === 'ascending' : look === 'number';
  const link = field && html('a', { href: changed({ sort: (downwards ? '-' : '') + field }), 'data-key': title }, title);
  return html('th', { scope: 'col', class: look, 'aria-sort': order }, link || title);
}

/** @param {Row[]} rows @param {Choice} choice */
function checkboxes(rows, choice) {
  const all = html('input', { type: 'checkbox', 'aria-label': 'Select all that are shown', 'data-key': 'all' });
  const boxes = rows.map((row) => html('input', {
    type: 'checkbox', 'aria-label': `Select ${row.id}`, 'data-key': `select ${choice.keyOf(row)}`,
  }));
  const show = () => {
    boxes.forEach((box, index) => { box.checked = choice.rows.has(choice.keyOf(rows[index])); });
    all.checked = choice.rows.size === rows.length;
    all.indeterminate = !all.checked && choice.rows.size > 0;
  };
  for (const [index, box] of [all, ...boxes].entries()) {
    box.addEventListener('change', () => {
      choice.onTick();
      choice.set(index === 0 ? rows : [rows[index - 1]], box.checked);
      show();
    });
  }
  show();
  return { all, boxes };
}

/** @param {Column[]} columns @param {Row[]} rows @param {{sort?: string, choice?: Choice}} options */
export function table(columns, rows, { sort = '', choice } = {}) {
  const ticks = choice && checkboxes(rows, choice);
  return html('div', { class: 'scroll' }, html('table', {},
    html('thead', {}, html('tr', {}, ticks && html('th', { class: 'tick' }, ticks.all),
      columns.map((column) => heading(column, sort)))),
    html('tbody', {}, rows.map((row, index) => html('tr', {}, ticks && html('td', { class: 'tick' }, ticks.boxes[index]),
      columns.map(({ title, cell, look }) => html('td', { class: look, 'data-title': title }, cell(row))))))));
}
