// The form for a token, or for a directory account where the server has a directory.
import { callSession, keepToken } from './api.js';
import { button, fill, html } from './dom.js';
import { capital } from './format.js';

export const brand = () => html('div', { class: 'brand' }, html('img', { src: 'icon.svg', alt: '', width: 26, height: 26 }), 'Waypost');

/** @param {HTMLElement} area @param {string} complaint @param {() => void} done is called once there is a token */
export async function showSignIn(area, complaint, done) {
  fill(area);
  const hasDirectory = await callSession('GET').then((answer) => answer.has_directory, () => false);
  const trouble = html('div', { role: 'alert' });
  const complain = (/** @type {string} */ text) => fill(trouble, text && html('p', { class: 'bad' }, `${capital(text)}.`));

  /** @param {boolean} byAccount */
  function show(byAccount) {
    const user = html('input', { required: true, autocomplete: 'username', autocapitalize: 'none', spellcheck: 'false' });
    const secret = html('input',
      { type: 'password', required: true, autocomplete: 'current-password', pattern: !byAccount && '\\s*[!-~]+\\s*' });
    const lasting = html('input', { type: 'checkbox' });
    async function submit(/** @type {Event} */ event) {
      event.preventDefault();
      try {
        const token = byAccount ? (await callSession('POST', { user: user.value, password: secret.value })).token : secret.value.trim();
        keepToken(token, lasting.checked);
        done();
      } catch (failure) {
        complain(/** @type {Error} */ (failure).message);
        secret.select();
      }
    }
    fill(area, html('main', { class: 'sign-in' }, html('form', { class: 'card', submit }, brand(), html('h1', {}, 'Sign in'), trouble,
      byAccount && html('label', {}, 'User name', user), html('label', {}, byAccount ? 'Password' : 'Token', secret),
      !byAccount && html('label', { class: 'inline' }, lasting, 'Stay signed in on this browser'),
      html('button', { class: 'primary' }, 'Sign in'),
      hasDirectory && button(byAccount ? 'Use a token' : 'Use my account', () => show(!byAccount)),
      !byAccount && html('p', { class: 'advice' }, 'On the server, ', html('code', {}, 'waypost token create NAME --role operator'),
        ' makes one.'))));
    (byAccount ? user : secret).focus();
  }
  complain(complaint);
  document.title = 'Sign in · Waypost';
  show(Boolean(hasDirectory));
}
