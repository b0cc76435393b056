// Dialogs that change managed entries. One stays open until the server has taken what was typed.
import { call, isAnswerLost } from './api.js';
import { perform } from './dialogs.js';
import { button, fill, html } from './dom.js';
import { capital } from './format.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {import('./dom.js').Child} Child */

/** @param {string} label @param {string} name @param {import('./dom.js').Attributes} more @param {string} hint */
export function field(label, name, more = {}, hint = '') {
  return html('label', {}, label, html('input', { name, autocomplete: 'off', spellcheck: 'false', ...more }),
    hint && html('small', { class: 'advice' }, hint));
}

/**
 * @param {string} legend @param {string} name
 * @param {[string, string, boolean?][]} options value, label, disabled
 * @param {string} chosen
 */
export function radios(legend, name, options, chosen) {
  return html('fieldset', {}, html('legend', {}, legend), options.map(([value, label, disabled]) => (
    html('label', { class: 'inline' }, html('input', { type: 'radio', name, value, disabled, checked: value === chosen }), label))));
}

/**
 * @param {Row} answer of a route that changes entries
 * @returns {import('./dialogs.js').Outcome}
 */
export function outcomeOf({ change, entries = [], warnings = [], pending_servers: pending = [] }, more = '') {
  const [first] = entries;
  const done = entries.length > 1 ? `Changed ${entries.length} entries.`
    : first ? `${capital(first.action)} the ${first.kind === 'client' ? 'device' : first.kind} ${first.name}.` : 'Nothing had to change.';
  const notes = [...warnings.slice(0, 3), ...pending.length > 0 ? [`it has not reached ${pending.join(', ')} yet`] : []];
  return {
    text: [done, more, ...notes.map((each) => `${capital(each)}.`)].filter(Boolean).join(' '),
    tone: notes.length > 0 ? 'warn' : undefined,
    undo: change ? async () => outcomeOf(await call('POST', 'changes/undo', { change })) : undefined,
  };
}

/**
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.verb
 * @param {(Child | Child[])[]} form.fields
 * @param {(values: Row) => Promise<import('./dialogs.js').Outcome>} form.act an empty field is null
 * @param {boolean} [form.ready] whether the fields need no typing
 * @param {boolean} [form.grave]
 */
export function askFor({ title, verb, fields, act, ready = false, grave = false }) {
  const complaint = html('div', { role: 'alert' });
  const yes = html('button', { class: grave ? 'danger' : 'primary', autofocus: ready }, verb);
  let busy = false;
  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    send().finally(() => { busy = false; });
  }
  async function send() {
    /** @type {Row} */
    const values = {};
    new FormData(form).forEach((value, name) => { values[name] = value || null; });
    try {
      const outcome = await act(values);
      dialog.close();
      perform(async () => outcome);
    } catch (failure) {
      const { message } = /** @type {Error} */ (failure);
      fill(complaint, html('pre', { class: 'trouble bad' },
        isAnswerLost(failure) ? `Outcome unknown: ${message}. It may have been done.` : capital(message)));
      complaint.scrollIntoView({ block: 'nearest' });
    }
  }
  /** @type {HTMLFormElement} */
  const form = html('form', { submit }, html('h2', { id: 'question' }, title), ...fields, complaint,
    html('div', { class: 'buttons' }, button('Cancel', () => dialog.close()), yes));
  /** @type {HTMLDialogElement} */
  const dialog = html('dialog', { 'aria-labelledby': 'question', close: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return { form, yes, complaint };
}
