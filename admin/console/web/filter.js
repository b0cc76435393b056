// The field for a filter, which offers what can come next.
import { call, quoted } from './api.js';
import { fill, html } from './dom.js';

/** @typedef {{name: string, type: string, values: string[]}} Field */

const comparisons = ['-eq', '-ne', '-like', '-notlike', '-gt', '-ge', '-lt', '-le'];

/** @type {Promise<Record<string, Field[]> | undefined> | undefined} */
let asked;

/** @param {string} text up to the cursor @param {Field[]} fields */
function completions(text, fields) {
  const words = text.match(/'(?:[^']|'')*'?|"[^"]*"?|[(){}]|[^\s(){}]+/g) || [];
  const begun = /[^\s(){}]$/.test(text) || (text.match(/'/g) || []).length % 2 ? words.pop() || '' : '';
  const [before, last] = ['', '', ...words].slice(-2).map((word) => word.toLowerCase());
  const fieldOf = (/** @type {string} */ name) => fields.find((each) => each.name === name);
  const field = fieldOf(last), compared = fieldOf(before);
  let offered = ['-and', '-or'];
  if (['', '(', '{', '-and', '-or', '-not'].includes(last)) {
    offered = fields.map((each) => each.name);
  } else if (comparisons.includes(last)) {
    const type = compared ? compared.type : '';
    offered = type === 'time' ? ['10m ago', '1h ago', '1d ago', 'now'].map(quoted) : (compared ? compared.values : []).map(quoted);
  } else if (field) {
    const ordered = field.type === 'number' || field.type === 'time';
    offered = ordered ? comparisons.filter((each) => !each.includes('like')) : comparisons.slice(0, 4);
  }
  const bare = (/** @type {string} */ word) => word.toLowerCase().replace(/^['-]/, '');
  return { begun, offered: offered.filter((each) => each !== begun && bare(each).startsWith(bare(begun))) };
}

/**
 * Text without a comparison, such as a bare address, is looked for where it is likely to be.
 * @param {string} kind @param {string} typed
 * @returns {Promise<string>}
 */
export async function filterOf(kind, typed) {
  const text = typed.trim();
  if (text === '' || /[\s)'"][-–—](eq|ne|gt|ge|lt|le|like|notlike)\b/i.test(text)) return text;
  const fields = { queues: ['id', 'next_hop'], clients: ['client_ip', 'name', 'user', 'greeting', 'sender'] }[kind];
  if (!fields) return call('GET', 'filter', { text }).then(({ filter }) => filter, () => text);
  const word = kind === 'queues' ? text.replace(/^.*@|>$/g, '') : text;
  return fields.map((field) => (field === 'client_ip' ? `${field} -eq ${quoted(word)}` : `${field} -like ${quoted(`*${word}*`)}`))
    .join(' -or ');
}

/** @param {string} kind of record @param {string} value @param {string} example @param {(filter: string) => void} apply */
export function filterForm(kind, value, example, apply) {
  const list = html('ul', { id: 'completions', role: 'listbox', hidden: true, tabindex: -1 });
  const input = html('input', {
    value, placeholder: `An address, or a filter such as ${example}`, 'aria-label': 'Filter', role: 'combobox', class: 'code',
    'aria-controls': list.id, 'aria-autocomplete': 'list', 'aria-expanded': 'false', autocomplete: 'off', spellcheck: 'false',
  });
  let offers = { begun: '', offered: /** @type {string[]} */ ([]) }, marked = -1;

  /** @param {string[]} offered @param {number} mark */
  function show(offered, mark = -1) {
    offers.offered = offered;
    marked = mark;
    fill(list, offered.map((word, index) => html('li', {
      id: `completion-${index}`, role: 'option', 'aria-selected': String(index === marked),
      mousedown: (event) => { event.preventDefault(); take(word); },
    }, word)));
    list.hidden = offered.length === 0;
    input.setAttribute('aria-expanded', String(!list.hidden));
    input.setAttribute('aria-activedescendant', marked < 0 ? '' : `completion-${marked}`);
    if (marked >= 0) list.children[marked].scrollIntoView({ block: 'nearest' });
  }

  async function offer() {
    asked = asked || call('GET', 'fields').catch(() => { asked = undefined; });
    const known = await asked;
    if (!known || document.activeElement !== input) return;
    offers = completions(input.value.slice(0, input.selectionStart || 0), known[kind]);
    show(offers.offered);
  }

  /** @param {string} word */
  function take(word) {
    const end = input.selectionStart || 0;
    input.setRangeText(`${word} `, end - offers.begun.length, end, 'end');
    offer();
  }

  input.addEventListener('input', offer);
  input.addEventListener('click', offer);
  input.addEventListener('blur', () => show([]));
  input.addEventListener('keydown', (event) => {
    const { offered, begun } = offers, step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && list.hidden) offer();
    else if (step) show(offered, (Math.max(marked, step < 0 ? 0 : -1) + step + offered.length) % offered.length);
    else if (event.key === 'Escape') show([]);
    else if (event.key === 'Enter' && marked >= 0) take(offered[marked]);
    else if (event.key === 'Tab' && !event.shiftKey && begun && offered.length > 0) take(offered[Math.max(marked, 0)]);
    else return;
    event.preventDefault();
  });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    filterOf(kind, input.value).then(apply);
  };
  return html('form', { class: 'search', role: 'search', submit }, input, list, html('button', {}, 'Filter'));
}
