// What the console asks before it acts, and tells afterwards.
import { isAnswerLost } from './api.js';
import { button, fill, html } from './dom.js';
import { capital } from './format.js';
import { refreshPage } from './live.js';

/**
 * @typedef {object} Outcome
 * @property {string} text
 * @property {string} [tone]
 * @property {() => Promise<Outcome>} [undo]
 * @property {() => Promise<boolean>} [holds] whether there is still something to undo
 */

const notices = /** @type {HTMLElement} */ (document.getElementById('notices'));

/** A notice without an Undo is about its moment, and the next action or page ends it. */
export function clearPassingNotices() {
  for (const each of notices.querySelectorAll('.passing')) each.remove();
}

/** @param {HTMLElement} notice @param {() => Promise<boolean>} holds */
function removeOnceUntrue(notice, holds) {
  setTimeout(async () => {
    if (!notice.isConnected) return;
    if (document.hidden || await holds().catch(() => true)) removeOnceUntrue(notice, holds);
    else notice.remove();
  }, 8000);
}

/**
 * Shows that it is under way, and then how it went.
 * @param {() => Promise<Outcome>} work
 */
export async function perform(work) {
  const notice = html('div', { class: 'notice', tabindex: -1 }, html('span', {}, 'Working…'));
  const close = button('×', () => notice.remove(), { 'aria-label': 'Dismiss', class: 'plain' });
  clearPassingNotices();
  notices.append(notice);
  while (notices.children.length > 4) notices.children[0].remove();
  /** @type {Outcome} */
  const { text, tone, undo, holds } = await work().catch((failure) => ({ text: capital(failure.message), tone: 'bad' }));
  const back = undo && button('Undo', () => { notice.remove(); perform(() => orUnknown(undo, { undo, holds })); });
  notice.classList.add(...[tone || '', back ? '' : 'passing'].filter(Boolean));
  fill(notice, html('span', {}, text), back, close);
  if (back) notice.focus();  // and not the button, which a second Enter would press
  else setTimeout(() => notice.remove(), tone ? 30000 : 8000);
  if (back && holds && !tone) removeOnceUntrue(notice, holds);
  refreshPage();
}

/**
 * A command whose answer is lost may have been carried out, so it keeps its way back.
 * @param {() => Promise<Outcome>} command @param {Omit<Outcome, 'text'>} wayBack
 * @returns {Promise<Outcome>}
 */
export async function orUnknown(command, wayBack = {}) {
  try {
    return await command();
  } catch (failure) {
    if (!isAnswerLost(failure)) throw failure;
    return { ...wayBack, tone: 'warn', text: `Outcome unknown: ${/** @type {Error} */ (failure).message}. It may have been done.` };
  }
}

/**
 * Counts what would be affected, and acts only once the user has seen that.
 * @param {object} question
 * @param {string} question.verb
 * @param {string} question.effect
 * @param {() => Promise<{count: number, text: string, effect?: string}>} question.count
 * @param {import('./dom.js').Child} [question.scope] what is chosen
 * @param {import('./dom.js').Child[]} [question.fields]
 * @param {boolean} [question.grave]
 * @param {() => Promise<Outcome>} question.act
 */
export async function confirm({ verb, effect, count, scope, fields = [], grave = false, act }) {
  const title = html('h2', { id: 'question', 'aria-live': 'polite' }, 'Counting…');
  const explanation = html('p', {}, effect);
  const yes = html('button', { class: grave ? 'danger' : 'primary', disabled: true }, verb);
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    dialog.close();
    perform(act);
  };
  /** @type {HTMLDialogElement} */
  const dialog = html('dialog', { 'aria-labelledby': title.id }, html('form', { submit }, title, scope, explanation, fields,
    html('div', { class: 'buttons' }, button('Cancel', () => dialog.close()), yes)));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  try {
    const found = await count();
    title.textContent = found.count > 0 ? `${verb} ${found.text}?` : `There is nothing to ${verb.toLowerCase()}`;
    explanation.textContent = found.effect || effect;
    yes.disabled = found.count === 0;
  } catch (failure) {
    title.textContent = 'That is not possible';
    explanation.textContent = capital(/** @type {Error} */ (failure).message);
  }
}
