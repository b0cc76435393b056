// Signs the user in, and shows the page that the address names.
import { accessPage } from './access.js';
import { ApiError, callSession, keepToken, session, signIn, token } from './api.js';
import { clientsPage } from './clients.js';
import { configurationPage } from './configuration.js';
import { devicesPage } from './devices.js';
import { clearPassingNotices } from './dialogs.js';
import { button, emptyState, fill, html } from './dom.js';
import { foldersPage } from './folders.js';
import { capital, renewMoments } from './format.js';
import { leavePage } from './live.js';
import { messagePage } from './message.js';
import { messagesPage } from './messages.js';
import { overviewPage } from './overview.js';
import { changed, go, here, linkTo } from './place.js';
import { queuesPage } from './queues.js';
import { reportsPage } from './reports.js';
import { brand, showSignIn } from './signin.js';
import { topologyPage } from './topology.js';
import { trackingPage } from './tracking.js';

/** @typedef {{title: string, tools?: Node[], content: import('./dom.js').Child[]}} Page */

/** @type {Map<string, () => Page>} */
const pages = new Map(Object.entries({
  overview: overviewPage, queues: queuesPage, messages: messagesPage, tracking: trackingPage, clients: clientsPage,
  devices: devicesPage, access: accessPage, reports: reportsPage, topology: topologyPage, folders: foldersPage,
  configuration: configurationPage, message: messagePage,
}));
const app = /** @type {HTMLElement} */ (document.getElementById('app'));
let lastPage = '';

/** @param {string} theme auto, light or dark */
function setTheme(theme) {
  localStorage.setItem('waypost-theme', theme);
  document.documentElement.dataset.theme = theme;
}

/** @param {string} label @param {string[]} options @param {string} chosen @param {(value: string) => void} choose */
function menu(label, options, chosen, choose) {
  return html('label', {}, html('span', {}, label), html('select', { 'data-key': label, change: (event) => choose(event.target.value) },
    options.map((each) => html('option', { selected: each === chosen }, each))));
}

/** @param {string} current */
function sidebar(current) {
  const server = here().values.server || session.server;
  const names = [...pages.keys()].filter((name) => name !== 'message' && (name !== 'configuration' || session.role === 'operator'));
  return html('header', { class: 'side' }, brand(),
    html('nav', { 'aria-label': 'Pages' }, names.map((name) => html('a', {
      href: linkTo(name), 'aria-current': (name === current || name === `${current}s`) && 'page',
    }, capital(name)))),
    html('div', { class: 'settings' },
      session.servers.length > 1 ? menu('Server', session.servers, server, (other) => go(changed({ server: other })))
        : html('p', { class: 'host' }, session.hostname),
      menu('Theme', ['auto', 'light', 'dark'], document.documentElement.dataset.theme || '', setTheme),
      html('p', {}, `${session.user.replace(/^(token|directory):/, '')} · ${session.role}`),
      button('Sign out', signOut)));
}

async function signOut() {
  const ended = !session.user.startsWith('directory:') || await callSession('DELETE').catch(() => false);
  askForToken(ended ? '' : 'the server could not be reached, so the session ends only when it expires');
}

function showPage() {
  if (!session.role) return;
  leavePage();
  if (here().page !== lastPage) clearPassingNotices();
  const { page: name } = here(), make = pages.get(name);
  /** @type {Page} */
  const page = make ? make() : { title: 'Not found', content: [emptyState('There is no such page')] };
  const before = document.activeElement, key = before && before.getAttribute('data-key');
  const title = html('h1', { tabindex: -1 }, page.title);
  fill(app, html('div', { class: 'shell' }, button('Skip to content', () => title.focus(), { class: 'skip' }), sidebar(name),
    html('main', { class: 'stack' }, html('header', {}, title, page.tools), page.content)));
  document.title = `${page.title} · ${here().values.server || session.hostname}`;
  const same = name === lastPage && key && app.querySelector(`[data-key="${CSS.escape(key)}"]`);
  (same instanceof HTMLElement ? same : title).focus();
  lastPage = name;
}

/** @param {string} complaint */
function askForToken(complaint) {
  leavePage();
  keepToken('');
  session.role = '';
  for (const each of document.querySelectorAll('dialog, .notice')) each.remove();
  showSignIn(app, complaint, start);
}

async function start() {
  if (!token()) return askForToken('');
  try {
    await signIn();
    return session.role === 'sender' ? askForToken('that token is only for sending mail') : showPage();
  } catch (failure) {
    if (!(failure instanceof ApiError)) throw failure;
    if (failure.status === 401) return undefined;
    return fill(app, html('main', { class: 'sign-in' }, html('div', { class: 'card' }, brand(),
      html('p', { class: 'bad', role: 'alert' }, `${capital(failure.message)}.`), button('Try again', start))));
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const search = app.querySelector('form[role=search] input');
  const typing = event.target instanceof HTMLInputElement && event.target.type !== 'checkbox';
  if (event.key !== '/' || typing || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

setTheme(localStorage.getItem('waypost-theme') || 'auto');
window.addEventListener('hashchange', showPage);
window.addEventListener('refused', (event) => askForToken(/** @type {CustomEvent} */ (event).detail));
window.addEventListener('keydown', onKey);
setInterval(renewMoments, 1000);
start();
